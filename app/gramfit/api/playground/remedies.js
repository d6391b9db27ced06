// Turns the settings that a message suggests into buttons.

import { CONTROL, LABELS } from "./catalogue.js";
import { applies, setValue } from "./controls.js";
import { announceInput, button, byId, element } from "./dom.js";
import { choiceLabel, modelWith } from "./wording.js";

const VALUE = /"[^"]*"|\{.*?\}|\[.*?\]|-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?|NA\b/.source;
const SETTING = new RegExp(`\\b[Ss]et (\\w+) to ((?:${VALUE})(?: or (?:${VALUE}))*)`, "g");
// Advice that gives its value in another form, with the option and the value that it means.
const IMPLIED = [
  [/: '([^'\\…]+)' .*list it in na_values/, ([, cell]) => ["na_values", JSON.stringify([cell])]],
  [/set skip_rows to the number .*?\((\d+) more\)/, ([, more]) => ["skip_rows", further(more)]],
  [/set skip_footer to the number of rows/, () => ["skip_footer", "1"]],
  [/standard_errors "HC1"/, () => ["standard_errors", "HC1"]],
];

const further = (count) => String(Number(byId("skip_rows").value) + Number(count));

function suggestions(message) {
  const implied = IMPLIED.flatMap(([pattern, setting]) => {
    const match = message.match(pattern);
    return match ? [setting(match)] : [];
  });
  const stated = [...message.matchAll(SETTING)].flatMap(([, option, values]) =>
    values.match(new RegExp(VALUE, "g")).map((value) => [option, value.replace(/^"|"$/g, "")]),
  );
  return [...implied, ...stated];
}

function parsed(text) {
  try {
    return /^[[{]/.test(text) ? JSON.parse(text) : [text];
  } catch {
    return [text];
  }
}

// A second remedy must not undo the first.
function merged(option, value) {
  const present = byId(option).value.trim();
  if (option.startsWith("skip_")) return value.replaceAll(",", "");
  if (!present || !["na_values", "column_types"].includes(option)) return value;
  const [old, added] = [parsed(present), parsed(value)];
  if (Array.isArray(old) !== Array.isArray(added)) return value;
  return JSON.stringify(Array.isArray(old) ? [...old, ...added] : { ...old, ...added });
}

function remedy([option, value]) {
  const kind = modelWith(option, value);
  if (!kind && !(Object.hasOwn(CONTROL, option) && applies(option))) return [];
  const [id, setting] = kind ? ["model", kind] : [option, merged(option, value)];
  const label = value === "[]" ? "none" : choiceLabel(option, value);
  const apply = () => {
    setValue(id, setting);
    announceInput(byId(id));
  };
  return [button(`${LABELS.get(option)} → ${label}`, apply)];
}

export function remediesFor(message) {
  const buttons = suggestions(message).flatMap(remedy);
  return buttons.length ? [element("span", { className: "remedies" }, ...buttons)] : [];
}
