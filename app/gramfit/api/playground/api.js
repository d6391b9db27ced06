// A request is { file, text, options, key }, and goes to the public API as a form.

export class Problem extends Error {
  constructor(document) {
    super(document.detail);
    this.document = document;
  }
}

export const address = (path) => new URL(path, document.baseURI).href;

export async function post(path, { file, text, options, key }, signal) {
  const body = new FormData();
  for (const [name, value] of options) body.append(name, value);
  body.append("file", file ?? new File([text], "data"));
  let response;
  try {
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    response = await fetch(address(path), { method: "POST", body, headers, signal });
  } catch (error) {
    if (signal.aborted) throw error;
    throw new Problem({ detail: "The request could not be sent. Is the service running, and the file still there?" });
  }
  if (response.ok) return response;
  const fallback = { detail: `The service answered with status ${response.status}.` };
  throw new Problem(await response.json().catch(() => fallback));
}
