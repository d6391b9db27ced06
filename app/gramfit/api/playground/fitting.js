// Takes the form to the service, and its answers to the page.

import { Problem, postForJson } from "./api.js";
import * as columns from "./columns.js";
import { model, optionsIn, value } from "./controls.js";
import { byId } from "./dom.js";
import { clearErrors, showError } from "./errors.js";
import { clearPlot, showPlot } from "./plot.js";
import { ask, offerQuestions } from "./questions.js";
import { showSnippets } from "./snippets.js";
import { showSummary } from "./summary.js";
import { showTables } from "./tables.js";
import { fileToChooseAgain, hasData, source, takeColumns } from "./workspace.js";

let running = new AbortController();
let pause;
let columnsRead = null; // the request that the columns are from
let lastFit = null; // without questions, so that a new question needs no new plain fit

const isSame = (one, other) =>
  other &&
  ["file", "text", "key"].every((part) => one[part] === other[part]) &&
  JSON.stringify(one.options) === JSON.stringify(other.options);

function say(status) {
  byId("status").textContent = status;
  byId("answer").hidden = status !== "";
  clearPlot();
}

async function readColumns(signal) {
  const request = { ...source(), options: optionsIn("reading") };
  if (isSame(request, columnsRead)) return;
  takeColumns((await postForJson("v1/columns", request, signal)).columns);
  columnsRead = request;
}

function modelOptions() {
  if (!value("formula") && columns.features().length === 0) {
    throw new Problem({ option: "features", detail: "Choose at least one column." });
  }
  return [
    ...(value("formula") ? [] : columns.chosenOptions()),
    ...Object.entries(model().sets),
    ...optionsIn("shape", "estimator", "tuning", "reading").filter(([n]) => n !== "new_weights"),
  ];
}

async function fit(signal) {
  await readColumns(signal);
  const request = { ...source(), options: modelOptions() };
  if (!isSame(request, lastFit?.request)) {
    lastFit = { request, reply: await postForJson("v1/fit", request, signal) };
  }
  offerQuestions(lastFit.reply);
  const answer = await ask(lastFit, signal);
  signal.throwIfAborted();
  say("");
  answer.problems.forEach(showError);
  showSummary(answer.reply);
  showTables(answer.reply, answer.asked);
  showSnippets(answer.request);
  await showPlot(answer);
}

// A change calls off the run before it, so that no answer arrives for a form that has moved on.
function callOff() {
  clearTimeout(pause);
  running.abort();
  byId("results").ariaBusy = "true";
}

export async function run() {
  callOff();
  const { signal } = (running = new AbortController());
  clearErrors();
  try {
    if (hasData()) await fit(signal);
    else if (fileToChooseAgain()) say(`Choose ${fileToChooseAgain()} again. Its model is kept.`);
    else say("Choose an example, or add your own data.");
  } catch (error) {
    if (signal.aborted) return;
    showError(error instanceof Problem ? error.document : { detail: String(error) });
    say("There is no fit yet. See the message in the form.");
  }
  if (!signal.aborted) byId("results").ariaBusy = "false";
}

export function runAfter(milliseconds) {
  callOff();
  pause = setTimeout(run, milliseconds);
}

// Nothing of another table's fit stays on show, or is used again.
export function forgetTable() {
  columnsRead = lastFit = null;
  say("Fitting…");
}

// The button asks the service again whatever is known, since a file may have changed on disk.
export async function runAndReveal() {
  lastFit = null;
  await run();
  if (!hasData()) showError({ detail: "There is no data. Paste some, or choose a file." });
  const note = byId("request").querySelector(".error");
  (note ?? byId("equation")).scrollIntoView({ block: note ? "center" : "nearest" });
}
