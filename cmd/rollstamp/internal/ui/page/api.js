const query = (parameters) => new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));

async function request(path, parameters, signal) {
  const response = await fetch(`api/${path}?${query(parameters)}`, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("rollstamp ui has stopped; start it again, and use the address that it prints");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export const get = async (path, parameters = {}, signal) => (await request(path, parameters, signal)).json();

export const session = await get("session");

export function showLink(state, text, why = "") {
  Object.assign(document.getElementById("link"), { className: state, textContent: text, title: why });
}

const firstDelay = 1000, lastDelay = 30000;
let delay = firstDelay;

// follow calls each with every change. When the stream ends it calls again, since changes may have been missed.
export async function follow(parameters, signal, each, again) {
  if (!session.live) return;
  // A browser allows six connections to a server, so a tab that is out of sight gives its own up.
  const hidden = new AbortController(), open = AbortSignal.any([signal, hidden.signal]);
  if (document.hidden) hidden.abort();
  document.addEventListener("visibilitychange", () => hidden.abort(), { signal: open });
  let why = "";
  try {
    const reader = (await request("changes", parameters, open)).body.pipeThrough(new TextDecoderStream()).getReader();
    showLink("live", "Live");
    delay = firstDelay;
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      lines.forEach((line) => each(JSON.parse(line)));
    }
  } catch (error) {
    why = error.message;
  }
  hidden.abort();
  retry(signal, again, why);
}

export function retry(signal, again, why = "") {
  if (signal.aborted || !session.live) return;
  showLink("down", "Not live", why);
  if (document.hidden) document.addEventListener("visibilitychange", again, { once: true, signal });
  else setTimeout(() => signal.aborted || again(), (delay = Math.min(2 * delay, lastDelay)));
}
