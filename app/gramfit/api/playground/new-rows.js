// The rows to predict at: a labelled input for each of the model's columns.

import { announceInput, button, byId, element } from "./dom.js";

let inputs = []; // { name, kind, levels }
let rows = [new Map()]; // by name, so that a value stays with its column when the model changes

const cell = (row, name) => (row.get(name) ?? "").trim();
const lacking = (row) => inputs.map(({ name }) => name).filter((name) => !cell(row, name));
const complete = () => (inputs.length ? rows.filter((row) => !lacking(row).length) : []);

export const savedRows = () => rows.map((row) => [...row]);
export const completeRows = () =>
  complete().map((row) => Object.fromEntries(inputs.map(({ name }) => [name, cell(row, name)])));

// The input behind a cell that the service refused.
export function fieldAt(sentRow, column) {
  const fields = byId("new-rows").children[rows.indexOf(complete()[sentRow])];
  return fields?.querySelectorAll("input")[inputs.findIndex(({ name }) => name === column)];
}

function changed() {
  render();
  announceInput(byId("predict_at"));
}

// Cells from a spreadsheet fill the inputs to the right and below, as they would there.
function pasteCells(event, firstRow, firstInput) {
  const text = event.clipboardData.getData("text").replace(/[\r\n]+$/, "");
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  for (const [down, line] of text.split(/\r?\n/).entries()) {
    const row = (rows[firstRow + down] ??= new Map());
    const cells = line.split("\t");
    inputs.slice(firstInput, firstInput + cells.length).forEach(({ name }, across) => {
      row.set(name, cells[across]);
    });
  }
  changed();
}

function rowOfInputs(row, index) {
  const note = element("small", { className: "lacking" });
  const showLacking = () => {
    const names = lacking(row);
    const isBegun = names.length > 0 && names.length < inputs.length;
    note.textContent = isBegun ? `Still needs ${names.join(", ")}.` : "";
  };
  const fields = inputs.map(({ name, kind, levels }, position) => {
    const placeholder = kind === "date" ? "2026-03-04" : "";
    const field = element("input", { value: row.get(name) ?? "", placeholder, spellcheck: false });
    if (levels.length) field.setAttribute("list", `levels-${position}`);
    field.onpaste = (event) => pasteCells(event, index, position);
    field.oninput = () => {
      row.set(name, field.value);
      showLacking();
    };
    return element("label", {}, name, field);
  });
  const remove = () => {
    rows.splice(index, 1);
    changed();
    byId("add-row").focus();
  };
  const remover = button("×", remove, { ariaLabel: `Remove row ${index + 1}` });
  remover.hidden = rows.length === 1;
  showLacking();
  return element("div", { className: "new-row" }, element("div", {}, ...fields), remover, note);
}

function render() {
  const lists = inputs.map(({ levels }, position) =>
    element("datalist", { id: `levels-${position}` }, ...levels.map((level) => new Option(level))),
  );
  byId("new-rows").replaceChildren(...rows.map(rowOfInputs), ...lists);
  byId("predict_at").hidden = inputs.length === 0;
}

export function showInputs(found) {
  // Building them again would take the focus from one that is being typed in.
  if (JSON.stringify(found) === JSON.stringify(inputs)) return;
  inputs = found;
  render();
}

export function addRow() {
  rows.push(new Map());
  render();
  byId("new-rows").children[rows.length - 1].querySelector("input").focus();
}

export function restoreRows(saved = [[]]) {
  rows = saved.map((row) => new Map(row));
  inputs = [];
  render();
}
