// The difference between a rollout's template and the one before, as `rollstamp diff` gives it.
import { el } from "./dom.js";

const kinds = { "+": "added", "-": "removed" };

// emphasised marks the words in which a line differs from its counterpart, if the two are mostly alike.
function emphasised(text, other) {
  if (other === undefined) return text;
  const [own, others] = [text, other].map((line) => line.split(/(?<=[\s:/=@,])|(?=[\s:/=@,])/));
  let head = 0, tail = 0;
  while (head < own.length && own[head] === others[head]) head++;
  while (head + tail < Math.min(own.length, others.length) && own.at(-1 - tail) === others.at(-1 - tail)) tail++;
  const before = own.slice(0, head).join("");
  return before.includes(":") ? [before, el("mark", {}, own.slice(head, own.length - tail).join("")), own.slice(own.length - tail).join("")] : text;
}

// counterpart returns the line that replaced a line or was replaced by it, where a run of lines gave way to as many others.
function counterpart(lines, i) {
  let first = i, end = i;
  while (kinds[lines[first - 1]?.mark]) first--;
  while (kinds[lines[end]?.mark]) end++;
  const half = (end - first) / 2, even = lines[first + half - 1]?.mark === "-" && lines[first + half]?.mark === "+";
  return even ? lines[i < first + half ? i + half : i - half].text : undefined;
}

const line = (mark, content) => el("div", { class: `line ${kinds[mark] ?? ""}` }, el("i", {}, mark), el("span", {}, content));
const block = (title, lines) => el("div", { class: "hunk" }, title && el("div", { class: "path" }, title), lines);

export function diffView({ hunks = [], summary, paths = [], removed = [], added = [] }) {
  return [
    hunks.map(({ path, lines }) => block(path, lines.map(({ mark, text }, i) => line(mark, kinds[mark] ? emphasised(text, counterpart(lines, i)) : text)))),
    removed.length + added.length > 0 && block("Images", [removed.map((image) => line("-", image)), added.map((image) => line("+", image))]),
    paths.length > 0 && block("Changed paths", paths.map((path) => line(" ", path))),
    summary && el("p", { class: "soft" }, summary),
  ];
}
