// The workloads that are failed, unhealthy, held or progressing now.
import { changed, rolloutLink } from "./address.js";
import { session } from "./api.js";
import { el } from "./dom.js";
import { known, linked, mark, pill, warning } from "./parts.js";
import { knownUntil, upToDate } from "./status.js";
import { actorName, age, count, mainImage, moment, place, sentence } from "./words.js";

// Only this many of each level are listed until asked, so that a hundred held CronJobs leave the feed in sight.
const fewOfEach = 5;

// The counts of a rollout that has ended are those of its verdict.
function progress({ wanted, available, old }, ended) {
  if (ended) return old > 0 && el("span", { class: "pods" }, `${count(old, "old pod")} remained when it failed`);
  return wanted > 0 && el("span", { class: "pods" }, el("span", { class: "meter" }, el("i", { style: { width: `${Math.min(100, (100 * available) / wanted)}%` } })),
    `${available} of ${count(wanted, "new pod")} available${old ? `, ${old} old` : ""}`);
}

function row({ rollout: r, level, since, message, problems = [], pods }) {
  const lasted = age(knownUntil(r.cluster) - Date.parse(since));
  return el("li", { class: `concern ${known(level)}`, "data-key": r.id }, mark(level),
    el("div", { class: "what" },
      el("div", { class: "title" }, el("a", { class: "cover", href: rolloutLink(r.id) }, r.workload), el("small", {}, place(r))),
      problems.map((problem) => el("div", { class: "reason" }, el("b", {}, problem.reason), " ", problem.message)),
      message && el("div", { class: problems.length ? "soft" : "" }, linked(sentence(message)))),
    el("div", { class: "who" },
      el("div", { class: "since", title: `Since ${moment(since)}` }, el("b", {}, level), level === "Held" ? `, open for ${lasted}` : ` for ${lasted}`),
      el("div", {}, r.cause === "Scale" ? "Scaled" : mainImage(r) && el("code", { title: r.images.join(", ") }, mainImage(r)), r.actor && ` by ${actorName(r.actor)}`),
      pods && progress(pods, r.finished)));
}

function allWell(workloads, filtered) {
  if (!workloads) return el("p", { class: "empty card" }, filtered ? "No existing workload matches these filters." : "No workload is recorded yet.");
  const which = `${count(workloads, "workload")}${filtered ? " under these filters" : ""}`;
  if (!upToDate()) return el("p", { class: "empty card" }, `Nothing needed attention in ${which} when last known.`);
  return el("p", { class: "empty card" }, mark("Succeeded"), el("span", {}, `Nothing ${session.live ? "is" : "was"} failed, unhealthy, held or in progress in ${which}.`));
}

export function attention({ items, workloads, partial }, { all, workload, image, actor, commit }) {
  const byLevel = [...Map.groupBy(items, ({ level }) => level)], shown = all ? items : byLevel.flatMap(([, some]) => some.slice(0, fewOfEach));
  return [
    el("h2", {}, "Needs attention", byLevel.map(([level, some]) => pill(level, `${some.length} ${level.toLowerCase()}`)),
      items.length > 0 && el("small", { class: "push" }, `${items.length} of ${count(workloads, "workload")}`)),
    partial && warning(`Only ${count(workloads, "workload")} could be read. Pick a namespace for the rest.`),
    items.length ? el("ul", { class: "list card" }, shown.map(row)) : allWell(workloads, workload || image || actor || commit),
    shown.length < items.length && el("a", { class: "button more", href: changed({ all: "1" }) }, `Show all ${items.length}`),
  ];
}
