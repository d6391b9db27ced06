// The head of the results: the equation, the fit's figures, the verdict and the warnings.

import { byId, element } from "./dom.js";
import { number, pValue, share } from "./numbers.js";
import { remediesFor } from "./remedies.js";
import { inPageTerms } from "./wording.js";

const count = (value) => value.toLocaleString("en");
// Each estimator has only some of these, and a warning explains any that is null.
const STATISTICS = {
  r_squared: ["R²", share],
  within_r_squared: ["Within R²", share],
  adjusted_r_squared: ["Adjusted R²", share],
  residual_std_error: ["Residual error", number],
  f_p_value: ["p-value of F", pValue],
  deviance: ["Deviance", number],
  null_deviance: ["Null deviance", number],
  scale: ["Scale of residuals", number],
  quantile: ["Quantile", (value) => number(value, 7)],
  n: ["Rows", count],
};

function figures({ statistics, family, penalty, coefficients, baselines = {}, absorbed = {} }) {
  const found = Object.entries(STATISTICS)
    .filter(([name]) => (statistics[name] ?? null) !== null)
    .map(([name, [label, format]]) => [label, format(statistics[name])]);
  if (family?.event) found.push(["Probability of", family.event]);
  if (penalty) {
    const slopes = coefficients.filter(({ term }) => term !== "intercept");
    const kept = slopes.filter(({ estimate }) => estimate).length;
    found.push(["Penalty", number(penalty.value)], ["Terms kept", `${kept} of ${slopes.length}`]);
  }
  return [
    ...found,
    ...Object.entries(baselines).map(([name, level]) => [`Baseline of ${name}`, level]),
    ...Object.entries(absorbed).map(([name, n]) => [`Absorbed: ${name}`, `${count(n)} levels`]),
  ];
}

function dependency({ term, depends_on: parts }) {
  const sum = Object.entries(parts).map(([name, times]) => {
    if (name === "intercept") return number(times, 7);
    return times === 1 ? name : `${number(times, 7)} × ${name}`;
  });
  return `${term} = ${sum.join(" + ").replaceAll("+ −", "− ") || "0"}`;
}

function redundancy({ aliased, not_identified: involved }) {
  const relations = aliased.slice(0, 5).map(dependency).join("; ");
  const kept = involved.filter((name) => !aliased.some(({ term }) => term === name)).slice(0, 8);
  const open = ` The numbers for ${kept.join(", ")} depend on which term was dropped.`;
  const reason = `In every row, ${relations}. Such a column adds nothing, so it is left out.`;
  return kept.length ? reason + open : reason;
}

function verdict(conditioning) {
  const { status, centered_condition_number: condition } = conditioning;
  const measure = `(condition number ${number(condition, 3)})`;
  if (status === "rank_deficient") return ["Redundant columns. ", redundancy(conditioning)];
  if (status === "ok") return ["Well conditioned. ", `The data tells every term apart ${measure}.`];
  const reason = `Some terms nearly repeat each other ${measure}`;
  return ["Poorly conditioned. ", `${reason}, so their coefficients are unstable.`];
}

export function showSummary(reply) {
  byId("equation").textContent = reply.equation;
  byId("statistics").replaceChildren(
    ...figures(reply).map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
  const [headline, reason] = verdict(reply.conditioning);
  byId("verdict").className = reply.conditioning.status;
  byId("verdict").replaceChildren(element("strong", {}, headline), reason);
  byId("warnings").replaceChildren(
    ...reply.warnings
      .filter(({ code }) => code !== "rank_deficient")
      .map(({ message }) => element("li", {}, inPageTerms(message), ...remediesFor(message))),
  );
}
