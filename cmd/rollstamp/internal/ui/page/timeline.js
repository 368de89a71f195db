// The timeline: its controls, and what it fetches. lanes.js draws it.
import { changed, filterNames, filtersOf, go, link } from "./address.js";
import { get, session } from "./api.js";
import { el, fill, patch } from "./dom.js";
import { Filters, labelled, setFilter } from "./filters.js";
import { Lanes } from "./lanes.js";
import { eachSecond, follow, paced, retry } from "./live.js";
import { showMoment } from "./moment.js";
import { badge, levels, markOf, notice, warning } from "./parts.js";
import { between, choosePeriod, latest, moved, presets } from "./period.js";
import { noteView, now } from "./status.js";
import { hour, iso, moment } from "./words.js";

const states = ["Progressing", "Held", "Succeeded", "Failed", "Superseded", "Deleted", "Unknown"];
const moves = { ArrowLeft: [-0.3, 1, "‹", "Earlier"], "-": [0, 2, "−", "Zoom out"], "+": [0, 0.5, "+", "Zoom in"], ArrowRight: [0.3, 1, "›", "Later"] };

// frame outlives a change of the address, so that the focus and the scroll position do.
let frame, period;

function show(parameters) {
  // The next key can come before the view has loaded, and has to start from here.
  choosePeriod(parameters).then((chosen) => (period = chosen));
  go(parameters);
}

const move = (shift, scale, about) => period && show(moved(period, shift, scale, about));

function build() {
  const f = {
    lanes: new Lanes({ pick: (time) => go({ at: iso(time) }), select: (from, to) => show(between(from, to)), move, linkTo: (from, to) => changed(between(from, to)) }),
    at: el("input", { name: "at", placeholder: "90m, or a date", autocomplete: "off", spellcheck: "false", onchange: setFilter }),
    preset: el("select", { name: "last", "aria-label": "Period", onchange: ({ target }) => go(latest(target.value)) }, el("option", { value: "", hidden: true }, "Period"), presets.map((last) => el("option", {}, last))),
    toNow: el("button", { type: "button", hidden: true, onclick: () => move(1e9, 1) }, "Now"),
    notes: el("div", { class: "notes" }),
    moment: el("section", { class: "moment card", "aria-label": "What was running" }),
    status: el("div"),
  };
  f.filters = new Filters([
    labelled("State", el("select", { name: "state", onchange: setFilter }, el("option", { value: "" }, "Any"), states.map((state) => el("option", {}, state)))),
    labelled("Running at", f.at),
  ], el("div", { class: "period push" }, f.toNow, f.preset,
    el("div", { class: "group presets", role: "group", "aria-label": "Period" }, presets.map((last) => el("button", { type: "button", "data-last": last, onclick: () => go(latest(last)) }, last))),
    el("div", { class: "group", role: "group", "aria-label": "Move and zoom" },
      Object.values(moves).map(([shift, scale, sign, label]) => el("button", { type: "button", "aria-label": label, title: label, onclick: () => move(shift, scale) }, sign)))));
  f.legend = el("footer");
  f.root = el("div", { class: "timeline" }, f.filters.root, f.notes, el("div", { class: "stage" }, f.lanes.root, f.status), f.moment, f.legend);
  addEventListener("keydown", (event) => {
    const step = moves[event.key === "=" ? "+" : event.key];
    if (step && f.root.isConnected && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey && !event.altKey) move(step[0], step[1]);
  });
  return f;
}

function emptyNotice(parameters, gaveUp) {
  const filtered = [...filterNames, "state"].some((name) => parameters[name]);
  const why = gaveUp ? "The search stopped before it reached the oldest rollouts. Pick a namespace or a period."
    : filtered ? "None in this period matches the filters." : "None is recorded in this period.";
  const action = parameters.from || parameters.last ? el("a", { class: "button", href: changed(latest()) }, "Show the latest") : filtered && el("a", { class: "button", href: link("timeline") }, "Clear the filters");
  return notice("No rollouts here", why, action);
}

function legend(shown) {
  return [levels.map((level) => shown.has(level) && badge(level)), shown.has("Scale") && el("span", { class: "badge" }, markOf({ cause: "Scale", level: "Succeeded" }), "Scaled"),
    el("span", { class: "badge unrecorded" }, el("i", { class: "mark gap" }), "Not recorded"),
    el("span", { class: "push" }, "Drag to zoom. Click a moment to see what ran.")];
}

