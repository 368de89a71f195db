// One lane for each workload. Only the lanes in view are in the document.
import { link } from "./address.js";
import { bands, ticks } from "./axis.js";
import { bars } from "./bars.js";
import { el, patch } from "./dom.js";
import { textWidth, wrap } from "./measure.js";
import { isPlainScale } from "./parts.js";
import { listen } from "./pointer.js";
import { knownUntil, now } from "./status.js";
import { place } from "./words.js";

// These agree with timeline.css.
const nameFont = "600 13px", placeFont = "12px", lineHeight = 16, namePadding = 28, trackHeight = 34, narrow = matchMedia("(max-width: 720px)");
const spare = 160, byName = new Intl.Collator("en", { numeric: true }).compare;
const px = (n) => `${n}px`;
const subtitle = (r) => `${place(r)} · ${r.kind}`;

export class Lanes {
  #lanes = [];
  #corner = el("div", { class: "corner" });
  #axis = el("div", { class: "scale" });
  #backdrop = el("div", { class: "backdrop" });
  #selection = el("div", { class: "selection", hidden: true });
  #body = el("div", { class: "rows" });
  #period; #context; #width; #linkTo;

  constructor(actions) {
    this.root = el("div", { class: "lanes card", role: "region", "aria-label": "Timeline", tabindex: 0, onscroll: () => this.#period && this.#drawRows() },
      el("div", { class: "axis" }, this.#corner, this.#axis), el("div", { class: "sheet" }, this.#backdrop, el("div", { class: "overlay" }, this.#selection), this.#body));
    this.#linkTo = actions.linkTo;
    new ResizeObserver(() => requestAnimationFrame(() => this.#period && this.root.isConnected && this.#draw())).observe(this.root);
    listen(this.root, { track: this.#axis, selection: this.#selection, period: () => this.#period }, actions);
  }

  #x = (time) => ((time - this.#period.from) / (this.#period.to - this.#period.from)) * this.#width;

  // show returns the levels of the rollouts that are in the period, and Scale for a plain scale.
  show(rollouts, period, context) {
    const spans = rollouts.map((r) => ({ r, from: Date.parse(r.started), to: Math.max(Date.parse(r.started), r.finished ? Date.parse(r.finished) : knownUntil(r.cluster)) }))
      .filter(({ from, to }) => to >= period.from && from <= period.to).sort((a, b) => a.from - b.from);
    this.#lanes = [...Map.groupBy(spans, ({ r }) => `${place(r)} ${r.name} ${r.workload}`)].map(([key, spans]) => ({ key, spans, r: spans[0].r })).sort((a, b) => byName(a.key, b.key));
    this.#period = period;
    this.#context = context;
    this.#draw();
    return new Set(spans.map(({ r }) => (isPlainScale(r) ? "Scale" : r.level)));
  }

  // A name that is too long takes more lines. On a phone the names are above the bars, which then have the whole width.
  #placeLanes() {
    const longest = Math.max(0, ...this.#lanes.map(({ r }) => Math.max(textWidth(r.name, nameFont), textWidth(subtitle(r), placeFont))));
    const names = narrow.matches ? 0 : Math.min(Math.max(longest + namePadding, 180), 280), room = (names || this.root.clientWidth) - namePadding;
    this.root.style.setProperty("--names", px(names));
    let top = 0;
    for (const lane of this.#lanes) {
      const name = wrap(lane.r.name, nameFont, room), where = wrap(subtitle(lane.r), placeFont, room);
      const oneLine = !names && textWidth(lane.r.name, nameFont) + textWidth(subtitle(lane.r), placeFont) + 8 <= room;
      Object.assign(lane, { name, where, oneLine, top, height: (oneLine ? 1 : name.length + where.length) * lineHeight + (names ? 12 : trackHeight + 6) });
      top += lane.height;
    }
    this.#body.style.height = px(top);
  }

  #draw() {
    this.#placeLanes();
    this.#width = this.#axis.clientWidth;
    const { from, to } = this.#period, { coverage, unread, picked } = this.#context;
    const marks = ticks(this.#period, this.#x, this.#width), unknown = bands(coverage, unread, this.#x, this.#width);
    const line = (kind, time) => time >= from && time <= to && el("div", { class: kind, "data-key": kind, style: { left: px(this.#x(time)) } });
    patch(this.#corner, new Date(from).toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric", timeZoneName: "short" }));
    this.#axis.classList.toggle("labelled", unknown.length > 0);
    patch(this.#axis, marks.map(({ left, label }) => label && el("div", { class: "tick", style: { left: px(left) } }, label)),
      unknown.map(({ labelAt, label, about }) => labelAt !== undefined && el("div", { class: "why", title: about, style: { left: px(labelAt) } }, label)));
    patch(this.#backdrop, marks.map(({ left }) => el("div", { class: "tick", style: { left: px(left) } })),
      unknown.map(({ left, right, about }) => el("div", { class: "gap", title: about, style: { left: px(left), width: px(Math.max(2, right - left)) } })), line("now", now()), line("picked", picked));
    this.#drawRows();
  }

  #drawRows() {
    const { scrollTop, clientHeight } = this.root;
    patch(this.#body, this.#lanes.filter(({ top, height }) => top + height > scrollTop - spare && top < scrollTop + clientHeight + spare).map(({ key, r, spans, name, where, oneLine, top, height }) =>
      el("div", { class: "lane", "data-key": key, style: { top: px(top), height: px(height) } },
        el("a", { class: oneLine ? "name inline" : "name", href: link("overview", { namespace: r.namespace, workload: r.workload }), title: `The changes of ${r.workload}` },
          el("b", {}, name.map((text) => el("span", {}, text))), el("small", {}, where.map((text) => el("span", {}, text)))),
        el("div", { class: "track" }, bars(spans, this.#x, this.#width, this.#linkTo)))));
  }
}
