// Elements are built only here, and text only ever goes in as text.

const handlers = ["onclick", "onchange", "onsubmit", "onscroll"];

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child instanceof Node ? child : new Text(child)));

export function fill(node, ...children) {
  node.replaceChildren(...nodes(children));
  return node;
}

// patch is like fill, but keeps the elements that are there, so that the hover, the focus and selected text outlast an update.
// Elements are paired by their data-key, or else by their order.
export function patch(parent, ...children) {
  const wanted = nodes(children), keyOf = (node) => node.dataset?.key, keys = new Set(wanted.map(keyOf));
  const keyed = new Map(), others = [];
  for (const old of [...parent.childNodes]) {
    if (!keyOf(old)) others.push(old);
    else if (keys.has(keyOf(old)) && !keyed.has(keyOf(old))) keyed.set(keyOf(old), old);
    else old.remove();
  }
  const kept = wanted.map((node) => {
    const old = keyOf(node) ? keyed.get(keyOf(node)) : others.shift();
    keyed.delete(keyOf(node));
    if (old?.nodeName === node.nodeName) return update(old, node);
    old?.remove();
    return node;
  });
  others.forEach((old) => old.remove());
  kept.forEach((node, i) => parent.childNodes[i] === node || parent.insertBefore(node, parent.childNodes[i] ?? null));
  return parent;
}

function update(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  old.getAttributeNames().forEach((name) => node.hasAttribute(name) || old.removeAttribute(name));
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy refuses a style attribute, and allows the same through its property.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  handlers.forEach((name) => (old[name] = node[name]));
  return patch(old, [...node.childNodes]);
}