// loadRest fetches what a list of the newest rollouts by their start leaves out: those that began long before, and the failures beyond its limit.
async function loadRest(filters, { from, to }, oldest, signal) {
  const failures = oldest && !filters.state && get("rollouts", { ...filters, state: "Failed", since: iso(from - hour), until: oldest }, signal);
  const [lasting, failed] = await Promise.all([get("lasting", { ...filters, from: iso(from), to: iso(to) }, signal), failures]);
  return { items: [...lasting, ...(failed?.items ?? [])], allFailures: failed && !failed.partial };
}

async function load(parameters, filters, panel, signal) {
  frame.root.ariaBusy = true;
  const attempt = new AbortController(), both = AbortSignal.any([signal, attempt.signal]);
  const again = () => {
    attempt.abort();
    load(parameters, filters, panel, signal);
  };
  try {
    const asked = (period = await choosePeriod(parameters, filters, signal)), bounds = asked.bounds(), until = asked.follows ? undefined : iso(bounds.to);
    // Most rollouts that reach into view began shortly before it.
    const listing = await get("rollouts", { ...filters, since: iso(bounds.from - hour), until }, signal);
    const rollouts = new Map(listing.items.map((r) => [r.id, r])), oldest = listing.partial && (listing.items.at(-1)?.started ?? iso(bounds.to));
    let rest = {};
    const draw = () => {
      if (both.aborted) return;
      const { from, to } = asked.bounds(), past = session.live && to < now();
      const unread = oldest && { until: Date.parse(oldest), label: rest.allFailures ? "Only failures are shown" : "Not shown" };
      const shown = frame.lanes.show([...rollouts.values()], { from, to }, { coverage: listing.coverage, unread, picked: panel.time });
      noteView({ past });
      frame.toNow.hidden = !past;
      patch(frame.legend, legend(shown));
      patch(frame.status, !shown.size && emptyNotice(parameters, asked.gaveUp || listing.partial));
      patch(frame.notes, warning(rest.error),
        oldest && warning(`Only the newest ${listing.items.length} are shown, back to ${moment(oldest)}${rest.allFailures ? ", and the failures before that" : ""}. Zoom in or filter for the rest.`));
    };
    frame.filters.suggest(listing.items);
    panel.moved = draw;
    draw();
    eachSecond(draw, both);
    const redraw = paced(draw, both);
    follow({ ...filters, until, version: listing.version }, both, { again, opened: panel.refresh, each: (r) => {
      if (filters.state && r.state !== filters.state) rollouts.delete(r.id);
      else rollouts.set(r.id, r);
      redraw();
      panel.refresh();
    } });
    loadRest(filters, bounds, oldest, both).catch((error) => ({ error: `Rollouts that began long before this period may be missing: ${error.message}` })).then((loaded) => {
      rest = loaded;
      // The stream may have brought a later version.
      rest.items?.forEach((r) => rollouts.has(r.id) || rollouts.set(r.id, r));
      draw();
    });
  } catch (error) {
    if (signal.aborted) return;
    frame.lanes.show([], period?.bounds() ?? { from: now() - hour, to: now() }, {});
    fill(frame.notes);
    fill(frame.legend);
    fill(frame.status, notice("The rollouts cannot be read", error.message, el("a", { class: "button", href: link("timeline") }, "Start over")));
    retry(signal, again);
  }
  if (!signal.aborted) frame.root.ariaBusy = false;
}

export function showTimeline(main, parameters, signal) {
  frame ??= build();
  if (!frame.root.isConnected) fill(main, frame.root);
  document.title = "Timeline · Rollstamp";
  frame.filters.show(parameters);
  frame.preset.value = presets.includes(parameters.last) ? parameters.last : "";
  frame.root.querySelectorAll("[data-last]").forEach((button) => (button.ariaPressed = button.dataset.last === parameters.last));
  const filters = filtersOf(parameters), panel = showMoment(frame.moment, frame.at, parameters.at, filters, signal);
  return Promise.all([panel.first, load(parameters, { ...filters, state: parameters.state }, panel, signal)]);
}
