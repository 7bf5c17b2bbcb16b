// Building the page. Strings become text nodes, so learned text is never read as markup.

export const byId = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Leaves equal children alone, so that they keep the focus, a click that has begun, and a screen reader quiet.
export function show(parent, children) {
  const old = parent.childNodes;
  const isSame = old.length === children.length && children.every((child, at) => child.isEqualNode(old[at]));
  if (!isSame) parent.replaceChildren(...children);
}

export const alarm = (text) => element("span", { class: "alarm" }, text);
