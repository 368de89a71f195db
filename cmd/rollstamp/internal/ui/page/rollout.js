// One rollout's page.
import { follow, get, retry } from "./api.js";
import { actorName, badge, el, fill, known, lasting, moment, notice, place, rolloutLink, shortDigest, workloadName } from "./dom.js";
import { podPlot } from "./plot.js";

const code = (text) => text && el("code", {}, text);
const lines = (items) => items?.length > 0 && items.map((item) => el("div", {}, item));
const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), content);
const facts = (pairs) => el("dl", {}, Object.entries(pairs).filter(([, value]) => value).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

function tell(event) {
  const { pods, problem } = event;
  switch (event.type) {
    case "Started": return event.source ? "Started" : `Started at generation ${event.generation}`;
    case "Joined": return `A write by ${actorName(event.actor?.username)} joined`;
    case "Progress": return event.rollouts ? `It made rollout ${event.rollouts}` : event.message ? `At ${event.message}` : `${pods.updated} of ${pods.wanted} updated, ${pods.available} available, ${pods.old} old`;
    case "ProblemAppeared": case "Degraded": case "Unhealthy": return `${problem.reason}: ${problem.message}`;
    case "ProblemCleared": return `${problem.reason} cleared`;
    case "Running": return event.running ? `Its pods run ${event.running.map(({ image }) => image).join(", ")}` : "None of its pods runs any more";
    case "Claimed": return `Its actor claimed ${Object.keys(event.claims).join(", ")}`;
    case "Sourced": return `It is for commit ${event.source.commit?.slice(0, 7)}, by ${event.source.application}`;
    case "StateChanged": return [badge(event.state), " ", event.message];
    default: return event.reason === "ChangeCause" ? `Its change cause was set to: ${event.message}` : event.message.replace(/^(the|it|its|no) /, (word) => word[0].toUpperCase() + word.slice(1));
  }
}

function problems({ timeline = [], problems: open = [] }) {
  const lasts = (problem) => open.some(({ type, container }) => type === problem.type && container === problem.container);
  const matters = ({ type, problem }) => type === "Degraded" || (type === "ProblemAppeared" && (!problem.waiting || problem.type === "Crash" || lasts(problem)));
  const seen = new Map(timeline.filter(matters).map(({ type, problem }) => [`${type} ${problem.type} ${problem.container}`, [type, problem]]));
  return seen.size > 0 && card("Problems", [...seen.values()].map(([type, problem]) => {
    const fate = type === "Degraded" ? "after it had completed" : !lasts(problem) && "cleared";
    return el("div", { class: fate === "cleared" ? "problem cleared" : "problem" },
      el("b", {}, problem.reason), " ", el("small", {}, [problem.pod && `pod ${problem.pod}`, fate].filter(Boolean).join(" · ")), el("div", {}, problem.message));
  }));
}

function neighbour(label, r) {
  return r && el("a", { class: "card neighbour", href: rolloutLink(r.id), rel: label === "Previous" ? "prev" : "next" },
    el("small", {}, label), el("div", {}, badge(r.state), ` ${r.cause} by ${actorName(r.actor)}`), code(r.images?.join(", ")));
}

function commitLink({ commit, url }) {
  const text = code(commit?.slice(0, 12));
  return /^https?:\/\//.test(url) ? el("a", { href: url, target: "_blank", rel: "noopener noreferrer", title: commit }, text, " ↗") : text;
}

function page({ record: { metadata, spec, status }, previous, next, job, commit }, back) {
  const started = Date.parse(spec.startedAt), actor = spec.actor ?? {}, ran = (status.ran ?? []).filter((image) => !image.inherited);
  const later = { Recovered: status.recoveredAt, "A pod went wrong": status.degradedAt, "The workload was deleted": status.workloadDeletedAt };
  return el("article", { class: "rollout" },
    el("a", { href: back }, "‹ Timeline"),
    el("div", { class: `verdict ${known(status.state)}` },
      el("h1", {}, badge(status.state), spec.workload.name && workloadName(spec.workload), el("small", {}, place({ cluster: spec.cluster, namespace: metadata.namespace }))),
      el("p", {}, status.message?.replace(/^./, (letter) => letter.toUpperCase()) ?? "It has not ended yet."),
      el("small", {}, [spec.cause, moment(started), status.finishedAt && `took ${lasting(Date.parse(status.finishedAt) - started)}`].filter(Boolean).join(" · "), " · ", code(metadata.name)),
      Object.entries(later).map(([what, time]) => time && el("div", {}, el("small", {}, `${what} at ${moment(time)}`)))),
    problems(status),
    el("div", { class: "columns" },
      card("Who", facts({
        Actor: actor.username ?? "Not known: the write carried no valid stamp", Groups: actor.groups?.join(", "), Tool: actor.fieldManager, Credential: code(actor.credentialID),
        Job: job && el("a", { href: job, target: "_blank", rel: "noopener noreferrer" }, `Open on ${new URL(job).host} ↗`),
        Source: status.source && `${status.source.tool} ${status.source.kind} ${status.source.application}`,
        Commit: commit && lines([commit, ...status.source?.others ?? []].map(commitLink)), Repository: code(commit?.repository),
        Claimed: lines(Object.entries(status.claims ?? {}).map(([key, value]) => code(`${key}=${value}`))),
        "Managed by": lines(spec.owners?.map(({ kind, name }) => `${kind} ${name}`)),
      })),
      card("What changed", facts({
        Images: lines(spec.images?.map(code)), Before: lines(spec.previousImages?.map(code)),
        Ran: lines(ran.map(({ image, digest, formerDigest, added }) => el("span", { title: digest }, code(ran.length > 1 ? `${image} ${shortDigest(digest) ?? ""}` : shortDigest(digest) ?? image),
          formerDigest && ` (the tag was ${shortDigest(formerDigest)} before)`, added && " (not in the template)"))),
        Paths: lines(spec.changedPaths?.map(code)), "Change cause": spec.changeCause,
      }))),
    status.timeline?.some((event) => event.pods) && card("Pods", podPlot(status.timeline, started, status.finishedAt ? undefined : Date.now())),
    el("div", { class: "columns" }, neighbour("Previous", previous) || el("div"), neighbour("Next", next)),
    status.timeline && card("Timeline", el("table", { class: "events" }, status.timeline.map((event) => el("tr", {},
      el("td", { title: moment(event.time) }, `+${lasting(Date.parse(event.time) - started)}`), el("td", {}, tell(event), event.count > 1 && ` (the latest of ${event.count})`))))));
}

export function showRollout(main, id, back, signal) {
  let queued = false, loading = Promise.resolve();
  const draw = async () => {
    queued = false;
    const detail = await get(`rollouts/${id}`, {}, signal), { metadata, spec, status } = detail.record;
    const focused = main.contains(document.activeElement) && document.activeElement.getAttribute("href");
    fill(main, page(detail, back));
    [...main.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
    document.title = `${status.state}: ${spec.workload.name || id} · Rollstamp`;
    return metadata;
  };
  const changed = () => {
    if (!queued) loading = loading.then(draw).catch(() => {}); // the stream then ends too, and start says why
    queued = true;
  };
  const start = async () => {
    try {
      const { namespace, name, resourceVersion } = await draw();
      if (resourceVersion) follow({ namespace, id: name, version: resourceVersion }, signal, changed, start);
    } catch (error) {
      if (signal.aborted) return;
      fill(main, notice("This rollout cannot be shown", error.message, el("a", { class: "button", href: back }, "Back to the timeline")));
      retry(signal, start);
    }
  };
  fill(main, notice("Loading", id));
  main.scrollTop = 0;
  main.focus();
  start();
}
