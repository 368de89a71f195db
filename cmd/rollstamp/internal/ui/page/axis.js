// The timeline's ticks, and the periods that it knows nothing of.
import { session } from "./api.js";
import { textWidth } from "./measure.js";
import { now } from "./status.js";
import { day, minute, moment, second } from "./words.js";

const steps = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 2592000, 7776000, 31536000, 157680000].map((s) => s * second);
const minTickDistance = 76;

function tickLabel(time, step) {
  const date = new Date(time), midnight = !date.getHours() && !date.getMinutes() && !date.getSeconds();
  if (step >= day || midnight) return date.toLocaleDateString(undefined, { month: "short", day: "numeric", year: step > 7 * day ? "2-digit" : undefined });
  return date.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", second: step < minute ? "2-digit" : undefined, hourCycle: "h23" });
}

export function ticks({ from, to }, x, width) {
  const step = steps.find((s) => x(from + s) >= minTickDistance) ?? steps.at(-1), offset = new Date(from).getTimezoneOffset() * minute, all = [];
  for (let exact = Math.ceil((from - offset) / step) * step + offset; exact < to; exact += step) {
    // Days keep to midnight when the clocks change.
    const time = step < day ? exact : new Date(exact + day / 2).setHours(0, 0, 0, 0), label = tickLabel(time, step);
    all.push({ left: x(time), label: x(time) + textWidth(label) + 8 <= width && label });
  }
  return all;
}

function unknownPeriods(coverage, unread) {
  const { gaps = [], clusters } = coverage, time = (text, absent) => (text ? Date.parse(text) : absent), within = (name) => (name && clusters.length > 1 ? ` in ${name}` : "");
  return [
    ...(clusters ?? [coverage]).flatMap(({ name, began, prunedBefore, latest, current }) => [
      { from: -Infinity, to: time(began), label: `Before the install${within(name)}` },
      prunedBefore && { from: time(began), to: time(prunedBefore), label: `Pruned${within(name)}` },
      name && !current && { from: time(latest), to: Infinity, label: `No recorder in ${name}` },
    ]),
    ...gaps.map((gap) => ({ from: time(gap.from ?? gap.keptUntil, -Infinity), to: time(gap.to), label: `${gap.from ? "Not watching" : "History lost"}${within(gap.cluster)}` })),
    !session.live && { from: now(), to: Infinity, label: "After the backup" },
    unread && { from: -Infinity, to: unread.until, label: unread.label },
  ].filter(Boolean);
}

// bands returns the hatched periods in view. Wider ones get their labels first, and a label that would touch another is left to the tooltip.
export function bands(coverage, unread, x, width) {
  const all = (coverage ? unknownPeriods(coverage, unread) : []).map(({ from, to, label }) => ({
    left: Math.max(0, x(from)), right: Math.min(width, x(to)), label, about: [label, isFinite(from) && `from ${moment(from)}`, isFinite(to) && `until ${moment(to)}`].filter(Boolean).join(" "),
  })).filter(({ left, right }) => right > left);
  const taken = [];
  for (const band of all.toSorted((a, b) => b.right - b.left - (a.right - a.left))) {
    const needed = textWidth(band.label, "11px") + 14, places = [(band.left + band.right - needed) / 2, band.left, band.right - needed].map((left) => Math.max(0, Math.min(left, width - needed)));
    band.labelAt = places.find((left) => taken.every(([from, to]) => left + needed <= from || left >= to));
    if (band.labelAt !== undefined) taken.push([band.labelAt, band.labelAt + needed]);
  }
  return all;
}
