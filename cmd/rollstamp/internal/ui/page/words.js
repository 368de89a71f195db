// Names, times and lengths of time as the page spells them.

export const second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour;

export const actorName = (name) => name?.replace(/^system:serviceaccount:/, "") || "an unknown actor";
export const place = ({ cluster, namespace }) => (cluster ? `${cluster} / ${namespace}` : namespace);
export const shortDigest = (digest) => digest?.slice(0, 19);
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString()} ${n === 1 ? one : many}`;
export const iso = (time) => new Date(time).toISOString();

export const shortImage = (image) => image?.split("/").pop().replace(/(@sha256:.{12}).*/, "$1");
export const tagOf = (image) => shortImage(image).replace(/^[^:@]*[:@]/, "");

// mainImage is the image that a rollout brought, without its registry and folders.
export const mainImage = (r) => shortImage(r.newImage ?? r.images?.[0]);

// sentence capitalises a message only if it starts with a plain word. Any other may start with the name of a user, an image or a command.
export const sentence = (text = "") => text.replace(/^(the|it|its|no|none|there|this|you|nothing|container|pod) /, (word) => word[0].toUpperCase() + word.slice(1));

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const format = (options) => ((formatter) => (time) => formatter.format(new Date(time)))(new Intl.DateTimeFormat(undefined, options));
export const moment = format({ year: "numeric", month: "short", day: "numeric", ...clock, timeZoneName: "short" });
export const timeOfDay = format(clock);
export const date = format({ weekday: "long", year: "numeric", month: "long", day: "numeric" });

export function lasting(ms) {
  const s = Math.max(0, Math.round(ms / second));
  if (ms < 10 * second) return `${(Math.max(ms, 0) / second).toFixed(1)}s`;
  if (s < 120) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  return s < 172800 ? `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m` : `${Math.floor(s / 86400)}d ${Math.floor((s % 86400) / 3600)}h`;
}

// age is coarser than lasting, so that a list does not flicker with every second.
export function age(ms) {
  if (ms < minute) return `${Math.max(0, Math.floor(ms / second))}s`;
  return ms < hour ? `${Math.floor(ms / minute)}m` : lasting(ms);
}
