// Builds the catalogue's controls, shows those that apply, and reads them as options.

import { CONTROL, CONTROLS, LABELS, MODELS } from "./catalogue.js";
import { byId, element } from "./dom.js";

const SELECTIVE = new Set(Object.values(MODELS).flatMap(({ takes }) => takes));

let unanswerable = new Set();

function selectFor({ choices, columns, more }, schema) {
  const labels = Object.entries(choices ?? { "": columns });
  const others = (more ? (schema.choices ?? []) : [])
    .filter((value) => !(value in choices) && value !== schema.fallback)
    .map((value) => [value, value]);
  const options = [...labels, ...others].map(([value, text]) => new Option(text, value));
  return element("select", {}, ...options);
}

function textFor({ hint, lines, code, list }, schema) {
  const field = lines ? element("textarea", { rows: 2 }) : element("input", {});
  if (list) field.setAttribute("list", list);
  field.classList.toggle("code", Boolean(code));
  const placeholder = hint ?? schema.fallback ?? "";
  return Object.assign(field, { placeholder, spellcheck: false, autocapitalize: "off" });
}

function build(id, control, schema = {}) {
  const field = (control.choices || control.columns ? selectFor : textFor)(control, schema);
  Object.assign(field, { id, title: schema.help?.replaceAll("`", "") ?? "" });
  const className = control.wide || control.code || control.lines ? "control wide" : "control";
  return element("div", { className }, element("label", { htmlFor: id }, control.label), field);
}

export function buildControls(schemas) {
  byId("model").append(...Object.entries(MODELS).map(([id, { title }]) => new Option(title, id)));
  for (const [group, controls] of Object.entries(CONTROLS)) {
    for (const [id, control] of Object.entries(controls)) {
      byId(group).append(build(id, control, schemas.get(control.option ?? id)));
    }
  }
}

export const model = () => MODELS[byId("model").value];

const suitsModel = (id) => !SELECTIVE.has(id) || model().takes.includes(id);

export function applies(id) {
  if (unanswerable.has(id) || !suitsModel(id)) return false;
  return Boolean(CONTROL[id].when?.(value) ?? true);
}

// A control that does not apply has no value, so nothing unseen reaches the service.
export function value(id) {
  const field = byId(id);
  if (!applies(id)) return "";
  return field.matches("select") ? field.value : field.value.trim();
}

export function setValue(id, text) {
  const field = byId(id);
  // A list of columns is filled only once the table has been read.
  if (field.matches("select") && text && ![...field.options].some(({ value }) => value === text)) {
    field.append(new Option(text, text));
  }
  field.value = text;
  if (field.selectedIndex === -1) field.selectedIndex = 0;
}

export function setChoices(id, names) {
  const field = byId(id);
  const chosen = field.value;
  field.replaceChildren(field.options[0], ...names.map((name) => new Option(name, name)));
  setValue(id, chosen);
}

export const idsIn = (...groups) => groups.flatMap((group) => Object.keys(CONTROLS[group]));

export function optionsIn(...groups) {
  return idsIn(...groups)
    .filter(applies)
    .map((id) => [CONTROL[id].option ?? id, value(id) || CONTROL[id].empty])
    .filter(([, text]) => text);
}

// A closed section lists what is set in it.
function summarise(group) {
  const settings = idsIn(group)
    .filter(value)
    .map((id) => `${LABELS.get(id)}: ${byId(id).selectedOptions?.[0].text ?? value(id)}`);
  const details = byId(group).closest("details");
  details.querySelector("summary small").textContent = settings.join("; ").replaceAll("\n", "; ");
  details.hidden = !idsIn(group).some(applies);
}

export function showControls() {
  // What a formula replaces is greyed out. Hiding it would move the formula while it is typed.
  byId("by-columns").disabled = value("formula") !== "";
  for (const id of Object.keys(CONTROL)) {
    byId(id).parentElement.hidden = !(id in CONTROLS.shape ? suitsModel(id) : applies(id));
  }
  for (const group of ["reading", "tuning", "questions"]) summarise(group);
}

// Some questions make sense only for some fits.
export function withhold(ids) {
  unanswerable = new Set(ids);
  showControls();
}
