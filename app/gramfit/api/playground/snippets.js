// The page's request as code to copy. A key is never written out.

import { address } from "./api.js";
import { byId, download } from "./dom.js";

const LONGEST_INLINE = 20000;
const SAVED_AS = "data.csv";
const ESCAPES = { "\\": "\\\\", "\t": "\\t", "\n": "\\n" };
const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const literal = JSON.stringify;

const mustBeSaved = ({ file, text }) => !file && text.length > LONGEST_INLINE;
// The name of the file to read, or null if the data is short enough to go in the code.
const fileName = (request) => request.file?.name ?? (mustBeSaved(request) ? SAVED_AS : null);

// A shell takes a pasted tab for the key that completes a word, so printf writes them.
function printed(text) {
  const escape = (character) =>
    ESCAPES[character] ?? `\\0${character.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const pieces = text.match(/[^]{1,64}(?:\n|$)|[^]{1,64}/gu);
  return ["printf %b", ...pieces.map((piece) => shell(piece.replace(/[\\\0-\x1f]/g, escape)))];
}

function asCurl(request) {
  const name = fileName(request);
  const curl = `curl ${shell(address("v1/fit"))}`;
  const lines = name ? [curl] : [...printed(request.text), `| ${curl}`];
  if (request.key) lines.push('-H "Authorization: Bearer $GRAMFIT_API_KEY"');
  for (const pair of request.options) lines.push(`--form-string ${shell(pair.join("="))}`);
  lines.push(name ? `-F ${shell(`file=@${literal(name)}`)}` : "-F file=@-");
  return lines.join(" \\\n  ");
}

function asPython(request) {
  const name = fileName(request);
  const entries = [...Map.groupBy(request.options, ([option]) => option)].map(([option, pairs]) => {
    const values = pairs.map(([, value]) => value);
    return `        ${literal(option)}: ${literal(values.length > 1 ? values : values[0])},`;
  });
  const header = '    headers={"Authorization": "Bearer " + os.environ["GRAMFIT_API_KEY"]},';
  return [
    request.key ? "import os\n\nimport httpx\n" : "import httpx\n",
    `table = ${name ? `open(${literal(name)}, "rb")` : `${literal(request.text)}.encode()`}`,
    "reply = httpx.post(",
    `    ${literal(address("v1/fit"))},`,
    ...(request.key ? [header] : []),
    '    files={"file": table},',
    "    data={",
    ...entries,
    "    },",
    ")",
    "print(reply.json())",
  ].join("\n");
}

export function showSnippets(request) {
  byId("curl").textContent = asCurl(request);
  byId("python").textContent = asPython(request);
  byId("unsaved").hidden = !mustBeSaved(request);
  byId("save-data").onclick = () => download(SAVED_AS, request.text);
}

export async function copySnippet({ target: button }) {
  const code = byId(button.dataset.copy);
  getSelection().selectAllChildren(code);
  // The clipboard is closed to a page that is served over plain HTTP from another machine.
  const writing = navigator.clipboard?.writeText(code.textContent);
  button.textContent = await (writing?.then(() => "Copied", () => "Selected") ?? "Selected");
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
