// The first view: its filters, its period and what it fetches. lanes.js draws it.
import { follow, get, retry, session } from "./api.js";
import { badge, el, fill, marks, moment, notice } from "./dom.js";
import { Lanes } from "./lanes.js";
import { showMoment } from "./moment.js";

const second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour;
const spans = { "15m": 15 * minute, "1h": hour, "6h": 6 * hour, "1d": day, "7d": 7 * day, "30d": 30 * day };
const filterNames = ["namespace", "actor", "image", "state", "commit"];
const iso = (time) => new Date(time).toISOString();

// frame outlives a change of the address, so that the focus and the scroll position do.
let frame, view, period;

function go(changes) {
  const next = Object.entries({ ...view, ...changes }).filter(([name, value]) => value || (name === "namespace" && value === "" && session.namespace));
  location.hash = `#/?${new URLSearchParams(next)}`;
}

function show(from, to) {
  const half = Math.min(Math.max(to - from, 5 * second), 3650 * day) / 2, middle = (from + to) / 2;
  period = { from: middle - half, to: middle + half };
  go({ last: undefined, from: iso(period.from), to: iso(period.to) });
}

function move(shift, scale, about = (period.from + period.to) / 2) {
  const by = shift * (period.to - period.from);
  show(about + (period.from - about) * scale + by, about + (period.to - about) * scale + by);
}

const moves = { ArrowLeft: [-0.3, 1, "‹", "Earlier"], "-": [0, 2, "−", "Zoom out"], "+": [0, 0.5, "+", "Zoom in"], ArrowRight: [0.3, 1, "›", "Later"] };

function build() {
  const changed = (event) => go({ [event.target.name]: event.target.value.trim() });
  const field = (name, label, placeholder) => el("label", {}, label, el("input", { name, placeholder, list: `${name}s`, autocomplete: "off", onchange: changed }), el("datalist", { id: `${name}s` }));
  const f = {
    lanes: new Lanes({ pick: (time) => go({ at: iso(time) }), show, move }),
    notes: el("div", { class: "notes" }),
    moment: el("section", { class: "moment", "aria-label": "What was running" }),
    status: el("div"),
    controls: el("form", { class: "controls", onsubmit: (event) => event.preventDefault() },
      field("namespace", "Namespace", "All"), field("actor", "Actor", "Anyone"), field("image", "Image", "Any"),
      el("label", {}, "State", el("select", { name: "state", onchange: changed }, el("option", { value: "" }, "Any"), Object.keys(marks).map((state) => el("option", {}, state)))),
      el("label", {}, "Running at", el("input", { name: "at", type: "datetime-local", step: 1, onchange: ({ target }) => go({ at: target.value && iso(target.value) }) })),
      el("div", { class: "group push", role: "group", "aria-label": "Period" },
        Object.keys(spans).map((last) => el("button", { type: "button", "data-last": last, onclick: () => go({ last, from: undefined, to: undefined }) }, last))),
      el("div", { class: "group", role: "group", "aria-label": "Move and zoom" },
        Object.values(moves).map(([shift, scale, sign, label]) => el("button", { type: "button", "aria-label": label, title: label, onclick: () => move(shift, scale) }, sign)))),
  };
  f.root = el("div", { class: "timeline" }, f.controls, f.notes, el("div", { class: "stage" }, f.lanes.root, f.status), f.moment,
    el("footer", {}, Object.keys(marks).map(badge), el("span", { class: "badge" }, el("i", { class: "mark gap" }), "Not recorded"),
      el("span", { class: "push" }, "Drag to zoom. Click a moment to see what ran. Keys: ← → + −")));
  addEventListener("keydown", (event) => {
    const step = moves[event.key === "=" ? "+" : event.key];
    if (step && period && f.root.isConnected && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey && !event.altKey) move(step[0], step[1]);
  });
  return f;
}

function showControls(filters) {
  const inputs = frame.controls.elements;
  for (const name of ["namespace", "actor", "image", "state"]) inputs[name].value = filters[name] ?? "";
  const at = new Date(view.at);
  if (document.activeElement !== inputs.at) inputs.at.value = isNaN(at) ? "" : iso(at - at.getTimezoneOffset() * minute).slice(0, 19);
  for (const button of frame.controls.querySelectorAll("[data-last]")) button.setAttribute("aria-pressed", button.dataset.last === view.last);
}

