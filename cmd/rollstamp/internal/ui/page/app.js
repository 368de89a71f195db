// The address is the whole state of a view: #/?filters or #/rollouts/ID.
import { session, showLink } from "./api.js";
import { rolloutLink } from "./dom.js";
import { showRollout } from "./rollout.js";
import { showTimeline } from "./timeline.js";

const main = document.querySelector("main");
const search = document.getElementById("search");
let leaving = new AbortController();
let lastTimeline = "#/";

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [path, parameters] = location.hash.slice(1).split("?");
  const id = path.match(/^\/rollouts\/(\w+)$/)?.[1];
  if (id) {
    showRollout(main, id, lastTimeline, leaving.signal);
  } else {
    lastTimeline = location.hash || "#/";
    showTimeline(main, Object.fromEntries(new URLSearchParams(parameters)), leaving.signal);
  }
}

search.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = search.text.value.trim().split("/").pop();
  if (!text) return;
  location.hash = /^[0-7][0-9a-z]{25}$/i.test(text) ? rolloutLink(text.toLowerCase()) : `#/?${new URLSearchParams({ commit: text })}`;
  search.reset();
  main.focus();
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    search.text.focus();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.colorScheme = dark ? "light" : "dark";
});

document.documentElement.style.colorScheme = localStorage.theme ?? "";
document.getElementById("source").textContent = session.name;
if (!session.live) showLink("backup", "Backup");
addEventListener("hashchange", route);
route();
