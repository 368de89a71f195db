// The changes, newest first, as `rollstamp changes` lists them.
import { changed, rolloutLink } from "./address.js";
import { session } from "./api.js";
import { el } from "./dom.js";
import { code, isPlainScale, levels, linked, mark, outcome, pill, warning } from "./parts.js";
import { now } from "./status.js";
import { actorName, age, count, date, day, moment, place, shortImage, tagOf, timeOfDay } from "./words.js";

export const feedStep = 50;
const maxChanges = 2000;

// These are what somebody did. Every other type is a level, and says what came of a rollout.
const actions = { Rollout: "↑", Scaled: "⇅", Paused: "II", Resumed: "▸", Edited: "✎", Deleted: "−", Gap: "?" };

function details({ message, retag }) {
  if (!retag) return linked(message);
  return el("span", { title: message }, code(shortImage(retag.from)), " → ", code(tagOf(retag.to)), retag.others > 0 && `, and ${count(retag.others, "other change")}`);
}

function row(change) {
  const { time, type, rollout: r } = change, done = Object.hasOwn(actions, type) || !levels.includes(type);
  // A scale to zero and a deletion take every pod away.
  const drastic = type === "Deleted" || (type === "Scaled" && change.replicas === 0);
  return el("li", { class: "change", "data-key": `${r.id} ${type} ${time}` },
    el("time", { datetime: time, title: `${moment(time)}${session.live ? `, ${age(now() - Date.parse(time))} ago` : ""}` }, timeOfDay(time)),
    done ? el("i", { class: drastic ? "mark drastic" : "mark action", "aria-hidden": true }, actions[type]) : mark(type),
    el("div", { class: "title" }, el("a", { class: "cover", href: rolloutLink(r.id) }, r.workload), el("small", {}, place(r))),
    el("div", { class: "what" }, el("b", { class: done ? "" : type }, type), " ", details(change), change.count > 1 && el("small", {}, ` (the latest of ${change.count})`),
      change.starts && !isPlainScale(r) && [" ", pill(r.level, outcome(r))]),
    el("div", { class: "who" }, type === "Gap" ? "" : done ? actorName(change.actor) : change.actor && el("small", {}, `rollout by ${actorName(change.actor)}`)));
}

function heading(text) {
  const near = session.live && { [date(now())]: "Today", [date(now() - day)]: "Yesterday" }[text];
  return el("li", { class: "day", "data-key": text }, near && el("b", {}, `${near} `), text);
}

export function feed({ items, more, notes = [] }, limit) {
  const days = [...Map.groupBy(items, ({ time }) => date(time))];
  return [
    el("h2", {}, "Changes", items.length > 0 && el("small", { class: "push" }, `Times in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`)),
    items.length ? el("ul", { class: "list card" }, days.map(([text, changes]) => [heading(text), changes.map(row)])) : el("p", { class: "empty card" }, "No change is recorded here."),
    notes.map(warning),
    more && (limit < maxChanges ? el("a", { class: "button more", href: changed({ limit: Math.min(2 * limit, maxChanges) }) }, "Show older changes") : warning("Filter to see older changes.")),
  ];
}
