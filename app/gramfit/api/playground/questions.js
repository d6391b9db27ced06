// The questions put to a fit. Each can fail by itself, and leave the fit and the others on show.

import { Problem, postForJson, withOptions } from "./api.js";
import * as columns from "./columns.js";
import { setChoices, setValue, value, withhold } from "./controls.js";
import { byId } from "./dom.js";
import { inputsOf } from "./formula.js";
import { completeRows, showInputs } from "./new-rows.js";

const lines = (id) => value(id).split("\n").map((line) => line.trim()).filter(Boolean);

function levelsOf(name, { baselines = {}, coefficients }) {
  const others = coefficients
    .map(({ term }) => term.match(/^`?(.*?)`?\[([^\]]*)\]$/))
    .filter((match) => match?.[1] === name)
    .map((match) => match[2]);
  return Object.hasOwn(baselines, name) ? [baselines[name], ...others] : others;
}

function inputsIn(reply) {
  const kinds = new Map(columns.known().map(({ name, kind }) => [name, kind]));
  const terms = reply.coefficients.map(({ term }) => term);
  const names = value("formula")
    ? inputsOf(value("formula"), terms, [...kinds.keys()], value("start") ? terms : [])
    : columns.features();
  return names.map((name) => ({ name, kind: kinds.get(name), levels: levelsOf(name, reply) }));
}

// Offers the questions that this fit can answer.
export function offerQuestions(reply) {
  const inputs = inputsIn(reply);
  showInputs(inputs);
  const levelled = inputs.filter(({ levels }) => levels.length).map(({ name }) => name);
  const categories = reply.absorbed
    ? []
    : [...new Set([...Object.keys(reply.baselines ?? {}), ...levelled])];
  if (!categories.includes(byId("means").value)) setValue("means", "");
  setChoices("means", categories);
  const isReadable = inputs.length === 1 && !categories.length && !reply.absorbed;
  withhold([...(isReadable ? [] : ["solve_for"]), ...(categories.length ? [] : ["means"])]);
}

// The service reads these with a decimal point whatever the table has.
function withDecimalPoint(text) {
  if (!/^[-−+]?[\d.]*\d(,\d+)?$/.test(text)) return text;
  if (value("decimal") === ",") return text.replace(/\.(?=\d{3}\b)/g, "").replace(",", ".");
  if (value("decimal") === "." || text.includes(".")) return text;
  if (!/^\D?[1-9]\d{0,2},\d{3}$/.test(text)) return text.replace(",", ".");
  const detail = `'${text}' can be read two ways. Set decimal to "." or ",".`;
  throw new Problem({ detail, option: "solve_for" });
}

const QUESTIONS = {
  predict_at: completeRows,
  solve_for: () => lines("solve_for").map(withDecimalPoint),
  tests: () => lines("tests"),
  means: () => value("means"),
};

function asOptions(asked) {
  const options = Object.entries(asked).map(([name, entries]) => [
    name,
    typeof entries === "string" ? entries : JSON.stringify(entries),
  ]);
  const needsWeight = (asked.predict_at || asked.solve_for) && value("new_weights");
  return needsWeight ? [...options, ["new_weights", value("new_weights")]] : options;
}

// Returns the request and the reply with every question that could be answered, those questions,
// and the problem with each of the others.
export async function ask(plain, signal) {
  const [asked, problems] = [{}, []];
  const refuse = (question, error) => {
    if (!(error instanceof Problem)) throw error;
    problems.push({ ...error.document, question });
    delete asked[question];
  };
  for (const [question, read] of Object.entries(QUESTIONS)) {
    try {
      const entries = read();
      if (entries.length) asked[question] = entries;
    } catch (error) {
      refuse(question, error);
    }
  }
  while (Object.keys(asked).length) {
    const request = withOptions(plain.request, asOptions(asked));
    try {
      return { request, reply: await postForJson("v1/fit", request, signal), asked, problems };
    } catch (error) {
      const [names, { option, detail } = {}] = [Object.keys(asked), error.document];
      const blamed = names.find((name) => name === option || detail?.includes(name));
      refuse(blamed ?? names[0], error);
    }
  }
  return { ...plain, asked, problems };
}
