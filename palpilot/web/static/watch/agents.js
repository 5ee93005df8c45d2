// How each agent is doing: its conditions, its record, and its fitness over time.
// A large fleet shows a few. The server lists the most telling first, and a search finds the rest.

import { byId, element, write } from "../common/dom.js";
import { byName, count, duration, number } from "../common/format.js";
import { get } from "../common/server.js";

const MAX_SHOWN = 6; // or one of each kind, if those are more
const CURVE_MS = 2000;
const TONES = { present: "good", lost: "bad", detached: "warn" };
const SVG = "http://www.w3.org/2000/svg";

const find = byId("find");
let curves = new Map(); // of those that are shown, by name
let fetchedAt = -Infinity;
let fetching = false;
let fleet = [];

const note = (...parts) => element("p", { className: "note" }, ...parts);

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** All curves share one scale, which holds zero. */
function curveOf({ points, changes }, [bottom, top]) {
  const [minutes, height] = [points.at(-1)?.[0], top - bottom || 1];
  if (!minutes) return [];
  const frame = { viewBox: `0 ${-top} ${minutes} ${height}`, preserveAspectRatio: "none" };
  const marks = drawn("path", { class: "mark", d: changes.map(([minute]) => `M${minute} ${-top}v${height}`).join("") });
  const line = drawn("path", { d: `M${points.map(([minute, fitness]) => `${minute} ${-fitness}`).join(" ")}` });
  const told = changes.slice(-2).map(([minute, words]) => `at ${duration(60 * minute)}: ${words}`);
  return [
    drawn("svg", { ...frame, role: "img", "aria-label": "Live fitness over time" }, marks, line),
    note(`over ${duration(60 * minutes)}`, ...told.flatMap((text) => [" · ", element("span", { className: "change" }, text)])),
  ];
}

/** One point is mostly luck, so this is the mean of the curve's last quarter, since its last change. */
function lately({ points, changes }) {
  if (!points.length) return [];
  const since = Math.max(0.75 * points.at(-1)[0], ...changes.map(([minute]) => minute));
  const recent = points.filter(([minute]) => minute >= since);
  const mean = recent.reduce((sum, [, fitness]) => sum + fitness, 0) / recent.length;
  return [element("b", {}, number(mean)), element("span", { className: "note" }, " fitness lately")];
}

function row(agent, scale) {
  const { state, activity, fps, late_frames: late, beliefs, grounds, kills, deaths, trials, live_mean: mean } = agent;
  const curve = curves.get(agent.agent) ?? { points: [], changes: [] };
  const pace = state === "present" ? [activity, fps && `${fps.toFixed(1)} FPS`] : [];
  const doing = [...pace, late && count(late, "late frame")].filter(Boolean).join(" · ");
  const fights = kills || deaths ? `${number(kills)} : ${number(deaths)} kills to deaths` : "";
  const tried = trials ? `${count(trials, "trial")}${mean == null ? "" : `, mean ${number(mean)}`}` : "";
  const pill = element("span", { className: `pill ${TONES[state] ?? ""}` }, state);
  const believed = element("p", {}, beliefs.join("; ") || "no difference from the simulator");
  return element(
    "div",
    { className: "agent" },
    element("div", {}, element("b", {}, agent.agent), " ", pill, note(doing)),
    element("div", {}, ...(grounds ? [believed, note(grounds)] : [])),
    element("div", {}, ...lately(curve), note(fights), note(tried)),
    element("div", { className: "curve" }, ...curveOf(curve, scale)),
  );
}

async function fetchCurves(names) {
  const isFresh = performance.now() - fetchedAt < CURVE_MS && names.every((name) => curves.has(name));
  if (fetching || isFresh) return;
  fetching = true;
  const asked = Promise.all(names.map(async (agent) => [agent, await get("/api/curve", { agent })]));
  const answers = await asked.catch(() => null); // the header tells of a server that fails
  [fetching, fetchedAt] = [false, performance.now()];
  if (!answers) return;
  curves = new Map(answers);
  showAgents(fleet);
}

export function showAgents(agents) {
  fleet = agents;
  byId("agents-card").hidden = !agents.length;
  const kinds = new Set(agents.map(({ group }) => group ?? 0)).size;
  const most = Math.max(MAX_SHOWN, kinds);
  find.hidden = agents.length <= most && !find.value;
  const wanted = find.value.trim().toLowerCase();
  const found = agents.filter(({ agent, state, beliefs }) => [agent, state, ...beliefs].join("\n").toLowerCase().includes(wanted));
  const shown = found.slice(0, most).sort(byName);
  const states = [...Map.groupBy(agents, ({ state }) => state)].map(([state, alike]) => `${number(alike.length)} ${state}`);
  const which = wanted ? `${number(found.length)} found` : "shown are one of each kind, and the worst in live trials";
  write(byId("agents-note"), find.hidden ? "" : `${states.join(", ")}; ${which}`);
  const values = shown.flatMap(({ agent }) => curves.get(agent)?.points ?? []).map(([, fitness]) => fitness);
  const rows = shown.map((agent) => row(agent, [Math.min(0, ...values), Math.max(0, ...values)]));
  byId("agents").replaceChildren(...rows);
  fetchCurves(shown.map(({ agent }) => agent));
}

find.oninput = () => showAgents(fleet);
