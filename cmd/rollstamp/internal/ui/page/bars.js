// One lane's bars. No bar covers another: rollouts that are too close for a bar each share one, which shows the worst of them.
import { rolloutLink } from "./address.js";
import { el } from "./dom.js";
import { textWidth } from "./measure.js";
import { glyph, isPlainScale, known, levels, outcome, scaleGlyph } from "./parts.js";
import { actorName, lasting, mainImage, moment, second, tagOf } from "./words.js";

const minBar = 26, spacing = 2, markWidth = 22;
const rank = ({ r }) => (isPlainScale(r) ? levels.length : levels.indexOf(known(r.level)));

// layOut takes rollouts by their start, and x, which gives the position of a time.
function layOut(spans, x, width) {
  const bars = [];
  for (const span of spans) {
    const last = bars.at(-1), free = last ? last.left + minBar + spacing : 0, right = Math.min(x(span.to), width);
    const start = Math.max(0, Math.min(x(span.from), width - minBar));
    // A long rollout gives up its start rather than lend its length to the state of another.
    if (start < free && right - free < minBar) {
      last.spans.push(span);
      last.right = Math.max(last.right, right);
      continue;
    }
    const left = Math.max(start, free);
    if (last) last.right = Math.min(last.right, left - spacing);
    bars.push({ left, right: Math.max(right, left + minBar), spans: [span] });
  }
  return bars;
}

const describe = ({ r, from, to }) => `${outcome(r)}: ${r.cause} of ${r.workload} by ${actorName(r.actor)}\n${r.images?.join(", ") ?? ""}\n${moment(from)}, ${lasting(to - from)}${r.finished ? "" : " so far"}`;

function describeSeveral(spans, worst) {
  const counts = [...Map.groupBy(spans.toSorted((a, b) => rank(a) - rank(b)), ({ r }) => r.level)].map(([level, some]) => `${some.length} ${level}`);
  return `${spans.length} rollouts: ${counts.join(", ")}. The worst:\n${describe(worst)}`;
}

// label returns the longest label that fits whole, since tags that are cut short all look alike.
function label(r, room) {
  const what = r.cause === "Scale" || r.cause === "Restart" ? r.cause : mainImage(r) ?? r.cause, tag = tagOf(what), by = r.actor ? ` · ${actorName(r.actor)}` : "";
  return [what + by, tag + by, tag].find((text) => textWidth(text) <= room);
}

// linkTo returns the address of a period.
export function bars(spans, x, width, linkTo) {
  return layOut(spans, x, width).map(({ left, right, spans }, i, all) => {
    const worst = spans.reduce((a, b) => (rank(b) <= rank(a) ? b : a)), several = spans.length > 1, about = several ? describeSeveral(spans, worst) : describe(worst);
    // A shared bar zooms in on its rollouts, unless that would bring them no closer.
    const from = spans[0].from, to = Math.max(...spans.map((span) => span.to)), margin = Math.max((to - from) / 8, second / 2);
    const zooms = several && x(to + margin) - x(from - margin) < width / 2;
    const inside = !several && label(worst.r, right - left - markWidth - 6), beside = !several && !inside && label(worst.r, (all[i + 1]?.left ?? width) - right - 16);
    return el("a", {
      class: `bar ${isPlainScale(worst.r) ? "Scale" : known(worst.r.level)}${worst.r.finished ? "" : " open"}`, "data-key": spans[0].r.id, title: about, "aria-label": about,
      href: zooms ? linkTo(from - margin, to + margin) : rolloutLink(worst.r.id), style: { left: `${left}px`, width: `${right - left}px` },
    }, el("i", {}, isPlainScale(worst.r) ? scaleGlyph : glyph(worst.r.level)), several && el("span", { class: "count" }, spans.length > 99 ? "99+" : spans.length), inside && el("span", {}, inside), beside && el("span", { class: "beside" }, beside));
  });
}
