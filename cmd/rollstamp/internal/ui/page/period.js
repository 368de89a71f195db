// The timeline's period. The address gives it as last=1h, as from and to, as from alone for a period that grows, or not at all.
import { get, session } from "./api.js";
import { now } from "./status.js";
import { day, hour, iso, minute, second } from "./words.js";

export const presets = ["15m", "1h", "6h", "1d", "7d", "30d"];
const units = { d: day, h: hour, m: minute, s: second }, minSpan = second, maxSpan = 3650 * day;
// A period that follows the present has this share of its length ahead of it.
const lead = 0.04;

function parseSpan(text = "") {
  const [, n, unit] = text.match(/^([1-9]\d*)([dhms])$/) ?? [];
  return Math.min(n * units[unit], maxSpan);
}

function spellSpan(ms) {
  const whole = Math.min(Math.max(1, Math.round(ms / second)) * second, maxSpan), [unit, length] = Object.entries(units).find(([, length]) => whole % length === 0);
  return `${whole / length}${unit}`;
}

const fixed = (from, to) => ({ bounds: () => ({ from, to }) });
const following = (start) => ({ follows: true, bounds: () => ({ from: start(), to: now() + (now() - start()) * lead }) });

// choosePeriod returns an object whose bounds() are as of the moment. Unless the address names a period, it fits the newest rollouts.
export async function choosePeriod(parameters, filters, signal) {
  const from = Date.parse(parameters.from), to = Date.parse(parameters.to), span = parseSpan(parameters.last);
  if (from < to) return fixed(from, to);
  if (span) return following(() => now() - span);
  if (from < now()) return following(() => from);
  const { items, partial } = await get("rollouts", { ...filters, limit: 60 }, signal);
  const first = Math.min(now(), ...items.map((r) => Date.parse(r.started)));
  if ((filters.commit || !session.live) && items.length && items.every((r) => r.finished)) {
    const last = Math.max(...items.map((r) => Date.parse(r.finished))), margin = Math.max((last - first) * lead, 2 * second);
    return fixed(first - margin, last + margin);
  }
  const start = now() - Math.max((now() - first) * (1 + lead), session.live ? minute : 10 * second);
  return { ...following(() => start), gaveUp: partial && !items.length };
}

export const latest = (last) => ({ last, from: undefined, to: undefined });

// between returns the parameters of a period that was picked. If it reaches the present, it goes on from there.
export function between(from, to) {
  const half = Math.min(Math.max(to - from, minSpan), maxSpan) / 2, middle = (from + to) / 2;
  if (middle - half > now() - minSpan) return latest(spellSpan(2 * half));
  return { last: undefined, from: iso(middle - half), to: session.live && middle + half >= now() ? undefined : iso(middle + half) };
}

// moved shifts a period by a share of its length, and scales it about a time. One that follows the present keeps doing so, unless that time is given.
export function moved(period, shift, scale, about) {
  const { from, to } = period.bounds();
  if (period.follows && shift >= 0 && about === undefined) return latest(spellSpan(((to - from) / (1 + lead)) * scale));
  const centre = about ?? (from + to) / 2, move = (time) => centre + (time - centre) * scale + shift * (to - from);
  return move(to) >= now() && (scale > 1 || shift > 0) ? latest(spellSpan((to - from) * scale)) : between(move(from), move(to));
}
