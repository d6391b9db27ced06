export const byId = (id) => document.getElementById(id);

// Children that are strings become text nodes, so no name from the data is ever markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

// A change that the page makes for the user is handled as one that the user made.
export const announceInput = (field) => field.dispatchEvent(new Event("input", { bubbles: true }));

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  // A browser may ask where to save before it reads the address.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
