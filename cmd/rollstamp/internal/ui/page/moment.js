// What was running at the moment that was picked. The server works it out with the code of `rollstamp at`, and this only lays it out.
import { changed, go, rolloutLink } from "./address.js";
import { get } from "./api.js";
import { el, patch } from "./dom.js";
import { paced } from "./live.js";
import { badge, code, linked, warning } from "./parts.js";
import { actorName, place } from "./words.js";

const columns = {
  Namespace: place,
  Workload: (row) => row.workload,
  Image: (row) => code(row.image),
  Digest: (row) => code(row.digest),
  Actor: (row) => actorName(row.actor),
  Outcome: (row) => (row.inherited ? row.outcome : el("a", { href: rolloutLink(row.rollout) }, badge(row.level, row.outcome.replaceAll(",", ", ")))),
  Note: (row) => linked(row.note),
};

function table(rows) {
  const shown = Object.entries(columns).filter(([name]) => name !== "Note" || rows.some((row) => row.note));
  return el("table", {}, el("thead", {}, el("tr", {}, shown.map(([name]) => el("th", {}, name)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, shown.map(([name, cell]) => el("td", { class: name.toLowerCase() }, cell(row)))))));
}

// showMoment returns the panel's state: time is the moment once the server has read it, and moved is called then.
export function showMoment(root, input, at, filters, signal) {
  const panel = { refresh() {} };
  root.hidden = !at;
  if (!at) input.value = "";
  if (!at) return panel;
  const scope = Object.entries(filters).filter(([, value]) => value).map(([name, value]) => `${name} ${value}`).join(", ");
  const show = (label, ...content) => signal.aborted || patch(root,
    el("h2", {}, el("span", {}, `Running at ${label} `, scope && el("small", {}, `only ${scope}`)), el("button", { class: "push", onclick: () => go({ at: "" }) }, "Close")), content);
  const load = async () => {
    try {
      const { time, label, notes = [], rows, total } = await get("running", { ...filters, at, zone: Intl.DateTimeFormat().resolvedOptions().timeZone }, signal);
      if (!panel.time) {
        // An age such as 90m would mean another moment to whoever opens the address later.
        history.replaceState(null, "", changed({ at: (at = time) }));
        input.value = label;
        panel.time = Date.parse(time);
        panel.moved?.();
      }
      show(label, notes.map(warning), total > rows.length && warning(`Only the first ${rows.length} of ${total} images are listed. Filter for the rest.`),
        rows.length ? table(rows) : el("p", {}, "Nothing is recorded as running then."));
    } catch (error) {
      if (!signal.aborted && !panel.time) input.value = at;
      show(input.value, warning(error.message));
    }
    root.ariaBusy = false;
  };
  root.ariaBusy = true;
  if (!root.firstChild) show("…");
  return Object.assign(panel, { first: load(), refresh: paced(load, signal) });
}
