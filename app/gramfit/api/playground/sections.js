// The tables that a reply has. Each is { id, title, note, rows, columns }.
// A column is { heading, text, fields }: what a row shows, and the [name, read] of its CSV cells.

import { interval, measured, number, pValue, spread } from "./numbers.js";

const column = (heading, names, text = (row) => String(row[names[0]])) => ({
  heading,
  text,
  fields: names.map((name) => [name, (row) => row[name]]),
});
const figure = (heading, name, format) => column(heading, [name], (row) => format(row[name]));
const chance = (heading, name) => figure(heading, name, pValue);

// A value and its intervals end at the same digit.
const point = (heading, name, error) =>
  column(heading, [name], (row) => measured(row[name], error(row)));
const range = (heading, [lower, upper], error) =>
  column(heading, [lower, upper], (row) => interval(row[lower], row[upper], error(row)));
const widthOf = ([lower, upper]) => (row) => spread(row[lower], row[upper]);

const CI = ["ci_lower", "ci_upper"];
const standardError = (row) => row.std_error;
const ESTIMATE = point("Estimate", "estimate", standardError);
const ERROR = point("Std. error", "std_error", standardError);
const F = [figure("F", "f", number), column("df", ["df"]), chance("p-value", "p_value")];
const OUTSIDE = column("Beyond the data", ["extrapolated"], (row) =>
  (row.value ?? row.x ?? null) === null ? "–" : row.extrapolated ? "yes" : "no",
);

function byRow(arrays) {
  const names = Object.keys(arrays);
  return arrays[names[0]].map((_, i) => Object.fromEntries(names.map((n) => [n, arrays[n][i]])));
}

// What the user typed, which a spreadsheet should take for a number where it plainly is one.
function typed(heading, read) {
  const cell = (row) => (/^-\d+(\.\d+)?$/.test(read(row)) ? Number(read(row)) : read(row));
  return { heading, text: read, fields: [[heading, cell]] };
}

const linkScale = ({ family }) => family && `Estimates are on the ${family.link} scale.`;

function coefficients(reply, level) {
  const { conditioning, inference } = reply;
  const p = column("p-value", ["p_value"], ({ term, p_value }) =>
    conditioning.not_identified.includes(term) ? "not identified" : pValue(p_value),
  );
  const t = figure(inference.df === null ? "z" : "t", "t_value", (value) => measured(value, 1));
  const tested = [ERROR, t, p, range(`${level} interval`, CI, standardError)];
  const columns = [column("Term", ["term"]), ESTIMATE];
  if (inference.standard_errors) columns.push(...tested);
  const note = reply.curve ? "These are of the straightened curve." : linkScale(reply);
  return { title: "Coefficients", note, rows: reply.coefficients, columns };
}

function predictions(reply, level, { predict_at: inputs }) {
  const rows = byRow({ ...reply.predictions, inputs });
  const error = widthOf(CI);
  const isCentre = "mean" in reply.predictions || "quantile" in reply.statistics;
  const intervals = [
    [`${level} for the ${isCentre ? "prediction" : "mean"}`, CI],
    [`${level} for a new row`, ["pi_lower", "pi_upper"]],
  ].filter(([, ends]) => rows.some((row) => ends.some((end) => (row[end] ?? null) !== null)));
  const columns = [
    ...Object.keys(inputs[0]).map((name) => typed(name, (row) => row.inputs[name])),
    point("Prediction", "value", error),
    ...intervals.map(([heading, ends]) => range(heading, ends, error)),
    OUTSIDE,
  ];
  return { title: "Predictions", rows, columns };
}

function solutions(reply, level, { solve_for: targets }) {
  const rows = byRow({ ...reply.solutions, targets });
  const ends = ["lower", "upper"];
  const dates = ({ lower, upper }) => `${lower ?? "unbounded"} to ${upper ?? "unbounded"}`;
  const found = rows.some(({ x }) => typeof x === "string")
    ? [column("x", ["x"], ({ x }) => x ?? "–"), column(`${level} interval`, ends, dates)]
    : [point("x", "x", widthOf(ends)), range(`${level} interval`, ends, widthOf(ends))];
  const columns = [typed("y", (row) => row.targets), ...found, OUTSIDE];
  return { title: "x read back from y", rows, columns };
}

function tests(reply, level) {
  const gap = { ...ESTIMATE, heading: "Left less right" };
  const ends = range(`${level} interval`, CI, standardError);
  const columns = [column("Hypothesis", ["hypothesis"]), ...F, gap, ends];
  const note = linkScale(reply);
  return { id: "hypotheses", title: "Tests", note, rows: reply.tests, columns };
}

function means(reply, level, asked) {
  const own = ["value_lower", "value_upper"];
  const found = reply.family
    ? [point("Mean", "value", widthOf(own)), range(`${level} interval`, own, widthOf(own))]
    : [ESTIMATE, ERROR, range(`${level} interval`, CI, standardError)];
  const columns = [column(asked.means, ["level"]), ...found];
  const note = "With numbers at their mean, and other categories weighted equally.";
  return { id: "adjusted_means", title: "Adjusted means", note, rows: reply.means, columns };
}

function differences(reply, level) {
  const columns = [
    column("Pair", ["level", "versus"], (row) => `${row.level} − ${row.versus}`),
    ESTIMATE,
    ERROR,
    range(`${level} interval`, CI, standardError),
    chance("p-value", "p_value"),
    chance("Holm's p", "p_adjusted"),
  ];
  return { title: "Differences", note: linkScale(reply), rows: reply.differences, columns };
}

function first_stage(reply) {
  const note = "An F under 10 means weak instruments.";
  const columns = [column("Term", ["term"]), ...F];
  return { title: "First stage", note, rows: reply.first_stage, columns };
}

function penalty(reply) {
  const { penalty, nonzero, cv_error } = reply.penalty.path;
  if (!cv_error) return null;
  const columns = [
    figure("Penalty", "penalty", number),
    column("Terms kept", ["nonzero"]),
    figure("Cross-validated error", "cv_error", (value) => number(value, 6)),
    column("Chosen", ["chosen"], ({ chosen }) => (chosen ? "yes" : "")),
  ];
  const chosen = penalty.map((value) => value === reply.penalty.value);
  const rows = byRow({ penalty, nonzero, cv_error, chosen });
  return { id: "penalties", title: "Penalties tried", rows, columns };
}

// By the reply's field, in the order shown. That is also the id, unless a control has it.
const SECTIONS = {
  coefficients,
  first_stage,
  predictions,
  solutions,
  tests,
  means,
  differences,
  penalty,
};

export function sectionsOf(reply, asked) {
  const level = `${number(100 * reply.inference.confidence, 8)}%`;
  return Object.entries(SECTIONS).flatMap(([field, describe]) => {
    const section = reply[field] && describe(reply, level, asked);
    return section ? [{ id: field, ...section }] : [];
  });
}
