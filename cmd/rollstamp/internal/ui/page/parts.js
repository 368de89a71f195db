// Small elements that several views have.
import { rolloutLink } from "./address.js";
import { session } from "./api.js";
import { el } from "./dom.js";
import { sentence } from "./words.js";

// A level is a rollout's state, or what became of its pods later. These are worst first.
export const levels = session.legend.map(({ level }) => level);

// known keeps a state from the cluster from naming any other class.
export const known = (level) => (levels.includes(level) ? level : "Unknown");
export const glyph = (level) => session.legend[levels.indexOf(known(level))].mark;
export const mark = (level) => el("i", { class: `mark ${known(level)}`, "aria-hidden": true }, glyph(level));
export const badge = (level, text = level) => el("span", { class: "badge" }, mark(level), text);
export const pill = (level, text = level) => el("span", { class: `pill ${known(level)}` }, text);

// outcome keeps the verdict in sight where the level says what happened after it.
export const outcome = ({ state, level }) => (state === level ? state : `${state}, then ${level.toLowerCase()}`);

// A scale that went well says nothing of the template, as with a scale to zero after a failure, so it is never green.
export const isPlainScale = ({ cause, level }) => cause === "Scale" && level === "Succeeded";
export const scaleGlyph = "⇅";
export const markOf = (r) => (isPlainScale(r) ? el("i", { class: "mark Scale", "aria-hidden": true }, scaleGlyph) : mark(r.level));

export const code = (text) => text && el("code", {}, text);
export const notice = (title, text, action) => el("div", { class: "notice", role: "status" }, el("h2", {}, title), el("p", {}, sentence(text)), action);
export const warning = (text) => text && el("p", { class: "warning" }, sentence(text));

// linked makes a link of each rollout ID in a text.
export const linked = (text = "") => text.split(/\b(0[0-9a-hjkmnp-tv-z]{25})\b/).map((part, i) => (i % 2 ? el("a", { class: "id", href: rolloutLink(part) }, part) : part));
