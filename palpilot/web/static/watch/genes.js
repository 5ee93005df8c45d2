// The champion's parameters, each with its place in its range.

import { byId, element, write } from "../common/dom.js";
import { number } from "../common/format.js";

/** A gene may be a number, a row of them, or whatever its pilot shows in a champion file. */
function inWords(value) {
  if (typeof value === "number") return number(value);
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  if (typeof value !== "object" || value === null) return String(value);
  const parts = Object.entries(value).filter(([, part]) => part !== false);
  return parts.map(([name, part]) => (part === true ? name : `${name}: ${inWords(part)}`)).join(" · ");
}

function entry(name, value, range) {
  const parts = [element("dt", {}, name), element("dd", {}, inWords(value))];
  if (range && typeof value === "number") {
    const [low, high] = range;
    const bar = element("progress", { value: (value - low) / (high - low) });
    parts.push(element("dd", { className: "meter", title: `from ${low} to ${high}` }, bar));
  }
  return element("div", { className: typeof value === "object" ? "long" : "" }, ...parts);
}

export function showGenes(champion, details) {
  const entries = Object.entries(details?.genes ?? {});
  const origin = champion?.round ? `chosen in round ${champion.round}` : "the best in simulation";
  write(byId("champion"), champion ? `${champion.id}, of generation ${champion.generation}, ${origin}` : "");
  byId("no-genes").hidden = entries.length > 0;
  byId("genes").replaceChildren(...entries.map(([name, it]) => entry(name, it, details.ranges[name])));
}
