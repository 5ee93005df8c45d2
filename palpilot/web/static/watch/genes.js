// The champion's genes: what each does and its place in its range, or a picture of a long row.

import { byId, colour, element, write } from "../common/dom.js";
import { championName, number } from "../common/format.js";

const PICTURE_ASPECT = 10; // cells across, for each one down

/** A gene may be a number, a row of them, or whatever its pilot shows in a champion file. */
function inWords(value) {
  if (typeof value === "number") return number(value);
  if (Array.isArray(value)) return value.map(inWords).join(", ");
  if (typeof value !== "object" || value === null) return String(value);
  const parts = Object.entries(value).filter(([, part]) => part !== false);
  return parts.map(([name, part]) => (part === true ? name : `${name}: ${inWords(part)}`)).join(" · ");
}

/** A cell for each number from -1 to 1, in reading order. */
function picture(cells) {
  const width = Math.min(cells.length, Math.ceil(Math.sqrt(cells.length * PICTURE_ASPECT)));
  const canvas = element("canvas", { width, height: Math.ceil(cells.length / width), role: "img" });
  const context = canvas.getContext("2d");
  cells.forEach((cell, place) => {
    context.fillStyle = colour(cell < 0 ? "theirs" : "ours");
    context.globalAlpha = Math.abs(cell);
    context.fillRect(place % width, Math.floor(place / width), 1, 1);
  });
  return canvas;
}

function entry({ name, value, range, about, cells, count, lowest, highest }) {
  const summary = () => `${number(count)} numbers, from ${number(lowest)} (orange) to ${number(highest)} (blue)`;
  const parts = [element("dt", {}, name), element("dd", {}, cells ? summary() : inWords(value))];
  if (cells) parts.push(element("dd", { className: "across" }, picture(cells)));
  if (range && typeof value === "number") {
    const [low, high] = range;
    const bar = element("progress", { value: (value - low) / (high - low) });
    parts.push(element("dd", { className: "across", title: `from ${number(low)} to ${number(high)}` }, bar));
  }
  if (about) parts.push(element("dd", { className: "across about" }, about));
  return element("div", { className: cells ? "drawn" : typeof value === "object" ? "long" : "" }, ...parts);
}

let shown; // the id of the champion

export function showGenes(champion, details) {
  byId("champion-card").hidden = !details?.genes.length;
  write(byId("champion"), champion ? `${champion.id}, of ${championName(champion)}` : "");
  if (!details || details.champion === shown) return;
  shown = details.champion;
  byId("genes").replaceChildren(...details.genes.map(entry));
  byId("inputs").replaceChildren(...details.inputs.map(entry));
  byId("inputs-part").hidden = !details.inputs.length;
}
