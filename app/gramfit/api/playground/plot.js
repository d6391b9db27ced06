// The picture of the fit on show, drawn for the page's width and theme.

import { post, withOptions } from "./api.js";
import { byId, element } from "./dom.js";
import { inPageTerms } from "./wording.js";

const [NARROWEST, WIDEST] = [280, 2000];
const RESIZING_PAUSE = 200;
const DARK = matchMedia("(prefers-color-scheme: dark)");

// The service refuses an option that would change nothing in a picture.
const QUESTIONS = ["solve_for", "tests", "means"];
const PREDICTIONS = ["predict_at", "new_weights"];
const INFERENCE = ["confidence", "standard_errors", "cluster", "lags", "order_by"];
const PENALTY = ["penalty", "l1_ratio", "standardize", "folds"];
const ESTIMATORS = ["family", "link", "loss", "quantile", "bounds", ...PENALTY];
const KINDS = {
  fit: { title: "Fit", omits: [] },
  residuals: { title: "Residuals", omits: [...PREDICTIONS, ...INFERENCE] },
  coefficients: { title: "Coefficients", omits: PREDICTIONS },
  correlation: {
    title: "Correlation",
    omits: [...PREDICTIONS, ...INFERENCE, ...ESTIMATORS],
    suits: ({ absorbed, first_stage, family }) =>
      byId("model").value !== "curve" && !absorbed && !first_stage && !family?.event,
  },
  path: { title: "Path", omits: [...PREDICTIONS, ...INFERENCE], suits: (reply) => reply.penalty },
};

let shown = null; // the request and the reply of the fit on show
let drawing = new AbortController();
let drawnWidth = null;

const tab = (kind) => byId("kinds").querySelector(`[value=${kind}]`);
const width = () => Math.min(Math.max(byId("plot-frame").clientWidth, NARROWEST), WIDEST);

function blank() {
  drawing.abort();
  const frame = byId("plot-frame");
  // The frame keeps its height, so that the page does not jump while the next picture loads.
  frame.style.minHeight = `${frame.clientHeight}px`;
  byId("plot-link").hidden = byId("error-plot").hidden = true;
}

async function picture(kind, signal) {
  const omitted = [...QUESTIONS, ...KINDS[kind].omits];
  const options = shown.request.options.filter(([name]) => !omitted.includes(name));
  drawnWidth = width();
  const look = { kind, width: drawnWidth, theme: DARK.matches ? "dark" : "light" };
  const request = withOptions({ ...shown.request, options }, Object.entries(look));
  return (await post("v1/plot", request, signal)).blob();
}

async function draw() {
  if (!shown) return;
  blank();
  const { signal } = (drawing = new AbortController());
  const [frame, image] = [byId("plot-frame"), byId("plot")];
  const kind = byId("kinds").querySelector(":checked").value;
  frame.ariaBusy = "true";
  try {
    const blob = await picture(kind, signal);
    signal.throwIfAborted();
    URL.revokeObjectURL(image.src);
    byId("plot-link").href = image.src = URL.createObjectURL(blob);
    image.alt = `The ${kind} plot of ${shown.reply.equation}`;
    await image.decode();
    signal.throwIfAborted();
    byId("plot-link").hidden = false;
  } catch (error) {
    if (signal.aborted) return;
    Object.assign(byId("error-plot"), { textContent: inPageTerms(error.message), hidden: false });
  }
  frame.style.minHeight = "";
  frame.ariaBusy = "false";
}

export function clearPlot() {
  shown = null;
  blank();
}

export function showPlot(fit) {
  shown = fit;
  for (const [kind, { suits = () => true }] of Object.entries(KINDS)) {
    const isOffered = Boolean(suits(fit.reply));
    tab(kind).parentElement.hidden = !isOffered;
    if (!isOffered && tab(kind).checked) tab("fit").checked = true;
  }
  return draw();
}

export function setUpPlot() {
  for (const [value, { title }] of Object.entries(KINDS)) {
    const radio = element("input", { type: "radio", name: "kind", value });
    byId("kinds").append(element("label", {}, radio, element("span", {}, title)));
  }
  tab("fit").checked = true;
  byId("kinds").addEventListener("change", draw);
  DARK.addEventListener("change", draw);
  let pause;
  new ResizeObserver(() => {
    clearTimeout(pause);
    // A scroll bar that comes and goes with the picture must not draw it again and again.
    pause = setTimeout(() => Math.abs(width() - drawnWidth) > 20 && draw(), RESIZING_PAUSE);
  }).observe(byId("plot-frame"));
}
