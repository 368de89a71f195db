// The address is the whole state of a view: #/overview?filters, #/timeline?filters, #/rollouts/ID or #/search?q=TEXT.
import { session } from "./api.js";

// These hold for the overview and the timeline alike.
export const filterNames = ["namespace", "workload", "image", "actor", "commit"];

export function current() {
  const [, path, query = ""] = location.hash.match(/^#?\/?([^?]*)(?:\?(.*))?/s), parameters = Object.fromEntries(new URLSearchParams(query));
  const id = path.match(/^rollouts\/(\w+)$/)?.[1];
  if (id) return { view: "rollout", parameters: { id } };
  // The timeline's address was #/?filters before there was an overview.
  if (!path && location.hash.includes("?")) return { view: "timeline", parameters };
  return { view: ["timeline", "search"].includes(path) ? path : "overview", parameters };
}

export function link(view, parameters = {}) {
  // An empty namespace is kept where it overrides the one that the page started on.
  const kept = Object.entries(parameters).filter(([name, value]) => value || (name === "namespace" && value === "" && session.namespace));
  return `#/${view}${kept.length ? `?${new URLSearchParams(kept)}` : ""}`;
}

export const rolloutLink = (id) => `#/rollouts/${encodeURIComponent(id)}`;

// changed is the address of the current view with other parameters.
export const changed = (changes) => link(current().view, { ...current().parameters, ...changes });
export const go = (changes) => (location.hash = changed(changes));

export const filtersOf = (parameters) => ({ ...Object.fromEntries(filterNames.map((name) => [name, parameters[name]])), namespace: parameters.namespace ?? session.namespace });
