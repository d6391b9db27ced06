// A request is { file, text, options, key }, and goes to the public API as a form.

export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    this.document = document;
  }
}

export const address = (path) => new URL(path, document.baseURI).href;

export const withOptions = (request, more) => ({
  ...request,
  options: [...request.options, ...more],
});

function unsent(file) {
  const cause = file ? ` If ${file.name} has changed or moved, choose it again.` : "";
  return new Problem({ detail: `The request could not be sent.${cause} Is the service running?` });
}

export async function post(path, { file, text, options, key }, signal) {
  // fetch would fail on such a header as it does on a service that is down.
  if (/[^ -~]/.test(key)) throw new Problem({ code: "unauthorized" });
  const body = new FormData();
  for (const [name, value] of options) body.append(name, value);
  body.append("file", file ?? new File([text], "data"));
  let response;
  try {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    response = await fetch(address(path), { method: "POST", body, headers, signal });
  } catch (error) {
    throw signal.aborted ? error : unsent(file);
  }
  if (response.ok) return response;
  const fallback = { detail: `The service answered with status ${response.status}.` };
  throw new Problem(await response.json().catch(() => fallback));
}

export async function postForJson(path, request, signal) {
  const reply = await (await post(path, request, signal)).json();
  signal.throwIfAborted();
  return reply;
}

// Each option of a fit, by name, as { help, fallback, choices }. The page also works with none.
export async function describeOptions() {
  try {
    const response = await fetch(address("openapi.json"), { signal: AbortSignal.timeout(10_000) });
    const { parameters } = (await response.json()).paths["/v1/fit"].post;
    return new Map(
      parameters.map(({ name, description = "", schema }) => {
        const fallback = description.match(/By default `"?(.*?)"?`\.$/)?.[1];
        return [name, { help: description.replaceAll("\n", " "), fallback, choices: schema.enum }];
      }),
    );
  } catch {
    return new Map();
  }
}
