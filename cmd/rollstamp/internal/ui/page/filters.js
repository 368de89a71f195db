// The row of filters above the overview and the timeline. On a phone it folds into a button, and only the filters that are set stay in sight.
import { filtersOf, go } from "./address.js";
import { el, patch } from "./dom.js";
import { actorName } from "./words.js";

const fields = {
  namespace: ["Namespace", "All", (r) => r.namespace],
  workload: ["Workload", "Any", (r) => r.workload],
  image: ["Image", "Any", (r) => r.newImage ?? r.images?.[0]],
  actor: ["Actor", "Anyone", (r) => r.actor && actorName(r.actor)],
};

export const labelled = (label, control) => el("label", { class: "field" }, el("span", {}, label), control);
export const setFilter = ({ target }) => go({ [target.name]: target.value.trim() });

export class Filters {
  #chips = el("div", { class: "chips" });
  #lists = Object.fromEntries(Object.keys(fields).map((name) => [name, el("datalist", { id: `${name}s` })]));

  // extra are a view's own fields, and beside stays in sight when the fields are folded away.
  constructor(extra, beside) {
    const toggle = el("button", { type: "button", class: "toggle", "aria-expanded": "false", onclick: () => toggle.setAttribute("aria-expanded", this.root.classList.toggle("open")) }, "Filter");
    const inputs = Object.entries(fields).map(([name, [label, placeholder]]) =>
      labelled(label, el("input", { name, placeholder, list: `${name}s`, autocomplete: "off", autocapitalize: "none", spellcheck: "false", onchange: setFilter })));
    this.root = el("form", { class: "controls", onsubmit: (event) => event.preventDefault() }, toggle, el("div", { class: "fields" }, inputs, extra), beside, this.#chips, Object.values(this.#lists));
  }

  show(parameters) {
    const values = { ...filtersOf(parameters), state: parameters.state };
    for (const [name, value = ""] of Object.entries(values)) {
      if (this.root.elements[name]) this.root.elements[name].value = value;
    }
    patch(this.#chips, Object.entries(values).map(([name, value]) => value &&
      el("button", { type: "button", class: name === "commit" ? "chip always" : "chip", "aria-label": `Clear the filter ${name} ${value}`, onclick: () => go({ [name]: "" }) }, el("small", {}, name), value, el("small", {}, "✕"))));
  }

  suggest(rollouts) {
    for (const [name, [, , of]] of Object.entries(fields)) {
      patch(this.#lists[name], [...new Set(rollouts.map(of))].filter(Boolean).slice(0, 100).sort().map((value) => el("option", { value })));
    }
  }
}
