// Whether what the page shows is up to date, and what time it is for the history.
import { get, session } from "./api.js";
import { moment } from "./words.js";

const pollInterval = 5000, pollPatience = 10000;
let status = { now: new Date().toISOString() }, skew = 0, unreachable = "", view = {};

// now is by the clock that dates the records. For a backup it stands still, at the last entry.
export const now = () => (session.live ? Date.now() + skew : Date.parse(status.now));

// knownUntil is how far a cluster's history reaches. Nothing that was open then is drawn any further.
export const knownUntil = (cluster) => (status.silent?.[cluster] ? Date.parse(status.silent[cluster]) : now());

function describe() {
  if (!session.live) return ["backup", "Backup", unreachable || `A backup, as of ${moment(now())}.`];
  const why = unreachable || view.failure || (view.stream === "closed" && view.why);
  if (why || view.stream === "closed") return ["down", "Not live", why ? `This view may be out of date: ${why}` : ""];
  if (status.behind) return ["behind", "Behind", `${status.behind}. The latest changes may be missing.`];
  if (view.past) return ["past", "Past period"];
  return view.stream === "open" ? ["live", "Live"] : [];
}

export const upToDate = () => !session.live || !(unreachable || status.behind || view.stream === "closed");

function show() {
  const [state = "", label = "", banner = ""] = describe();
  for (const [id, text] of Object.entries({ link: label, banner })) {
    const element = document.getElementById(id);
    element.className = state;
    if (element.textContent !== text) element.textContent = text;
  }
}

// noteView takes what has changed about the current view: its stream is open or closed, and why; the failure of its last request; and whether its period is past.
export function noteView(changes) {
  view = { ...view, ...changes };
  show();
}

export const resetView = () => noteView({ stream: undefined, why: "", failure: "", past: false });

// A stream stays open while the recorder is stuck or the network has gone quiet, so it alone cannot tell that the view is live.
async function poll() {
  try {
    status = await get("status", {}, AbortSignal.timeout(pollPatience));
    skew = Date.parse(status.now) - Date.now();
    unreachable = "";
  } catch (error) {
    unreachable = error.name === "TimeoutError" ? `${session.name} does not answer` : error.message;
  }
  show();
  if (session.live) setTimeout(poll, pollInterval);
}

// Only a backup cannot be drawn without its time.
const first = poll();
if (!session.live) await first;