function suggest(items) {
  const values = { namespaces: (r) => r.namespace, actors: (r) => r.actor, images: (r) => r.images?.[0] };
  for (const [id, of] of Object.entries(values)) {
    fill(document.getElementById(id), [...new Set(items.map(of))].filter(Boolean).slice(0, 100).sort().map((value) => el("option", { value })));
  }
}

// choosePeriod fits the newest rollouts, unless the address names a period. One that ends now moves on with the time.
async function choosePeriod(filters, signal) {
  const from = Date.parse(view.from), to = Date.parse(view.to);
  if (from < to) return { from, to };
  const { items, partial } = Object.hasOwn(spans, view.last) && session.live ? { items: [] } : await get("rollouts", { ...filters, limit: 60 }, signal);
  const starts = items.map((r) => Date.parse(r.started)), ends = items.map((r) => Date.parse(r.finished ?? r.started));
  const rolling = session.live && !(filters.commit && items.length);
  const end = rolling || !items.length ? Date.now() : Math.max(...ends);
  const span = Object.hasOwn(spans, view.last) ? spans[view.last] : Math.max((end - Math.min(...starts, end)) * 1.05, rolling ? minute : 10 * second);
  return { from: end - span, to: end + span * 0.04, rolling, gaveUp: partial && !items.length };
}

async function load(filters, signal) {
  frame.root.setAttribute("aria-busy", true);
  try {
    period = await choosePeriod(filters, signal);
    const asked = { ...period };
    // A rollout that began a little earlier may still reach into view.
    const since = iso(asked.from - hour), until = asked.rolling ? undefined : iso(asked.to);
    const listing = await get("rollouts", { ...filters, since, until }, signal);
    const rollouts = new Map(listing.items.map((r) => [r.id, r]));
    const draw = () => {
      if (signal.aborted) return;
      const ahead = asked.rolling ? Math.max(0, Date.now() + (asked.to - asked.from) * 0.04 - asked.to) : 0;
      period = { from: asked.from + (view.last ? ahead : 0), to: asked.to + ahead };
      const shown = frame.lanes.show([...rollouts.values()], period, listing.coverage, Date.parse(view.at));
      const filtered = filterNames.some((name) => view[name]);
      const why = asked.gaveUp ? "The search stopped before it reached the oldest rollouts. Pick a namespace or a period."
        : filtered ? "None in this period matches the filters." : "None started in this period.";
      if (shown) fill(frame.status);
      else if (!frame.status.firstChild) fill(frame.status, notice("No rollouts here", why, (filtered || view.from || view.last) && el("a", { class: "button", href: "#/" }, "Show the latest")));
    };
    fill(frame.status);
    fill(frame.notes,
      view.commit && el("p", {}, "Rollouts of commit ", el("code", {}, view.commit), " ", el("button", { onclick: () => go({ commit: undefined }) }, "Clear")),
      listing.partial && el("p", { class: "warning" }, `Only the newest ${rollouts.size} are shown${rollouts.size ? `, back to ${moment(listing.items.at(-1).started)}` : ""}. Zoom in or filter for the rest.`));
    suggest(listing.items);
    draw();

    const following = new AbortController(), both = AbortSignal.any([signal, following.signal]);
    let changed = false;
    const ticker = setInterval(() => {
      // Drawing would take a bar from under the pointer.
      if (!(changed || asked.rolling) || frame.root.querySelector(".bar:hover")) return;
      changed = false;
      draw();
    }, second);
    both.addEventListener("abort", () => clearInterval(ticker));
    follow({ ...filters, since, until, version: listing.version }, both, (r) => {
      if (filters.state && r.state !== filters.state) rollouts.delete(r.id);
      else rollouts.set(r.id, r);
      changed = true;
    }, () => {
      following.abort();
      load(filters, signal);
    });
  } catch (error) {
    if (signal.aborted) return;
    frame.lanes.show([], period ?? { from: Date.now() - hour, to: Date.now() });
    fill(frame.status, notice("The rollouts cannot be read", error.message, el("a", { class: "button", href: "#/" }, "Start over")));
    retry(signal, () => load(filters, signal));
  }
  if (!signal.aborted) frame.root.setAttribute("aria-busy", false);
}

export function showTimeline(main, parameters, signal) {
  view = parameters;
  frame ??= build();
  if (!frame.root.isConnected) fill(main, frame.root);
  document.title = "Rollstamp";
  const filters = { ...Object.fromEntries(filterNames.map((name) => [name, view[name]])), namespace: view.namespace ?? session.namespace };
  showControls(filters);
  showMoment(frame.moment, Date.parse(view.at), filters, () => go({ at: undefined }), signal);
  load(filters, signal);
}
