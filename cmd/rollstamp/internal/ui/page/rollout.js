// One rollout's page.
import { link, rolloutLink } from "./address.js";
import { get, session } from "./api.js";
import { diffView } from "./diff.js";
import { el, fill, patch } from "./dom.js";
import { eventTable, problemList } from "./events.js";
import { eachSecond, onChange, paced } from "./live.js";
import { badge, code, known, linked, notice, outcome, warning } from "./parts.js";
import { podPlot } from "./plot.js";
import { knownUntil, noteView } from "./status.js";
import { actorName, age, iso, lasting, minute, moment, place, sentence, shortDigest } from "./words.js";

const lines = (items) => items?.length > 0 && items.map((item) => el("div", {}, item));
const card = (title, ...content) => el("section", { class: "card", "data-key": title }, el("h2", {}, title), content);
const facts = (pairs) => el("dl", {}, Object.entries(pairs).filter(([, value]) => value).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
const outside = (href, ...content) => el("a", { href, target: "_blank", rel: "noopener noreferrer" }, content, " ↗");
const isSync = ({ cause }) => cause === "Sync" || cause === "Application";

function neighbour(label, r) {
  return r && el("a", { class: "card neighbour", href: rolloutLink(r.id), rel: label === "Previous" ? "prev" : "next" },
    el("small", {}, `${label} · ${moment(r.started)}`), el("div", {}, badge(r.level, outcome(r)), isSync(r) ? "" : ` ${r.cause} by ${actorName(r.actor)}`), code(r.images?.join(", ")));
}

const commitLink = ({ commit, url }) => (/^https?:\/\//.test(url) ? outside(url, code(commit?.slice(0, 12))) : code(commit?.slice(0, 12)));

function verdict({ record: { metadata, spec, status }, brief: r, next, changeCause }) {
  const started = Date.parse(spec.startedAt), end = status.finishedAt ? Date.parse(status.finishedAt) : knownUntil(r.cluster), open = !status.finishedAt && status.state !== "Unknown";
  const stale = open && (!session.live ? "When the backup ended" : end < knownUntil() - 1000 && "When its cluster was last heard of");
  const later = [
    [status.recoveredAt, "Recovered"], [status.degradedAt, "A pod went wrong"],
    [r.level === "Unhealthy" && status.unhealthy.since, next ? "Its pods began to fail" : "Its pods are failing, and began to"],
    [status.workloadDeletedAt, `The workload was deleted${status.workloadDeletedBy ? ` by ${actorName(status.workloadDeletedBy.username)}` : ""}`],
  ];
  return el("div", { class: `verdict card ${known(r.level)}` },
    el("h1", {}, badge(r.level, outcome(r)), r.name && el("span", {}, r.workload), el("small", {}, place(r))),
    status.message && el("p", {}, linked(sentence(status.message))),
    open && el("p", {}, stale ? `${stale}, it had been open for ${age(end - started)}.` : `It has been open for ${age(end - started)}.`),
    later.map(([time, what]) => time && el("p", {}, `${what} at ${moment(time)}.`)),
    changeCause && el("blockquote", { title: "The annotation kubernetes.io/change-cause" }, changeCause),
    el("small", {}, [spec.cause && (isSync(r) ? spec.cause : `${spec.cause} by ${actorName(r.actor)}`), moment(started), status.finishedAt && `${status.state === "Succeeded" ? "took" : "ended after"} ${lasting(end - started)}`].filter(Boolean).join(" · "), " · ", code(metadata.name)));
}

function who({ record: { spec, status }, job, commit }) {
  const actor = spec.actor ?? {};
  return card("Who", facts({
    Actor: actor.username ? el("a", { href: link("overview", { actor: actorName(actor.username) }) }, actor.username) : !isSync(spec) && "Not known: the write carried no valid stamp",
    Groups: actor.groups?.join(", "), Tool: actor.fieldManager, Credential: code(actor.credentialID), Job: job && outside(job, `Open on ${new URL(job).host}`),
    Source: status.source && `${status.source.tool} ${status.source.kind} ${status.source.application}`, Sync: !isSync(spec) && status.source?.sync && linked(status.source.sync),
    Commit: commit && lines([commit, ...status.source?.others ?? []].map(commitLink)), Repository: code(commit?.repository),
    Claimed: lines(Object.entries(status.claims ?? {}).map(([key, value]) => code(`${key}=${value}`))),
    "Managed by": lines(spec.owners?.map(({ kind, name }) => `${kind} ${name}`)),
  }));
}

function images({ spec, status }) {
  const ran = (status.ran ?? []).filter((image) => !image.inherited);
  return status.rollouts ? card("Rollouts", lines(status.rollouts.map((id) => linked(id)))) : spec.images && card("Images", facts({
    Template: lines(spec.images.map(code)), Before: lines(spec.previousImages?.map(code)),
    Ran: lines(ran.map(({ image, digest, formerDigest, added }) => el("span", { title: digest }, code(ran.length > 1 ? `${image} ${shortDigest(digest) ?? ""}` : shortDigest(digest) ?? image),
      formerDigest && ` (the tag was ${shortDigest(formerDigest)} before)`, added && " (not in the template)"))),
  }));
}

function page(detail, difference, back) {
  const { record, brief: r, previous, next } = detail, { status } = record, started = Date.parse(r.started), problems = problemList(status);
  const end = r.finished ? Date.parse(r.finished) : knownUntil(r.cluster), margin = Math.max(end - started, minute), filters = { namespace: r.namespace, workload: r.workload };
  return el("article", { class: "rollout page" },
    el("div", { class: "links" }, el("a", { href: back.href }, `‹ ${{ timeline: "Timeline", search: "Search" }[back.view] ?? "Overview"}`),
      r.name && !isSync(r) && [el("a", { class: "push", href: link("overview", filters) }, "This workload's changes"),
        el("a", { href: link("timeline", { namespace: r.namespace, from: iso(started - margin), to: iso(end + margin) }) }, "Around this time")]),
    verdict(detail),
    problems.length > 0 && card("Problems", problems),
    r.name && !isSync(r) && card("What changed", el("div", { class: "diff" }, difference?.error ? warning(difference.error) : difference ? diffView(difference) : el("p", { class: "soft" }, "Loading"))),
    r.name && el("div", { class: "columns", "data-key": "facts" }, who(detail), images(record)),
    status.timeline?.some((event) => event.pods) && card("Pods", podPlot(status.timeline, started, r.finished ? undefined : end)),
    (previous || next) && el("div", { class: "columns", "data-key": "neighbours" }, neighbour("Previous", previous) || el("div", { class: "absent" }), neighbour("Next", next)),
    status.timeline && card("Timeline", eventTable(status.timeline, started)));
}

export function showRollout(main, { id }, signal, back) {
  let detail, difference, watching, drawn;
  const first = new Promise((resolve) => (drawn = resolve)), draw = () => detail && !signal.aborted && patch(main, page(detail, difference, back));
  const compare = paced(async () => {
    difference = await get(`rollouts/${id}/diff`, {}, signal).catch((error) => ({ error: error.message }));
    draw();
  }, signal);
  const refresh = paced(async () => {
    try {
      detail = await get(`rollouts/${id}`, {}, signal);
    } catch (error) {
      if (signal.aborted) return;
      // What was known stays in sight, under a banner that says why it may be out of date.
      if (detail) noteView({ failure: error.message });
      else patch(main, notice("This rollout cannot be shown", error.message, el("a", { class: "button", href: back.href }, "Go back")));
      return false;
    }
    const r = detail.brief;
    noteView({ failure: "" });
    document.title = `${r.level}: ${r.name || id} · Rollstamp`;
    drawn(draw());
    // A controller makes the revision a moment after the write, or only once the workload is resumed.
    if (r.name && !isSync(r) && (!difference || difference.error || difference.unavailable)) compare();
    // The stream is of the whole workload, since the next rollout is on this page too.
    if (r.name && !watching) onChange(isSync(r) ? { namespace: r.namespace, id: r.id } : { namespace: r.namespace, workload: r.name }, signal, refresh);
    watching ||= Boolean(r.name);
  }, signal);
  fill(main, notice("Loading", id));
  main.focus();
  refresh();
  eachSecond(() => detail?.brief.finished || draw(), signal);
  return first;
}
