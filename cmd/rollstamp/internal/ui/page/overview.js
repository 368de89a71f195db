// The first view: what needs attention now, and below that the changes.
import { filtersOf } from "./address.js";
import { get } from "./api.js";
import { attention } from "./attention.js";
import { el, fill, patch } from "./dom.js";
import { feed, feedStep } from "./feed.js";
import { Filters } from "./filters.js";
import { eachSecond, onChange, paced } from "./live.js";
import { warning } from "./parts.js";

let frame;

function build() {
  const f = { filters: new Filters(), attention: el("section", { class: "attention" }), feed: el("section", { class: "feed" }) };
  f.root = el("div", { class: "overview page" }, f.filters.root, f.attention, f.feed);
  return f;
}

// section keeps one part of the view up to date. If a request fails, the error takes the place of the answer, which may be wrong by then.
function section(root, title, ask, render, signal) {
  let content, loaded;
  const first = new Promise((resolve) => (loaded = resolve)), draw = () => content && !signal.aborted && patch(root, content());
  const refresh = paced(async () => {
    const { answer, error } = await ask().then((answer) => ({ answer }), (error) => ({ error }));
    content = () => (error ? [el("h2", {}, title), warning(error.message)] : render(answer));
    if (draw()) root.ariaBusy = false;
    loaded(answer);
    return !error;
  }, signal);
  root.ariaBusy = true;
  if (!root.firstChild) fill(root, el("h2", {}, title), el("p", { class: "empty card" }, "Loading"));
  refresh();
  eachSecond(draw, signal);
  return { refresh, first };
}

export async function showOverview(main, parameters, signal) {
  frame ??= build();
  if (!frame.root.isConnected) fill(main, frame.root);
  document.title = "Rollstamp";
  frame.filters.show(parameters);
  const filters = filtersOf(parameters), limit = Number(parameters.limit) || feedStep;
  const sections = [
    section(frame.attention, "Needs attention", () => get("attention", filters, signal), (answer) => attention(answer, parameters), signal),
    section(frame.feed, "Changes", () => get("feed", { ...filters, limit }, signal), (answer) => feed(answer, limit), signal),
  ];
  // A filter by actor also finds what that actor did to the rollouts of others, so the stream is not narrowed by it.
  onChange({ namespace: filters.namespace, workload: filters.workload }, signal, () => sections.forEach(({ refresh }) => refresh()));
  const [, changes] = await Promise.all(sections.map(({ first }) => first));
  frame.filters.suggest(changes?.items.map(({ rollout }) => rollout) ?? []);
}
