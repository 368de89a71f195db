// One lane a workload, and one bar a rollout. Only the lanes in view are in the document.
import { session } from "./api.js";
import { actorName, el, fill, known, lasting, marks, moment, place, rolloutLink, workloadName } from "./dom.js";

const laneHeight = 40, minBar = 18, spareLanes = 4;
const steps = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 2592000, 7776000, 31536000].map((s) => s * 1000);
const px = (n) => `${n}px`;

function tickLabel(time, step) {
  const date = new Date(time), midnight = !date.getHours() && !date.getMinutes() && !date.getSeconds();
  if (step >= 86400000 || midnight) return date.toLocaleDateString(undefined, { month: "short", day: "numeric", year: step > 604800000 ? "numeric" : undefined });
  return date.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", second: step < 60000 ? "2-digit" : undefined, hourCycle: "h23" });
}

export class Lanes {
  #lanes = [];
  #rows = new Map();
  #corner = el("div", { class: "name" });
  #axis = el("div", { class: "track" });
  #backdrop = el("div", { class: "backdrop" });
  #selection = el("div", { class: "selection", hidden: true });
  #body = el("div", { class: "rows" });

  constructor(actions) {
    this.root = el("div", { class: "lanes", role: "region", "aria-label": "Timeline", tabindex: 0, onscroll: () => this.#drawRows() },
      el("div", { class: "axis" }, this.#corner, this.#axis), el("div", { class: "sheet" }, this.#backdrop, this.#body));
    new ResizeObserver(() => this.period && this.#draw()).observe(this.root);
    this.#listen(actions);
  }

  #x = (time) => ((time - this.period.from) / (this.period.to - this.period.from)) * this.width;
  #time = (event) => this.period.from + ((event.clientX - this.#axis.getBoundingClientRect().left) / this.width) * (this.period.to - this.period.from);

  #listen({ pick, show, move }) {
    this.root.addEventListener("pointerdown", (down) => {
      const onTrack = down.clientX >= this.#axis.getBoundingClientRect().left && down.clientX < this.#axis.getBoundingClientRect().right;
      if (down.button || !onTrack || down.target.closest("a")) return;
      const ended = new AbortController(), between = (event) => [this.#time(down), this.#time(event)].sort((a, b) => a - b);
      const end = () => {
        ended.abort();
        this.#selection.hidden = true;
      };
      addEventListener("pointermove", (event) => {
        const [left, right] = between(event).map(this.#x);
        Object.assign(this.#selection.style, { left: px(left), width: px(right - left) });
        this.#selection.hidden = false;
      }, ended);
      addEventListener("pointercancel", end, ended);
      addEventListener("pointerup", (event) => {
        end();
        if (Math.abs(event.clientX - down.clientX) > 6) show(...between(event));
        else pick(this.#time(event));
      }, ended);
    });
    let zoomedAt = 0;
    this.root.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      if (event.timeStamp - zoomedAt < 200) return;
      zoomedAt = event.timeStamp;
      move(0, event.deltaY > 0 ? 1.5 : 1 / 1.5, this.#time(event));
    }, { passive: false });
  }

  // show returns how many lanes there are.
  show(rollouts, period, coverage, picked) {
    const now = session.live || !coverage ? Date.now() : Date.parse(coverage.latest), lanes = new Map();
    for (const r of rollouts) {
      const bar = { r, from: Date.parse(r.started), to: r.finished ? Date.parse(r.finished) : now }, key = `${place(r)} ${r.name} ${r.kind} ${r.group ?? ""}`;
      if (bar.to < period.from || bar.from > period.to) continue;
      if (!lanes.has(key)) lanes.set(key, { key, bars: [] });
      lanes.get(key).bars.push(bar);
    }
    this.#lanes = [...lanes.values()].sort((a, b) => a.key.localeCompare(b.key, "en", { numeric: true }));
    Object.assign(this, { period, coverage, picked, now });
    this.#draw();
    return lanes.size;
  }

  #draw() {
    const { from, to } = this.period, focused = this.root.contains(document.activeElement) && document.activeElement.getAttribute("href");
    this.width = this.#axis.clientWidth;
    const step = steps.find((s) => this.#x(from + s) >= 100) ?? steps.at(-1), offset = new Date(from).getTimezoneOffset() * 60000, ticks = [];
    for (let time = Math.ceil((from - offset) / step) * step + offset; time < to; time += step) {
      // Days keep to midnight when the clocks change.
      ticks.push(step < 86400000 ? time : new Date(time + 43200000).setHours(0, 0, 0, 0));
    }
    const line = (kind, time, ...text) => time >= from && time <= to && el("div", { class: kind, style: { left: px(this.#x(time)) } }, text);
    fill(this.#corner, new Date(from).toLocaleDateString(undefined, { day: "numeric", month: "short", year: "numeric", timeZoneName: "short" }));
    fill(this.#axis, ticks.map((time) => line("tick", time, tickLabel(time, step))));
    fill(this.#backdrop, ticks.map((time) => line("tick", time)), this.#gaps(), line("now", this.now), line("picked", this.picked), this.#selection);
    this.#body.style.height = px(this.#lanes.length * laneHeight);
    this.#rows.clear();
    fill(this.#body);
    this.#drawRows();
    if (focused) [...this.#body.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }

  #gaps() {
    if (!this.coverage) return [];
    const { began, latest, prunedBefore, gaps = [], clusters = [] } = this.coverage;
    const bands = [[undefined, prunedBefore ?? began, prunedBefore ? "Pruned" : "Before the install"], ...gaps.map((gap) => [gap.from ?? gap.keptUntil, gap.to, (gap.from ? "Not watching" : "History lost") + (gap.cluster ? ` in ${gap.cluster}` : "")])];
    if (!session.live) bands.push([latest, undefined, "After the backup"]);
    bands.push(...clusters.filter((c) => !c.current).map((c) => [c.latest, undefined, `No recorder in ${c.name}`]));
    return bands.map(([from, to, why]) => {
      const left = from ? Math.max(0, this.#x(Date.parse(from))) : 0, right = to ? Math.min(this.width, this.#x(Date.parse(to))) : this.width;
      return right > left && el("div", { class: "gap", style: { left: px(left), width: px(Math.max(2, right - left)) } }, right - left > 130 && el("span", {}, why));
    });
  }

  // The rows stay in the order of the lanes, which is the order in which Tab visits them.
  #drawRows() {
    const first = Math.max(0, Math.floor(this.root.scrollTop / laneHeight) - spareLanes);
    const last = Math.min(this.#lanes.length, Math.ceil((this.root.scrollTop + this.root.clientHeight) / laneHeight) + spareLanes);
    for (const [i, row] of this.#rows) {
      if (i < first || i >= last) {
        row.remove();
        this.#rows.delete(i);
      }
    }
    for (let i = last - 1; i >= first; i--) {
      if (!this.#rows.has(i)) this.#rows.set(i, this.#body.insertBefore(this.#row(this.#lanes[i], i), this.#rows.get(i + 1) ?? null));
    }
  }

  #row({ bars }, i) {
    const { kind, name } = bars[0].r, where = place(bars[0].r);
    let free = 0;
    const links = bars.sort((a, b) => a.from - b.from).map(({ r, from, to }) => {
      // A bar steps aside for the one before it, up to a point, so that two that collided both show.
      const start = Math.max(0, this.#x(from)), left = Math.min(Math.max(start, Math.min(free, start + 3 * minBar)), this.width - minBar);
      const width = Math.max(minBar, Math.min(this.#x(to), this.width) - left - 2), image = r.images?.[0]?.split("/").pop() ?? "";
      const about = `${r.state}: ${r.cause} of ${workloadName(r)} by ${actorName(r.actor)}\n${r.images?.join(", ") ?? ""}\n${moment(from)}, ${lasting(to - from)}`;
      free = left + width + 2;
      return el("a", { class: `bar ${known(r.state)}`, href: rolloutLink(r.id), title: about, "aria-label": about, style: { left: px(left), width: px(width) } },
        el("i", {}, marks[known(r.state)]), width > 60 && el("span", {}, `${image} · ${actorName(r.actor)}`));
    });
    return el("div", { class: "lane", style: { top: px(i * laneHeight) } },
      el("div", { class: "name", title: `${where} ${workloadName(bars[0].r)}` }, el("b", {}, name), el("small", {}, `${where} · ${kind}`)), el("div", { class: "track" }, links));
  }
}
