// Finds the columns that a formula names. The service alone decides what the formula means.

const ROW_NUMBER = "row()";
const TOKEN = new RegExp(
  [
    /Q\(\s*(?<mark>["'])(?<wrapped>.*?)\k<mark>\s*\)/,
    /`(?<ticked>(?:[^`\\]|\\.)*)`/,
    /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\[[^\]]*\]/, // texts and levels
    /\.?\d[\d.]*(?:[eE][+-]?\d+)?/,
    /(?<row>row\(\s*\))/,
    /(?<plain>[\p{L}_.][\p{L}\p{M}\p{N}_.]*)(?<call>\s*(?:\(|::|=(?!=)))?/u,
    /(?<tilde>~)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gu",
);

// The names in each part of a formula, between its tildes.
function namesBySide(formula) {
  const sides = [[]];
  for (const { groups } of formula.matchAll(TOKEN)) {
    const { wrapped, ticked, row, plain, call, tilde } = groups;
    const name = wrapped ?? ticked?.replace(/\\(.)/g, "$1") ?? (row ? ROW_NUMBER : plain);
    if (tilde) sides.push([]);
    else if (name && !call) sides.at(-1).push(name);
  }
  return sides;
}

export const namesIn = (formula) => namesBySide(formula).flat();

// The columns that a prediction needs, in the formula's order. Instruments follow a second tilde,
// and are not among them. Only the fitted terms say what a dot stood for.
export function inputsOf(formula, terms, columns, parameters) {
  let names = namesBySide(formula)[1] ?? [];
  if (names.includes(".")) {
    const kept = namesBySide(formula.replace(/-\s*(`[^`]*`|[\p{L}\p{N}_.]+)/gu, ""))[1];
    names = [...terms.flatMap(namesIn), ...kept];
  }
  const columnFor = (given) =>
    columns.find((name) => name === given) ??
    columns.find((name) => name.toLowerCase() === given.toLowerCase());
  const inputs = names
    .filter((name) => !parameters.includes(name))
    .map((name) => (name === ROW_NUMBER ? name : columnFor(name)));
  return [...new Set(inputs.filter(Boolean))];
}
