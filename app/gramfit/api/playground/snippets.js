// The page's request as code to copy. A key is never written out.

import { address } from "./api.js";

const LONGEST_INLINE = 20000;
const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const literal = JSON.stringify;

// The name of the file to read, or null if the data is short enough to go in the code.
const fileName = ({ file, text }) => file?.name ?? (text.length > LONGEST_INLINE ? "data.csv" : null);

export function asCurl(request) {
  const name = fileName(request);
  const lines = [`curl ${shell(address("v1/fit"))}`];
  if (request.key) lines.push('-H "Authorization: Bearer $GRAMFIT_API_KEY"');
  for (const pair of request.options) lines.push(`--form-string ${shell(pair.join("="))}`);
  if (name) return [...lines, `-F ${shell(`file=@${literal(name)}`)}`].join(" \\\n  ");
  let end = "END";
  while (request.text.includes(end)) end += "_";
  return [...lines, `-F file=@- <<'${end}'\n${request.text.trimEnd()}\n${end}`].join(" \\\n  ");
}

export function asPython(request) {
  const name = fileName(request);
  const options = new Map();
  for (const [option, value] of request.options) options.set(option, [...(options.get(option) ?? []), value]);
  const entries = [...options].map(
    ([option, values]) => `        ${literal(option)}: ${literal(values.length > 1 ? values : values[0])},`,
  );
  return [
    request.key ? "import os\n\nimport httpx\n" : "import httpx\n",
    `table = ${name ? `open(${literal(name)}, "rb")` : `${literal(request.text)}.encode()`}`,
    "reply = httpx.post(",
    `    ${literal(address("v1/fit"))},`,
    ...(request.key ? ['    headers={"Authorization": "Bearer " + os.environ["GRAMFIT_API_KEY"]},'] : []),
    '    files={"file": table},',
    "    data={",
    ...entries,
    "    },",
    ")",
    "print(reply.json())",
  ].join("\n");
}
