// Starts the page, and connects what the user does to the rest.

import { describeOptions } from "./api.js";
import { chooseTarget, showFeatures } from "./columns.js";
import { buildControls, showControls } from "./controls.js";
import { byId } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { forgetTable, run, runAfter, runAndReveal } from "./fitting.js";
import { recall, remember } from "./memory.js";
import { addRow, restoreRows } from "./new-rows.js";
import { setUpPlot } from "./plot.js";
import { copySnippet } from "./snippets.js";
import * as workspace from "./workspace.js";

const TYPING_PAUSE = 500;

let example = ""; // its place in the list, or "" for the user's own data
let own = {}; // the user's own work, put aside while an example is on show

function open(chosen, saved) {
  byId("example").value = example = chosen;
  workspace.restore(saved);
  forgetTable();
  run();
}

function chooseExample(chosen) {
  if (example === "") own = workspace.snapshot();
  open(chosen, chosen === "" ? own : EXAMPLES[chosen]);
}

function leaveExample() {
  byId("example").value = example = "";
  own = {};
}

function beginNewTable() {
  workspace.beginNewTable();
  // The rows that an example predicts at say nothing of other data.
  if (example !== "") restoreRows();
}

function loadFile(file) {
  // After a reload, the same file takes up where it left off.
  if (file.name !== workspace.fileToChooseAgain()) beginNewTable();
  leaveExample();
  workspace.setFile(file);
  // A file input says nothing when it is given the file that it already has.
  byId("data").value = byId("file").value = "";
  showControls();
  forgetTable();
  run();
}

// Text that takes the place of the header and a row or more is a new table. Less is an edit.
function noticeNewTable({ target: { value, selectionStart, selectionEnd } }) {
  const [before, after] = [value.slice(0, selectionStart), value.slice(selectionEnd)];
  const takesRows = /\n./.test(value.slice(selectionStart, selectionEnd));
  if (before.trim() || (after.trim() && !takesRows)) return;
  beginNewTable();
  forgetTable();
}

function onInput({ target: field }) {
  if (field.id === "example") return chooseExample(field.value);
  if (field.id === "file") return field.files.length && loadFile(field.files[0]);
  if (field.id === "data") {
    leaveExample();
    workspace.setFile(null);
  }
  if (field.id === "target") chooseTarget(field.value);
  // A column that weighs or groups the rows is no feature by default.
  if (field.closest("#tuning, #model")) showFeatures();
  showControls();
  runAfter(field.matches("select, [type=checkbox]") ? 0 : TYPING_PAUSE);
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") loadFile(event.dataTransfer.files[0]);
}

const save = () => remember({ example, own, shown: workspace.snapshot() });

buildControls(await describeOptions());
setUpPlot();
byId("example").append(...EXAMPLES.map(({ name }, index) => new Option(name, index)));
byId("request").addEventListener("input", onInput);
byId("request").addEventListener("submit", (event) => {
  event.preventDefault();
  runAndReveal();
});
byId("data").addEventListener("beforeinput", noticeNewTable);
byId("choose").addEventListener("click", () => byId("file").click());
byId("add-row").addEventListener("click", addRow);
for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, onDrag);
for (const button of document.querySelectorAll("[data-copy]")) button.onclick = copySnippet;
// A phone may close a hidden tab without unloading it.
document.addEventListener("visibilitychange", save);
// The browser asks before it drops a table that is too large to keep.
addEventListener("beforeunload", (event) => save() || example !== "" || event.preventDefault());

const last = recall();
own = last?.own ?? {};
document.querySelector("main").hidden = false;
open(last?.example ?? "0", last?.shown ?? EXAMPLES[0]);
