// Made-up data, the same on every visit.

function generator(seed) {
  const uniform = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return { uniform, normal };
}

function table(names, count, row) {
  const random = generator(20270);
  const rows = Array.from({ length: count }, (_, index) => row(index, random));
  return [names, ...rows.map((cells) => cells.map((cell) => +cell.toFixed(2)))]
    .map((cells) => cells.join(","))
    .join("\n");
}

const line = (slope, intercept) =>
  table(["x", "y"], 50, (i, { normal }) => [i / 5, (slope * i) / 5 + intercept + 0.8 * normal()]);

export const EXAMPLES = [
  { name: "y = 2x + 1", data: line(2, 1), fields: { predict_at: "11\n12" } },
  { name: "y = −2x + 5", data: line(-2, 5), fields: { predict_at: "12" } },
  {
    name: "Multiple regression, with a collinear column",
    data: table(["radio", "web", "total", "price", "sales"], 80, (_, { uniform, normal }) => {
      const [radio, web] = [Math.round(40 * uniform()), Math.round(60 * uniform())];
      const price = 8 + 4 * uniform();
      return [radio, web, radio + web, price, 50 + 1.5 * radio + 0.8 * web - 3 * price + 6 * normal()];
    }),
    fields: { predict_at: "20, 30, 50, 9.5" },
  },
  {
    name: "Exponential growth",
    data: table(["week", "users"], 30, (week, { normal }) => [
      week,
      Math.round(120 * Math.exp(0.12 * week + 0.1 * normal())),
    ]),
    fields: { curve: "exponential", predict_at: "32" },
  },
  {
    name: "A sinusoid",
    data: table(["hour", "load"], 144, (i, { normal }) => [
      i / 2,
      40 + 12 * Math.sin((Math.PI * i) / 24 - 1) + 2.5 * normal(),
    ]),
    fields: { formula: "load ~ fourier(hour, 24, 1)", predict_at: "78\n84" },
  },
];
