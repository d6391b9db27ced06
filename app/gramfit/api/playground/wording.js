// Puts the service's messages in the page's terms.

import { CONTROL, LABELS, MODELS } from "./catalogue.js";

// Advice on options that the page has no control for.
const NO_CONTROL = [
  / Set missing to "error"[^.]*\./g,
  / To get null for such rows, set unknown_levels[^.]*\./g,
  / For tests under sum-to-zero contrasts[^.]*\./g,
  /, in a fit with no scheduler/g,
];
// The service quotes whatever is the user's own, and that is left as it is.
const QUOTED = /(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`/.source;
// A name that is also a plain word stands for the option only where it is used as one.
const AS_OPTION = [
  /[a-z1]+(?:_[a-z]+)+/,
  /(?<=\b(?:[Ss]et|Drop|option|\d of) )[a-z]+/,
  /(?<=\b(?:with|in|or) )features/,
  /[a-z]+(?= (?:is not valid|needs|has no effect|asks for)\b)/,
].map(({ source }) => source);
const MENTION = new RegExp(
  `${QUOTED}|\\b(?<option>${AS_OPTION.join("|")})\\b(?<values> to "[^"]*"(?: or "[^"]*")*)?`,
  "g",
);

export const modelWith = (option, value) =>
  Object.keys(MODELS).find((id) => MODELS[id].sets[option] === value);

export const choiceLabel = (option, value) =>
  MODELS[modelWith(option, value)]?.title ?? CONTROL[option]?.choices?.[value] ?? value;

function relabelled(whole, option, values = "") {
  if (!LABELS.has(option)) return whole;
  const choices = values.replace(/"([^"]*)"/g, (_, value) => `“${choiceLabel(option, value)}”`);
  return `“${LABELS.get(option)}”${choices}`;
}

const fromOne = (numbers) => numbers.replace(/\d+/g, (number) => Number(number) + 1);

export function inPageTerms(message) {
  return NO_CONTROL.reduce((text, advice) => text.replace(advice, ""), message)
    .replace(/(?<=\bEntr(?:y|ies) )[\d, ]+/g, fromOne)
    .replace(MENTION, relabelled);
}

// In a question the faulty input is marked, and advice on reading the table is beside the point.
export const aboutInput = (message) =>
  message
    .replace(/^In predict_at: /, "")
    .replace(/(,| in) row \d+/, "")
    .replace(/ at position \d+|, or use another column/, "")
    .replace(/ If it stands for a missing value.*/, "");
