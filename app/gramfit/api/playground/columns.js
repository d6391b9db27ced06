// The table's columns, and the choice of the target and the features among them.

import { CONTROL } from "./catalogue.js";
import { setChoices, value } from "./controls.js";
import { byId, element } from "./dom.js";

let columns = [];
let target = null;
let ticks = new Map(); // only the boxes that were changed, so that the others follow the table

export const known = () => columns;
export const choice = () => ({ columns, target, ticks: [...ticks] });

function isTicked({ name, kind, index }) {
  const hasOtherUse = ["weights", "counts", "cluster", "second_cluster"].map(value).includes(name);
  return ticks.get(name) ?? (!index && !hasOtherUse && (kind === "number" || kind === "date"));
}

const candidates = () => columns.filter(({ name }) => name !== target);
export const features = () => candidates().filter(isTicked).map(({ name }) => name);
export const chosenOptions = () => [["target", target], ...features().map((n) => ["features", n])];

export function showFeatures() {
  const boxes = candidates().map((column) => {
    const { name, kind } = column;
    const box = element("input", { type: "checkbox", value: name, checked: isTicked(column) });
    box.oninput = () => ticks.set(name, box.checked);
    const note = kind === "number" ? [] : [element("small", {}, kind)];
    return element("label", {}, box, " ", name, ...note);
  });
  byId("feature-list").replaceChildren(...boxes);
}

export function chooseTarget(name) {
  target = name;
  showFeatures();
}

function defaultTarget(names) {
  const numbers = columns.filter(({ kind, index }) => kind === "number" && !index);
  return names.includes("y") ? "y" : (numbers.at(-1) ?? columns.at(-1)).name;
}

export function showColumns(found) {
  columns = found;
  const names = found.map(({ name }) => name);
  if (names.length && !names.includes(target)) target = defaultTarget(names);
  const options = () => names.map((name) => new Option(name, name, false, name === target));
  byId("target").replaceChildren(...options());
  byId("column-names").replaceChildren(...options());
  for (const [id, control] of Object.entries(CONTROL)) if (control.columns) setChoices(id, names);
  showFeatures();
}

export function restoreChoice(saved = {}) {
  target = saved.target ?? null;
  ticks = new Map(saved.ticks);
  showColumns(saved.columns ?? []);
}
