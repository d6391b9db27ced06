// Reads the form as a request, and fills it from a table's columns.

import { byId, element } from "./dom.js";

let columns = [];

const value = (id) => byId(id).value;
const given = (ids) => ids.map((id) => [id, value(id)]).filter(([, text]) => text !== "");
const features = () => [...byId("feature-list").querySelectorAll(":checked")].map((box) => box.value);
const hasFormula = () => value("formula").trim() !== "";

export const predictionLines = () => value("predict_at").split("\n").map((line) => line.trim()).filter(Boolean);

function predictionRows() {
  const single = !hasFormula() && features().length === 1;
  return predictionLines().map((line) => (single ? [line] : line.split(/[\t;]/.test(line) ? /[\t;]/ : ",").map((cell) => cell.trim())));
}

function request(options) {
  const reading = given([...document.querySelectorAll("[data-reading]")].map((field) => field.id));
  const [file] = byId("file").files;
  return { file, text: value("data"), options: [...options, ...reading], key: value("key").trim() };
}

export const hasData = () => byId("file").files.length > 0 || value("data").trim() !== "";
export const lacksFeatures = () => !hasFormula() && features().length === 0;
export const columnsRequest = () => request([]);

export function fitRequest() {
  const chosen = [...given(["target"]), ...features().map((name) => ["features", name]), ...given(["curve"])];
  if (value("degree") !== "1") chosen.push(...given(["degree"]));
  const rows = predictionRows();
  const at = rows.length ? [["predict_at", JSON.stringify(rows)]] : [];
  return request([...(hasFormula() ? given(["formula"]) : chosen), ...given(["standard_errors"]), ...at]);
}

export function showHints() {
  byId("by-columns").disabled = hasFormula();
  const order = hasFormula() ? "the formula's columns" : features().join(", ");
  byId("predict-hint").textContent = `a line each: ${order}`;
}

export function showFeatures() {
  const others = columns.filter(({ name }) => name !== value("target"));
  byId("feature-list").replaceChildren(
    ...others.map(({ name, kind, index }) => {
      const checked = !index && (kind === "number" || kind === "date");
      const box = element("input", { type: "checkbox", value: name, checked });
      return element("label", {}, box, " ", name, ...(kind === "number" ? [] : [element("small", {}, kind)]));
    }),
  );
}

// The choices stay as they are while the columns do.
export function showColumns(found) {
  if (JSON.stringify(found) === JSON.stringify(columns)) return;
  columns = found;
  const numbers = found.filter(({ kind, index }) => kind === "number" && !index);
  const target = found.find(({ name }) => name === "y") ?? numbers.at(-1);
  byId("target").replaceChildren(...found.map(({ name }) => new Option(name, name, false, name === target?.name)));
  showFeatures();
}

export function resetModel(fields = {}) {
  const defaults = { formula: "", curve: "", degree: "1", predict_at: "", standard_errors: "" };
  for (const field of document.querySelectorAll("[data-reading]")) field.value = "";
  for (const [id, text] of Object.entries({ ...defaults, ...fields })) byId(id).value = text;
  showColumns([]);
}
