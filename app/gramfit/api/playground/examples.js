// Made-up data, the same on every visit. An example has the form of a saved workspace.

function generator(seed) {
  const uniform = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (mean) => {
    let count = 0;
    for (let product = uniform(); product > Math.exp(-mean); product *= uniform()) count++;
    return count;
  };
  return { uniform, normal, poisson };
}

function table(names, count, row, seed = 20270) {
  const random = generator(seed);
  const rounded = (cell) => (typeof cell === "number" ? +cell.toFixed(2) : cell);
  const rows = Array.from({ length: count }, (_, index) => row(index, random).map(rounded));
  return [names, ...rows].map((cells) => cells.join(",")).join("\n");
}

// With this draw the fit is close to the line that the example is named after.
const CLOSE_DRAW = 20826;

function line(slope, intercept) {
  const point = (x, { normal }) => [x, slope * x + intercept + 0.3 * normal()];
  return table(["x", "y"], 50, (i, random) => point((2 * i) / 49, random), CLOSE_DRAW);
}

const at = (...records) => records.map(Object.entries);

export const EXAMPLES = [
  { name: "y = 2x + 1", text: line(2, 1), rows: at({ x: "2.5" }) },
  { name: "y = −2x + 5", text: line(-2, 5), rows: at({ x: "2.5" }) },
  {
    name: "Multiple regression, with a collinear column",
    text: table(["radio", "web", "total", "price", "sales"], 80, (_, { uniform, normal }) => {
      const [radio, web] = [Math.round(40 * uniform()), Math.round(60 * uniform())];
      const price = 8 + 4 * uniform();
      const sales = 50 + 1.5 * radio + 0.8 * web - 3 * price + 6 * normal();
      return [radio, web, radio + web, price, sales];
    }),
    rows: at({ radio: "20", web: "30", total: "50", price: "9.5" }),
  },
  {
    name: "A sinusoid",
    text: table(["hour", "load"], 144, (i, { normal }) => [
      i / 2,
      40 + 12 * Math.sin((Math.PI * i) / 24 - 1) + 2.5 * normal(),
    ]),
    fields: { formula: "load ~ fourier(hour, 24, 1)" },
    rows: at({ hour: "78" }, { hour: "84" }),
  },
  {
    name: "Three treatments, compared",
    text: table(["arm", "before", "after"], 60, (i, { normal }) => {
      const before = 50 + 8 * normal();
      const arm = ["control", "diet", "drug"][i % 3];
      return [arm, before, 10 + 0.8 * before - [0, 3, 7][i % 3] + 3 * normal()];
    }),
    fields: { formula: "after ~ before + arm", means: "arm", tests: "arm[diet] = arm[drug]" },
  },
  {
    name: "A weighted calibration",
    text: table(["conc", "signal"], 21, (i, { normal }) => {
      const conc = [1, 2, 5, 10, 20, 50, 100][Math.floor(i / 3)];
      return [conc, 2 + 12 * conc * (1 + 0.04 * normal())];
    }),
    fields: { weights: "1/conc^2", solve_for: "300" },
  },
  {
    name: "Yes or no: passing an exam",
    text: table(["hours", "passed"], 120, (i, { uniform }) => {
      const hours = i / 12;
      return [hours, uniform() < 1 / (1 + Math.exp(4 - 0.9 * hours)) ? "yes" : "no"];
    }),
    fields: { model: "binomial", solve_for: "0.5" },
    choice: { target: "passed" },
    rows: at({ hours: "6" }),
  },
  {
    name: "Counts: visits by temperature",
    text: table(["temperature", "visits"], 80, (i, { poisson }) => [
      10 + i / 4,
      poisson(Math.exp(0.2 + 0.09 * (10 + i / 4))),
    ]),
    fields: { model: "poisson" },
    rows: at({ temperature: "25" }),
  },
  {
    name: "Amounts: the cost of a repair",
    text: table(["age", "cost"], 90, (i, { uniform }) => {
      const noise = -Math.log(uniform() * uniform() * uniform() * uniform()) / 4;
      return [i / 6, 200 * Math.exp(0.02 * i) * noise];
    }),
    fields: { model: "gamma" },
    rows: at({ age: "10" }),
  },
  {
    name: "Robust: a line with outliers",
    text: table(["x", "y"], 50, (i, { normal }) => [
      i / 5,
      1 + 0.4 * i + 0.6 * normal() - (i > 35 && i % 3 === 0 ? 14 : 0),
    ]),
    fields: { model: "huber" },
  },
  {
    name: "Quantile: the slowest tenth of requests",
    text: table(["load", "latency"], 200, (i, { uniform }) => {
      const load = 100 + 5 * i;
      return [load, 20 + load / 20 - (load / 25) * Math.log(uniform())];
    }),
    fields: { model: "quantile", quantile: "0.9" },
    rows: at({ load: "1000" }),
  },
  {
    name: "Curve: exponential growth",
    text: table(["week", "users"], 30, (week, { normal }) => [
      week,
      Math.round(120 * Math.exp(0.12 * week + 0.1 * normal())),
    ]),
    fields: { model: "curve", curve: "exponential" },
    rows: at({ week: "32" }),
  },
  {
    name: "Curve: dose and response",
    text: table(["dose", "response"], 24, (i, { normal }) => {
      const dose = [0.03, 0.1, 0.3, 1, 3, 10, 30, 100][Math.floor(i / 3)];
      return [dose, 5 + 95 / (1 + (2 / dose) ** 1.2) + 2.5 * normal()];
    }),
    fields: { model: "curve", curve: "logistic4", solve_for: "50" },
  },
  {
    name: "Lasso: three columns of ten matter",
    text: table([..."abcdefghij", "y"], 100, (_, { normal }) => {
      const columns = Array.from({ length: 10 }, normal);
      return [...columns, 3 * columns[0] - 2 * columns[3] + columns[6] + normal()];
    }),
    fields: { model: "lasso" },
  },
];
