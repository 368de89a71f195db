// What was running at the moment that was picked.
import { get } from "./api.js";
import { actorName, badge, el, fill, moment, place, rolloutLink, shortDigest, workloadName } from "./dom.js";

const maxRows = 500;

function caveat({ began, prunedBefore, gaps, clusters = [] }, time) {
  const blind = clusters.filter((c) => time < Date.parse(c.began) || (!c.current && time > Date.parse(c.latest)));
  if (blind.length) return `Nothing was recording then in ${blind.map((c) => c.name).join(", ")}.`;
  if (time < Date.parse(began)) return "That is before the install.";
  if (time < Date.parse(prunedBefore)) return "The history is pruned there, so rollouts may be missing.";
  return gaps?.length && "That falls in a gap, so changes may be missing or dated late.";
}

function row(r, image) {
  const notes = [image.inherited && "left from an earlier template", image.added && "not in the template", image.formerDigest && `the tag was ${shortDigest(image.formerDigest)} before`];
  return el("tr", {},
    el("td", {}, place(r)), el("td", {}, workloadName(r)), el("td", {}, el("code", {}, image.image)), el("td", { title: image.digest }, el("code", {}, shortDigest(image.digest))),
    el("td", {}, actorName(!image.inherited && !image.added ? r.actor : undefined)),
    el("td", {}, !image.inherited && el("a", { href: rolloutLink(r.id) }, badge(r.state))), el("td", {}, notes.filter(Boolean).join("; ")));
}

export async function showMoment(panel, time, { namespace, actor, image }, close, signal) {
  panel.hidden = isNaN(time);
  if (panel.hidden) return;
  const show = (...content) => fill(panel, el("h2", {}, `Running at ${moment(time)}`, el("button", { class: "push", onclick: close }, "Close")), content);
  show();
  try {
    const { items, coverage } = await get("rollouts", { namespace, actor, image, runningAt: new Date(time).toISOString() }, signal);
    items.sort((a, b) => `${place(a)} ${a.name}`.localeCompare(`${place(b)} ${b.name}`, "en", { numeric: true }));
    const warnings = [caveat(coverage, time), items.length > maxRows && `Only the first ${maxRows} rollouts are listed. Filter for the rest.`];
    show(warnings.filter(Boolean).map((text) => el("p", { class: "warning" }, text)), !items.length ? el("p", {}, "Nothing is recorded as running then.") : el("table", {},
      el("thead", {}, el("tr", {}, [coverage.clusters ? "Cluster and namespace" : "Namespace", "Workload", "Image", "Digest", "Put there by", "Rollout", "Note"].map((name) => el("th", {}, name)))),
      el("tbody", {}, items.slice(0, maxRows).map((r) => r.running.map((running) => row(r, running))))));
  } catch (error) {
    if (!signal.aborted) show(el("p", { class: "warning" }, error.message));
  }
}
