// Old and new pods over time, stacked. The labels are HTML, since the text of a stretched picture would shrink with the screen.
import { el, svg } from "./dom.js";
import { count, lasting } from "./words.js";

const size = 100;
const layers = [
  ["available", "New, available", (pods) => pods.available],
  ["waiting", "New, not yet available", (pods) => pods.updated - pods.available],
  ["old", "Old", (pods) => pods.old],
  ["terminating", "Terminating", (pods) => pods.terminating],
];

// until is given while the rollout is open: the last time that anything is known of it.
export function podPlot(timeline, started, until) {
  const points = [];
  for (const { type, time, pods } of timeline) {
    const counts = pods ?? (type === "Drained" && points.length > 0 && { ...points.at(-1).counts, terminating: 0 });
    if (counts) points.push({ at: Math.max(Date.parse(time) - started, points.at(-1)?.at ?? 0), counts });
  }
  const span = Math.max(until ? Math.max(until - started, points.at(-1).at) : points.at(-1).at * 1.12, 1000);
  const upTo = (n, counts) => layers.slice(0, n).reduce((sum, [, , of]) => sum + of(counts), 0);
  const most = Math.max(1, ...points.map(({ counts }) => Math.max(upTo(layers.length, counts), counts.wanted)));
  const x = (at) => (at / span) * size, y = (n) => (1 - n / most) * size;
  const steps = (value) => points.map(({ at, counts }, i) => `${i ? `H${x(at)}V` : `M${x(at)},`}${y(value(counts))}`).join("") + `H${size}`;
  const last = points.at(-1).counts, apart = (n) => y(n) > 12 && y(n) < size - 12;
  return [
    el("div", { class: "plot", role: "img", "aria-label": `${until ? "So far" : "In the end"}, ${last.available} of ${count(last.wanted, "new pod")} available and ${last.old} old` },
      el("div", { class: "area" }, svg("svg", { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none" },
        layers.map(([name], i) => svg("path", { class: name, d: `${steps((counts) => upTo(i + 1, counts))}V${y(0)}H${x(points[0].at)}Z` })).reverse(),
        svg("path", { class: "wanted", d: steps((counts) => counts.wanted) })),
      [0, most, ...[last.wanted].filter(apart)].map((n) => el("small", { class: "count", style: { top: `${y(n)}%` } }, String(n)))),
      el("div", { class: "times" }, [0, 1, 2].map((n) => el("small", {}, `+${lasting((span * n) / 2)}`)))),
    el("footer", {}, layers.map(([name, label]) => el("span", { class: "badge" }, el("i", { class: `mark ${name}` }), label)), el("span", { class: "badge" }, el("i", { class: "dashes" }), "Wanted")),
  ];
}
