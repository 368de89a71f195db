// A rollout's problems and events.
import { el } from "./dom.js";
import { badge, linked } from "./parts.js";
import { actorName, lasting, moment, sentence } from "./words.js";

function tell(event) {
  const { pods, problem } = event, message = linked(sentence(event.message));
  switch (event.type) {
    case "Started": return event.source ? "Started" : `Started at generation ${event.generation}`;
    case "Joined": return `A write by ${actorName(event.actor?.username)} joined${{ Paused: ", which paused it", Resumed: ", which resumed it" }[event.reason] ?? ""}`;
    case "Progress": return event.rollouts ? linked(`It made rollout ${event.rollouts.join(", ")}`) : event.message ? `At ${event.message}` : `${pods.updated} of ${pods.wanted} updated, ${pods.available} available, ${pods.old} old`;
    case "ProblemAppeared": return `${problem.reason}: ${problem.message}`;
    case "Degraded": case "Unhealthy": return [badge(event.type), ` ${problem.reason}: ${problem.message}`];
    case "Recovered": return [badge(event.type), " ", message];
    case "ProblemCleared": return `${problem.reason} cleared`;
    case "Running": return event.running ? `Its pods run ${event.running.map(({ image }) => image).join(", ")}` : "None of its pods runs any more";
    case "Claimed": return `Its actor claimed ${Object.keys(event.claims).join(", ")}`;
    case "Sourced": return `It is for commit ${event.source.commit?.slice(0, 7)}, by ${event.source.application}`;
    case "StateChanged": return [badge(event.state), " ", message];
    default: return event.reason === "ChangeCause" ? `Its change cause was set to: ${event.message}` : message;
  }
}

export function eventTable(timeline, started) {
  return el("table", { class: "events" }, timeline.map((event, i) => {
    const omitted = event.sequence - (timeline[i - 1]?.sequence ?? 0) - 1;
    return [
      omitted > 0 && el("tr", { class: "soft" }, el("td", {}, "…"), el("td", {}, `${omitted} more`)),
      el("tr", {}, el("td", { title: moment(event.time) }, `+${lasting(Date.parse(event.time) - started)}`), el("td", {}, tell(event), event.count > 1 && ` (the latest of ${event.count})`)),
    ];
  }));
}

export function problemList({ timeline = [], problems: open = [], unhealthy, recoveredAt }) {
  const same = (a) => (b) => a.type === b.type && a.container === b.container, lasts = (problem) => !recoveredAt && open.some(same(problem));
  const late = (type) => type === "Degraded" || type === "Unhealthy";
  const matters = ({ type, problem }) => type === "Degraded" || ((type === "ProblemAppeared" || type === "Unhealthy") && (!problem.waiting || problem.type === "Crash" || lasts(problem)));
  const seen = new Map(timeline.filter(matters).map(({ type, problem }) => [`${late(type)} ${problem.type} ${problem.container}`, [late(type), problem]]));
  return [...seen.values()].map(([afterwards, problem]) => {
    const over = afterwards ? !(unhealthy && same(problem)(unhealthy)) : !lasts(problem);
    return el("div", { class: over ? "problem cleared" : "problem" }, el("b", {}, problem.reason), " ",
      el("small", {}, [problem.pod && `pod ${problem.pod}`, afterwards ? "after it had completed" : over && "cleared"].filter(Boolean).join(" · ")), el("div", {}, problem.message));
  });
}
