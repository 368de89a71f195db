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

export function showLink(state, text) {
  Object.assign(document.getElementById("link"), { className: state, textContent: text });
}

// follow calls each with every change. When the stream ends it calls again, since changes may have been missed.
export async function follow(parameters, signal, each, again) {
  if (!session.live) return;
  try {
    const reader = (await request("changes", parameters, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
    showLink("live", "Live");
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      lines.forEach((line) => each(JSON.parse(line)));
    }
  } catch {
    // Asking again shows what is wrong.
  }
  retry(signal, again);
}

export function retry(signal, again) {
  if (signal.aborted || !session.live) return;
  showLink("down", "Reconnecting");
  setTimeout(() => signal.aborted || again(), 2000);
}
