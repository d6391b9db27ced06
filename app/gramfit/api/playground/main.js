import { Problem, post } from "./api.js";
import { byId } from "./dom.js";
import { clearErrors, showError } from "./errors.js";
import { EXAMPLES } from "./examples.js";
import * as form from "./form.js";
import { showFit, showPlot } from "./results.js";
import { asCurl, asPython } from "./snippets.js";

const TYPING_PAUSE = 500;
// The service refuses an option that would change nothing in a picture.
const NOT_DRAWN = {
  fit: [],
  coefficients: ["predict_at"],
  residuals: ["predict_at", "standard_errors"],
  correlation: ["predict_at", "standard_errors"],
};

let running = new AbortController();
let drawing = new AbortController();
let columnsKnown = false;
let shown = null; // the request whose fit is on the page
let pause;

function say(status) {
  byId("status").textContent = status;
  byId("answer").hidden = status !== "";
}

async function draw() {
  drawing.abort();
  const { signal } = (drawing = new AbortController());
  const kind = document.querySelector("[name=kind]:checked").value;
  const options = shown.options.filter(([name]) => !NOT_DRAWN[kind].includes(name));
  byId("error-plot").hidden = true;
  try {
    const response = await post("v1/plot", { ...shown, options: [...options, ["kind", kind]] }, signal);
    const picture = await response.blob();
    if (!signal.aborted) showPlot(picture, `The ${kind} plot of ${byId("equation").textContent}`);
  } catch (error) {
    if (signal.aborted) return;
    byId("plot").hidden = true;
    Object.assign(byId("error-plot"), { textContent: error.message, hidden: false });
  }
}

async function fit(signal) {
  if (!columnsKnown) {
    const response = await post("v1/columns", form.columnsRequest(), signal);
    const { columns } = await response.json();
    signal.throwIfAborted();
    form.showColumns(columns);
    columnsKnown = true;
  }
  form.showHints();
  if (form.lacksFeatures()) throw new Problem({ option: "features", detail: "Choose at least one column." });
  const [request, lines] = [form.fitRequest(), form.predictionLines()];
  const reply = await (await post("v1/fit", request, signal)).json();
  signal.throwIfAborted();
  showFit(reply, lines);
  byId("curl").textContent = asCurl(request);
  byId("python").textContent = asPython(request);
  shown = request;
  say("");
  await draw();
}

// A newer run calls off an older one, so that what is shown is always for what is in the form.
async function run() {
  clearTimeout(pause);
  running.abort();
  drawing.abort();
  const { signal } = (running = new AbortController());
  clearErrors();
  byId("results").ariaBusy = String(form.hasData());
  if (!form.hasData()) return say("Choose an example, or add your own data.");
  try {
    await fit(signal);
  } catch (error) {
    if (signal.aborted) return;
    showError(error instanceof Problem ? error.document : { detail: String(error) });
    say("There is no fit yet. See the message in the form.");
  }
  if (!signal.aborted) byId("results").ariaBusy = "false";
}

function loadExample(index) {
  const { data, fields } = EXAMPLES[index] ?? { data: "" };
  byId("example").value = EXAMPLES[index] ? index : "";
  byId("data").value = data;
  byId("file").value = "";
  form.resetModel(fields);
  columnsKnown = false;
  run();
}

// An example's formula and predictions would make no sense for other data.
function leaveExample() {
  if (byId("example").value !== "") form.resetModel();
  byId("example").value = "";
  columnsKnown = false;
}

function loadFile() {
  leaveExample();
  byId("data").value = "";
  run();
}

byId("example").append(...EXAMPLES.map(({ name }, index) => new Option(name, index)));
byId("kinds").addEventListener("change", draw);

byId("request").addEventListener("input", ({ target }) => {
  if (target.id === "example") return loadExample(target.value);
  if (target.id === "file") return loadFile();
  if (target.id === "data") {
    leaveExample();
    byId("file").value = "";
  }
  if (target.id === "target") form.showFeatures();
  if ("reading" in target.dataset) columnsKnown = false;
  form.showHints();
  clearTimeout(pause);
  pause = setTimeout(run, target.matches("select, [type=checkbox]") ? 0 : TYPING_PAUSE);
});

byId("request").addEventListener("submit", async (event) => {
  event.preventDefault();
  await run();
  (document.querySelector(".error:not([hidden])") ?? byId("equation")).scrollIntoView({ block: "nearest" });
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") {
      byId("file").files = event.dataTransfer.files;
      loadFile();
    }
  });
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const code = byId(button.dataset.copy);
    getSelection().selectAllChildren(code);
    // The clipboard is closed to a page that is served over plain HTTP from another machine.
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

loadExample(0);
