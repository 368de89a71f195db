// The header, and which view the address names.
import { current, filterNames, link } from "./address.js";
import { session } from "./api.js";
import { showOverview } from "./overview.js";
import { keepPlace, restorePlace } from "./place.js";
import { showRollout } from "./rollout.js";
import { showSearch } from "./search.js";
import { resetView } from "./status.js";
import { showTimeline } from "./timeline.js";

const views = { overview: showOverview, timeline: showTimeline, rollout: showRollout, search: showSearch };
const main = document.querySelector("main"), header = document.querySelector("header"), search = document.getElementById("search");
let leaving = new AbortController(), shown, back = { view: "overview", href: "#/" };

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController()), { view, parameters } = current(), sameView = view === shown?.view;
  if (shown) keepPlace(shown.href);
  shown = { view, href: location.hash || "#/" };
  if (view === "overview" || view === "timeline") back = shown;
  resetView();
  showTabs(view, parameters);
  if (view !== "search") search.reset();
  header.classList.toggle("searching", view === "search");
  // Each view returns once it has been drawn.
  await views[view](main, parameters, signal, back);
  if (signal.aborted) return;
  // A search that went straight to its one match is nothing to go back to.
  if (current().view === "search") back = shown;
  restorePlace(shown.href, sameView && view !== "rollout");
}

function showTabs(view, parameters) {
  const filters = Object.fromEntries(filterNames.map((name) => [name, parameters[name]]));
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.id === view ? "page" : null;
    if (view === "overview" || view === "timeline") tab.href = tab.id === view ? location.hash || "#/" : link(tab.id, filters);
  }
}

function startSearch() {
  header.classList.add("searching");
  search.text.select();
  search.text.focus();
}

search.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!search.text.value.trim()) return;
  const address = link("search", { q: search.text.value.trim() });
  if (location.hash === address) route();
  location.hash = address;
  main.focus();
});

document.getElementById("find").addEventListener("click", () => (header.classList.contains("searching") ? header.classList.remove("searching") : startSearch()));
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    startSearch();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.colorScheme = dark ? "light" : "dark";
});

document.documentElement.style.colorScheme = localStorage.theme ?? "";
Object.assign(document.getElementById("source"), { textContent: session.name, title: session.name });
addEventListener("hashchange", route);
route();
