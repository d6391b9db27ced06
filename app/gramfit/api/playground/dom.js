export const byId = (id) => document.getElementById(id);

// Children that are strings become text nodes, so no name from the data is ever markup.
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
