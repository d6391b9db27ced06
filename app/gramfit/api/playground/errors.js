// Shows a problem document beside the field that caused it.

import { byId, element } from "./dom.js";
import { fieldAt } from "./new-rows.js";
import { remediesFor } from "./remedies.js";
import { aboutInput, inPageTerms } from "./wording.js";

export function clearErrors() {
  for (const note of byId("request").querySelectorAll(".error")) note.remove();
  for (const field of document.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  }
}

function marked(text, position) {
  const characters = [...text];
  const [before, after] = [characters.slice(0, position), characters.slice(position + 1)];
  const mark = element("mark", {}, characters[position] ?? " ");
  return element("code", {}, before.join(""), mark, after.join(""));
}

function excerpt({ line, position, row = 0 }, field) {
  if (line) {
    const text = byId("data").value.split("\n")[line - 1];
    return text ? [element("code", {}, `${line}: ${text.slice(0, 200)}`)] : [];
  }
  if (position === undefined || field.id === "data" || !field.value) return [];
  const entries = field.value.split("\n").map((entry) => entry.trim()).filter(Boolean);
  return [marked(entries[row] ?? entries[0], position)];
}

// The field at fault, or the data if the option has none on show.
function fieldFor({ line, option, question }) {
  const named = option === "new_weights" ? option : (question ?? option);
  const field = !line && named && byId("request").querySelector(`#${CSS.escape(named)}`);
  if (field && !field.closest("[hidden], :disabled")) return field;
  return byId(["family", "loss"].includes(option) && !line ? "model" : "data");
}

function show(field, invalid, ...content) {
  const id = `error-${field.id}`;
  const note = element("p", { className: "error", id, role: "alert" }, ...content);
  invalid.setAttribute("aria-invalid", "true");
  invalid.setAttribute("aria-describedby", id);
  const details = field.closest("details");
  if (details) details.open = true;
  (field.closest(".control") ?? (field.id === "data" ? byId("chooser") : field)).after(note);
}

function askForKey() {
  const field = byId("key");
  const text = field.value.trim()
    ? "The service does not accept this key. Check it, or ask its owner for another."
    : "This service needs an API key. Enter it here.";
  byId("access").hidden = false;
  show(field, field, text);
  field.focus();
}

export function showError(problem) {
  if (problem.code === "unauthorized") return askForKey();
  const field = fieldFor(problem);
  const message = problem.question ? aboutInput(problem.detail) : problem.detail;
  const input = field.id === "predict_at" ? fieldAt(problem.row, problem.column) : null;
  const content = [...excerpt(problem, field), inPageTerms(message), ...remediesFor(message)];
  show(field, input ?? field, ...content);
}
