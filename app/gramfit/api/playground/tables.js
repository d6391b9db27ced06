// Shows a reply's tables, each with a CSV of its numbers in full.

import { button, byId, download, element } from "./dom.js";
import { sectionsOf } from "./sections.js";

// A spreadsheet would run text that begins like a formula. An apostrophe keeps it text.
function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function asCsv({ rows, columns }) {
  const fields = columns.flatMap(({ fields }) => fields);
  const body = rows.map((row) => fields.map(([, read]) => read(row)));
  const lines = [fields.map(([name]) => name), ...body].map((cells) => cells.map(csvCell).join());
  // Excel reads UTF-8 only after a byte-order mark.
  return `\uFEFF${lines.join("\r\n")}\r\n`;
}

function asTable(id, { rows, columns }) {
  const headings = columns.map(({ heading }) => element("th", { scope: "col" }, heading));
  const cell = (text, i) => element(i ? "td" : "th", i ? {} : { scope: "row" }, text);
  const line = (row) => element("tr", {}, ...columns.map(({ text }) => text(row)).map(cell));
  const head = element("thead", {}, element("tr", {}, ...headings));
  return element("table", { id }, head, element("tbody", {}, ...rows.map(line)));
}

function card(section) {
  const { id, title, note } = section;
  const save = button("Download CSV", () => download(`${id}.csv`, asCsv(section)), {
    ariaLabel: `Download CSV: ${title}`,
  });
  const region = { className: "scroll", tabIndex: 0, role: "region", ariaLabel: title };
  return element(
    "section",
    {},
    element("div", { className: "titled" }, element("h2", {}, title), save),
    note ? element("p", { className: "note" }, note) : "",
    element("div", region, asTable(id, section)),
  );
}

export function showTables(reply, asked) {
  byId("tables").replaceChildren(...sectionsOf(reply, asked).map(card));
}
