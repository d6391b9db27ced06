// The kinds of model, and the control for each option. The schema adds help, defaults and choices.

// `sets` are the options that choose the estimator. `takes` are the controls that only some have.
const ERRORS = ["standard_errors", "confidence"];
const TERMS = ["degree", "intercept"];
const QUESTIONS = ["tests", "means"];
export const MODELS = {
  linear: {
    title: "A line or a formula",
    sets: {},
    takes: [...TERMS, ...ERRORS, ...QUESTIONS, "new_weights", "bounds"],
  },
  binomial: {
    title: "Yes or no (logistic)",
    sets: { family: "binomial" },
    takes: [...TERMS, ...ERRORS, ...QUESTIONS, "link"],
  },
  poisson: {
    title: "Counts (Poisson)",
    sets: { family: "poisson" },
    takes: [...TERMS, ...ERRORS, ...QUESTIONS],
  },
  gamma: {
    title: "Positive amounts (gamma)",
    sets: { family: "gamma" },
    takes: [...TERMS, ...ERRORS, ...QUESTIONS],
  },
  huber: {
    title: "Robust to outliers (Huber)",
    sets: { loss: "huber" },
    takes: [...TERMS, ...QUESTIONS, "confidence"],
  },
  quantile: {
    title: "A median or other quantile",
    sets: { loss: "quantile" },
    takes: [...TERMS, ...QUESTIONS, "confidence", "quantile"],
  },
  curve: {
    title: "A curve",
    sets: {},
    takes: [...ERRORS, "tests", "new_weights", "curve", "start"],
  },
  lasso: {
    title: "Few of many columns (lasso)",
    sets: {},
    takes: [...TERMS, "penalty", "l1_ratio", "standardize", "folds", "family", "bounds"],
  },
};

const YES_OR_NO = { "": "Yes", false: "No" };
const errorsAre = (kind) => (value) => value("standard_errors") === kind;
const byColumns = (value) => !value("formula");

// By the id of the element that holds them. A control sends the option of its own name, and
// nothing while it is empty.
//   choices   A label for each value. `more` adds the schema's other values under their own names.
//   columns   The choices are the table's columns, after this label for none.
//   empty     What to send while it is empty.
//   when      Whether it applies, given the values of the others.
export const CONTROLS = {
  reading: {
    decimal: {
      label: "Decimal mark",
      choices: { "": "Detect", ".": "Point: 1.5", ",": "Comma: 1,5" },
    },
    date_order: {
      label: "Dates",
      choices: { "": "Detect", dmy: "Day first", mdy: "Month first", ymd: "Year first" },
    },
    separator: {
      label: "Separator",
      choices: {
        "": "Detect",
        ",": "Comma",
        ";": "Semicolon",
        tab: "Tab",
        "|": "Bar",
        " ": "Space",
      },
    },
    sheet: { label: "Sheet", hint: "Detect" },
    header_row: { label: "Header line", hint: "Detect" },
    skip_rows: { label: "Rows to skip under it" },
    na_values: { label: "Missing values", hint: "Such as -999 or []" },
    column_types: { label: "Column types", hint: '{"season": "text"}' },
    skip_footer: { label: "Footer rows to skip" },
  },
  shape: {
    degree: { label: "Degree", when: byColumns },
    curve: {
      label: "Shape",
      wide: true,
      when: byColumns,
      choices: {
        exponential: "Exponential",
        power: "Power",
        logarithmic: "Logarithmic",
        logistic4: "Dose and response (4 parameters)",
        michaelis_menten: "Saturation (Michaelis–Menten)",
        plateau: "Approach to a plateau",
        growth: "Growth to a limit",
        sinusoid: "Sinusoid",
      },
    },
  },
  estimator: {
    formula: { label: "Or type a formula", name: "Formula", hint: "log(y) ~ a * b", code: true },
    start: {
      label: "First guesses",
      hint: '{"a": 1, "b": 0.1}',
      code: true,
      when: (value) => value("formula"),
    },
    quantile: { label: "Quantile" },
    link: { label: "Link", choices: { "": "Logit", probit: "Probit" } },
    penalty: { label: "Penalty", hint: "Cross-validate", empty: "cv" },
    family: {
      label: "The target is",
      choices: { "": "A number", binomial: "Yes or no", poisson: "A count", gamma: "An amount" },
    },
  },
  tuning: {
    weights: { label: "Weights", hint: "w, or 1/x^2", list: "column-names" },
    counts: { label: "Repeats of each row", columns: "None" },
    new_weights: { label: "Weight of a new row", when: (value) => value("weights") },
    standard_errors: {
      label: "Standard errors",
      wide: true,
      more: true,
      choices: {
        "": "Classical",
        HC3: "Robust to unequal variances (HC3)",
        cluster: "Clustered",
        HAC: "Robust to autocorrelation (HAC)",
      },
    },
    cluster: { label: "Cluster by", columns: "Choose", when: errorsAre("cluster") },
    second_cluster: {
      label: "And by",
      option: "cluster",
      columns: "Nothing else",
      when: errorsAre("cluster"),
    },
    lags: { label: "Lags", when: errorsAre("HAC") },
    order_by: { label: "Order by", columns: "As listed", when: errorsAre("HAC") },
    confidence: { label: "Confidence" },
    intercept: { label: "Intercept", choices: YES_OR_NO, when: byColumns },
    l1_ratio: { label: "Lasso's share" },
    standardize: { label: "Standardise", choices: YES_OR_NO },
    folds: { label: "Folds", hint: "10", when: (value) => ["", "cv"].includes(value("penalty")) },
    bounds: { label: "Bounds", hint: '{"price": [null, 0]}', code: true },
  },
  questions: {
    solve_for: { label: "Read x back from y", hint: "A value on each line", lines: true },
    tests: { label: "Tests", hint: "One on each line, such as a = b", lines: true },
    means: { label: "Adjusted means of", choices: { "": "None" }, wide: true },
  },
};

export const CONTROL = Object.assign({}, ...Object.values(CONTROLS));

// What the page calls each option that it has a control for.
export const LABELS = new Map([
  ...Object.entries(CONTROL).map(([id, { label, name }]) => [id, name ?? label]),
  ["target", "Explain"],
  ["features", "With"],
  ["predict_at", "Predict at"],
  ["family", "Kind of model"],
  ["loss", "Kind of model"],
]);
