// What a text names: rollouts, workloads, people, images and commits.
import { link, rolloutLink } from "./address.js";
import { get, session } from "./api.js";
import { el, fill } from "./dom.js";
import { isPlainScale, markOf, notice, outcome, warning } from "./parts.js";
import { actorName, mainImage, moment, place } from "./words.js";

const headings = { rollout: "Rollouts", workload: "Workloads", actor: "People and service accounts", image: "Images", commit: "Commits" };

const linkTo = ({ type, value, namespace }) => (type === "rollout" ? rolloutLink(value) : link("overview", { namespace, [type]: value }));

function row(match) {
  const r = match.latest;
  return el("li", { class: "match" },
    el("div", { class: "title" }, el("a", { class: "cover", href: linkTo(match) }, match.value), match.namespace && el("small", {}, match.namespace)),
    r && el("div", { class: "latest" }, markOf(r), el("span", {}, match.type !== "rollout" && "Latest: ",
      [isPlainScale(r) ? "Scaled" : outcome(r), match.type !== "workload" && `${r.workload} in ${place(r)}`, mainImage(r), actorName(r.actor), moment(r.started)].filter(Boolean).join(" · "))));
}

export async function showSearch(main, { q = "" }, signal) {
  document.querySelector("#search input").value = q;
  document.title = `${q} · Rollstamp`;
  if (!q) return void fill(main, notice("Search", "Type or paste a workload, an image, a person, a commit or a rollout ID."));
  fill(main, notice("Searching", q));
  try {
    const { matches, partial } = await get("search", { q, namespace: session.namespace }, signal);
    // Replacing the address keeps Back from landing on a search that goes forward again.
    if (matches.length === 1) return location.replace(linkTo(matches[0]));
    const where = session.namespace ? ` in namespace ${session.namespace}` : "";
    fill(main, el("div", { class: "search page" },
      partial && warning("The search stopped before it reached the oldest rollouts."),
      !matches.length && notice("Nothing found", `No workload, image, person, commit or rollout ID${where} matches “${q}”. An ID needs its first six characters, and a commit its first four.`),
      [...Map.groupBy(matches, ({ type }) => type)].map(([type, some]) => el("section", {}, el("h2", {}, headings[type]), el("ul", { class: "list card" }, some.map(row))))));
  } catch (error) {
    if (!signal.aborted) fill(main, notice("The search failed", error.message));
  }
}
