// Shows a problem document beside the field that caused it.

import { byId, element } from "./dom.js";

export function clearErrors() {
  for (const note of document.querySelectorAll(".error:not([id^=error-])")) note.remove();
  for (const id of ["error-data", "error-plot"]) byId(id).hidden = true;
  for (const field of document.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

function excerpt(text, position) {
  const characters = [...text];
  const marked = element("mark", {}, characters[position] ?? " ");
  return element("code", {}, characters.slice(0, position).join(""), marked, characters.slice(position + 1).join(""));
}

function showInData({ detail, line }) {
  const note = byId("error-data");
  const text = line && byId("data").value.split("\n")[line - 1];
  note.replaceChildren(...(text ? [element("code", {}, `${line}: ${text.slice(0, 200)}`)] : []), detail);
  note.hidden = false;
  byId("data").setAttribute("aria-invalid", "true");
  return note;
}

export function showError(problem) {
  const id = problem.code === "unauthorized" ? "key" : problem.option;
  const field = id && byId("request").querySelector(`#${CSS.escape(id)}`);
  const details = field?.closest("details");
  if (details) details.open = true;
  field?.setAttribute("aria-invalid", "true");
  if (!field || problem.line) return showInData(problem);
  const where = problem.position === undefined ? [] : [excerpt(field.value, problem.position)];
  const note = element("p", { className: "error", id: `problem-${id}`, role: "alert" }, ...where, problem.detail);
  field.setAttribute("aria-describedby", note.id);
  (field.closest(".pairs") ?? field).after(note);
  return note;
}
