import { byId, element } from "./dom.js";

function number(value, digits = 5) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const text = size && (size < 1e-4 || size >= 1e9) ? value.toExponential(digits - 1) : String(+value.toPrecision(digits));
  return text.replaceAll("-", "−");
}

const pValue = (value) => (value !== null && value < 1e-15 ? "< 1e−15" : number(value, 2));
const interval = (lower, upper) => (lower === null && upper === null ? "–" : `${number(lower)} to ${number(upper)}`);

function fillTable(id, headings, rows) {
  const row = ([first, ...rest]) =>
    element("tr", {}, element("th", { scope: "row" }, first), ...rest.map((cell) => element("td", {}, cell)));
  byId(id).replaceChildren(
    element("thead", {}, element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)))),
    element("tbody", {}, ...rows.map(row)),
  );
}

function dependency({ term, depends_on: parts }) {
  const sum = Object.entries(parts).map(([name, times]) =>
    name === "intercept" ? number(times) : times === 1 ? name : `${number(times)} × ${name}`,
  );
  return `${term} = ${sum.join(" + ").replaceAll("+ −", "− ") || "0"}`;
}

function verdict({ status, aliased, not_identified: involved, centered_condition_number: condition }) {
  if (status === "rank_deficient") {
    const relations = aliased.slice(0, 5).map(dependency).join("; ");
    const kept = involved.filter((name) => !aliased.some(({ term }) => term === name));
    const open = kept.length ? ` The numbers for ${kept.slice(0, 8).join(", ")} depend on which term was dropped.` : "";
    return ["Redundant columns. ", `In every row, ${relations}. Such a column adds nothing, so it is left out.${open}`];
  }
  const measure = `(condition number ${number(condition, 3)})`;
  return status === "ok"
    ? ["Well conditioned. ", `The data tells every term apart ${measure}.`]
    : ["Poorly conditioned. ", `Some terms nearly repeat each other ${measure}, so their coefficients are unstable.`];
}

export function showFit(reply, predictedAt) {
  const { statistics, conditioning, predictions } = reply;
  byId("equation").textContent = reply.equation;
  const figures = {
    "R²": number(statistics.r_squared, 4),
    "Adjusted R²": number(statistics.adjusted_r_squared, 4),
    "Residual error": number(statistics.residual_std_error, 4),
    "p-value of F": pValue(statistics.f_p_value),
    Rows: statistics.n.toLocaleString("en"),
    ...Object.fromEntries(Object.entries(reply.baselines ?? {}).map(([name, level]) => [`Baseline of ${name}`, level])),
  };
  byId("statistics").replaceChildren(
    ...Object.entries(figures).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
  const [headline, reason] = verdict(conditioning);
  byId("verdict").className = conditioning.status;
  byId("verdict").replaceChildren(element("strong", {}, headline), reason);
  const warnings = reply.warnings.filter(({ code }) => code !== "rank_deficient");
  byId("warnings").replaceChildren(...warnings.map(({ message }) => element("li", {}, message)));

  fillTable(
    "coefficients",
    ["Term", "Estimate", "Std. error", "t", "p-value", "95% interval"],
    reply.coefficients.map((row) => [
      row.term,
      number(row.estimate, 6),
      number(row.std_error, 4),
      number(row.t_value, 3),
      conditioning.not_identified.includes(row.term) ? "not identified" : pValue(row.p_value),
      interval(row.ci_lower, row.ci_upper),
    ]),
  );
  byId("predicted").hidden = !predictions;
  fillTable(
    "predictions",
    ["At", "Prediction", "95% for the mean", "95% for a new row", "Within the data"],
    (predictions?.value ?? []).map((value, i) => [
      predictedAt[i] ?? "",
      number(value, 6),
      interval(predictions.ci_lower[i], predictions.ci_upper[i]),
      interval(predictions.pi_lower[i], predictions.pi_upper[i]),
      predictions.extrapolated[i] ? "no" : "yes",
    ]),
  );
}

export function showPlot(blob, description) {
  const image = byId("plot");
  URL.revokeObjectURL(image.src);
  byId("plot-link").href = image.src = URL.createObjectURL(blob);
  Object.assign(image, { alt: description, hidden: false });
}
