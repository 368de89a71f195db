// Old and new pods over time, stacked.
import { el, lasting, svg } from "./dom.js";

const width = 900, height = 170, left = 34, top = 10, bottom = 22;
const layers = [
  ["available", "New, available", (pods) => pods.available],
  ["waiting", "New, not yet available", (pods) => pods.updated - pods.available],
  ["old", "Old", (pods) => pods.old],
  ["terminating", "Terminating", (pods) => pods.terminating],
];

// now is given while the rollout is open.
export function podPlot(timeline, started, now) {
  const points = [];
  for (const { type, time, pods } of timeline) {
    const counts = pods ?? (type === "Drained" && points.length > 0 && { ...points.at(-1).counts, terminating: 0 });
    if (counts) points.push({ at: Math.max(Date.parse(time) - started, points.at(-1)?.at ?? 0), counts });
  }
  const span = Math.max(now ? now - started : 0, points.at(-1).at * 1.12, 1000);
  const upTo = (n, counts) => layers.slice(0, n).reduce((sum, [, , count]) => sum + count(counts), 0);
  const most = Math.max(1, ...points.map(({ counts }) => Math.max(upTo(layers.length, counts), counts.wanted)));
  const x = (at) => left + (at / span) * (width - left), y = (n) => top + (1 - n / most) * (height - top - bottom);
  const steps = (value) => points.map(({ at, counts }, i) => `${i ? `H${x(at)}V` : `M${x(at)},`}${y(value(counts))}`).join("") + `H${width}`;
  const last = points.at(-1).counts;
  return [
    svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `In the end, ${last.available} of ${last.wanted} new pods available and ${last.old} old` },
      layers.map(([name], i) => svg("path", { class: name, d: `${steps((counts) => upTo(i + 1, counts))}V${y(0)}H${x(points[0].at)}Z` })).reverse(),
      svg("path", { class: "wanted", d: steps((counts) => counts.wanted) }),
      [...new Set([0, last.wanted, most])].map((n) => svg("text", { x: left - 8, y: y(n) + 4, "text-anchor": "end" }, String(n))),
      [0, 1, 2, 3, 4].map((n) => svg("text", { x: x((span * n) / 5), y: height - 4 }, `+${lasting((span * n) / 5)}`))),
    el("footer", {}, layers.map(([name, label]) => el("span", { class: "badge" }, el("i", { class: `mark ${name}` }), label)), el("span", { class: "badge" }, el("i", { class: "dashes" }), "Wanted")),
  ];
}
