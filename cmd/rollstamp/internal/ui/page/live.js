// Keeping a view up to date.
import { request, session } from "./api.js";
import { noteView } from "./status.js";

const firstDelay = 500, lastDelay = 15000, minRefresh = 500;
let delay = firstDelay;

// follow calls opened once it is watching, and then each with every change. When the stream ends it calls again, since changes may have been missed.
export async function follow(parameters, signal, { opened, each, again }) {
  if (!session.live) return;
  // A browser allows six connections to a server, so a tab that is out of sight gives its own up.
  const hidden = new AbortController(), open = AbortSignal.any([signal, hidden.signal]);
  if (document.hidden) hidden.abort();
  document.addEventListener("visibilitychange", () => hidden.abort(), { signal: open });
  let why = "";
  try {
    const reader = (await request("changes", parameters, open)).body.pipeThrough(new TextDecoderStream()).getReader();
    noteView({ stream: "open" });
    delay = firstDelay;
    opened?.();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      lines.forEach((line) => each(JSON.parse(line)));
    }
  } catch (error) {
    if (!open.aborted) why = error.message;
  }
  hidden.abort();
  retry(signal, again, why);
}

export function retry(signal, again, why = "") {
  if (signal.aborted || !session.live) return;
  noteView({ stream: "closed", why });
  if (document.hidden) document.addEventListener("visibilitychange", again, { once: true, signal });
  else setTimeout(() => signal.aborted || again(), (delay = Math.min(2 * delay, lastDelay)));
}

// paced returns a function that has load run soon, one run at a time. It rests for longer after a slow run, and tries again after one that returns false.
export function paced(load, signal) {
  let running = false, wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted && !signal.aborted; ) {
      wanted = false;
      const began = performance.now(), failed = (await load()) === false && session.live;
      wanted ||= failed;
      await new Promise((resolve) => setTimeout(resolve, Math.max(failed ? 5000 : minRefresh, 3 * (performance.now() - began))));
    }
    running = false;
  };
}

// onChange calls refresh whenever a selected rollout may have changed. That includes the time before the stream opened.
export function onChange(parameters, signal, refresh) {
  follow(parameters, signal, { opened: refresh, each: refresh, again: () => onChange(parameters, signal, refresh) });
}

// eachSecond keeps what depends on the time moving.
export function eachSecond(draw, signal) {
  if (!session.live || signal.aborted) return;
  const ticker = setInterval(() => document.hidden || draw(), 1000);
  signal.addEventListener("abort", () => clearInterval(ticker));
}
