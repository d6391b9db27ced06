// All that the user has entered, as one thing that can be put aside and brought back.

import { CONTROL } from "./catalogue.js";
import * as columns from "./columns.js";
import { idsIn, setValue, showControls, value } from "./controls.js";
import { byId } from "./dom.js";
import { namesIn } from "./formula.js";
import { restoreRows, savedRows } from "./new-rows.js";

const FORMATS = "CSV, Excel, JSON, Parquet, Arrow";
const MODEL_FIELDS = ["model", ...idsIn("shape", "estimator", "tuning", "questions")];

let file = null;
let lostFile = null; // the name of a file that the page could not keep over a reload
let isNewTable = false; // until its columns are known

export const source = () => ({ file, text: byId("data").value, key: byId("key").value.trim() });
export const hasData = () => file !== null || byId("data").value.trim() !== "";
export const fileToChooseAgain = () => lostFile;

export function setFile(chosen) {
  [file, lostFile] = [chosen, null];
  byId("file-name").textContent = file?.name ?? FORMATS;
  byId("data").placeholder = file ? `Using ${file.name}` : "";
}

export function snapshot() {
  const ids = ["model", ...Object.keys(CONTROL)];
  return {
    text: byId("data").value,
    file,
    fileName: file?.name ?? lostFile,
    fields: Object.fromEntries(ids.map((id) => [id, byId(id).value])),
    choice: columns.choice(),
    rows: savedRows(),
    isNewTable,
  };
}

function restoreModel({ fields = {}, choice, rows }) {
  for (const id of MODEL_FIELDS) setValue(id, fields[id] ?? "");
  columns.restoreChoice(choice);
  restoreRows(rows);
  showControls();
}

export function restore(saved) {
  byId("data").value = saved.text ?? "";
  setFile(saved.file ?? null);
  if (!file) lostFile = saved.fileName ?? null;
  for (const id of idsIn("reading")) setValue(id, saved.fields?.[id] ?? "");
  restoreModel(saved);
  isNewTable = saved.isNewTable ?? false;
}

// How one table was read says nothing of the next, and a wrong setting changes numbers silently.
export function beginNewTable() {
  for (const id of idsIn("reading")) setValue(id, "");
  isNewTable = true;
}

function namesInModel() {
  const terms = value("formula")
    ? namesIn(value("formula"))
    : columns.chosenOptions().map(([, name]) => name);
  const others = ["counts", "cluster", "second_cluster", "order_by", "weights"].map(value);
  return [...terms, ...others, ...namesIn(value("weights"))];
}

// An edited table keeps its model. A new one does so if it has the columns that the model used.
export function takeColumns(found) {
  const names = new Set(found.map(({ name }) => name));
  const before = columns.known().map(({ name }) => name);
  const gone = before.filter((name) => !names.has(name));
  if (isNewTable && namesInModel().some((name) => gone.includes(name))) restoreModel({});
  else if (isNewTable && before.length && names.size !== before.length) columns.restoreChoice();
  isNewTable = false;
  columns.showColumns(found);
}
