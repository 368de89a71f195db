// Elements are built only here, and text only ever goes in as text.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const marks = { Succeeded: "✓", Failed: "✕", Superseded: "»", Deleted: "−", Held: "‖", Progressing: "…", Unknown: "?" };

// known keeps a state from the cluster from naming any other class.
export const known = (state) => (Object.hasOwn(marks, state) ? state : "Unknown");
export const mark = (state) => el("i", { class: `mark ${known(state)}`, "aria-hidden": true }, marks[known(state)]);
export const badge = (state) => el("span", { class: "badge" }, mark(state), state);
export const notice = (title, text, action) => el("div", { class: "notice", role: "status" }, el("h2", {}, title), el("p", {}, text), action);

export const rolloutLink = (id) => `#/rollouts/${encodeURIComponent(id)}`;
export const workloadName = ({ kind, name }) => `${kind.toLowerCase()}/${name}`;
export const actorName = (name) => name?.replace(/^system:serviceaccount:/, "") || "an unknown actor";
export const shortDigest = (digest) => digest?.slice(0, 19);

const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
export const moment = (time) => full.format(new Date(time));

export function lasting(ms) {
  const s = Math.round(ms / 1000);
  if (ms < 10000) return `${(Math.max(ms, 0) / 1000).toFixed(1)}s`;
  if (s < 120) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  return s < 172800 ? `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m` : `${Math.floor(s / 86400)}d`;
}
export const place = ({ cluster, namespace }) => (cluster ? `${cluster} / ${namespace}` : namespace);
