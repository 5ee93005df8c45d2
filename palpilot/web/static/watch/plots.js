// The learning curves, and simulated against live fitness.

import { byId, colour, element, write } from "../common/dom.js";

const MAX_NAMED_AGENTS = 6;
const AGENT_COLOURS = ["good", "ours", "theirs", "warn", "simulated", "bad"];
const CONFIG = { displayModeBar: false };

// Plotly is large, so the rest of the page does not wait for it.
const loaded = new Promise((onload) => {
  document.head.append(element("script", { src: "/plotly.min.js", onload }));
});

/** Plotly reads a little HTML in its labels. */
const asText = (name) => name.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

const column = (rows, name) => rows.map((row) => row[name]);

function axis(text) {
  const line = colour("line");
  const title = { text, standoff: 8 };
  return { title, gridcolor: line, zerolinecolor: line, automargin: true, hoverformat: ",.5~r" };
}

async function plot(id, traces, layout) {
  await loaded;
  const node = byId(id);
  const card = node.closest(".card");
  card.hidden = !traces.some((trace) => trace.x.length);
  if (card.hidden) return;
  const usual = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", color: colour("dim"), size: 12 },
    margin: { l: 48, r: 6, t: 4, b: 36 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: colour("page"), font: { color: colour("text") } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: id, // new data leaves the reader's zoom alone
  };
  await Plotly.react(node, traces, { ...usual, ...layout }, CONFIG);
}

function simulated(generations, name, field, line) {
  // An empty point breaks the line between two groups of agents.
  const groups = [...Map.groupBy(generations, (row) => row.group_number).values()];
  const rows = groups.flatMap((group) => [{}, ...group]).slice(1);
  const [x, y] = [column(rows, "number"), column(rows, field)];
  const mode = x.length > 1 ? "lines" : "markers";
  return { name, x, y, mode, line: { color: colour("simulated"), ...line }, opacity: line.opacity };
}

function live(rounds, name, mode, marker) {
  const array = rounds.map(({ high, mean }) => high - mean);
  const error = { array, color: marker.color, thickness: 1, width: 2 };
  const [x, y] = [column(rounds, "generation"), column(rounds, "mean")];
  return { name, x, y, mode, marker, error_y: error, line: { width: 1.5 } };
}

function drawCurves({ generations, rounds, closings, averaged }) {
  const several = new Set(column(generations, "group_number")).size > 1;
  const traces = [
    simulated(generations, `simulated mean${several ? ", for each kind of agent" : ""}`, "mean_fitness", { width: 2 }),
    simulated(several ? [] : generations, "simulated best", "best_fitness", { width: 1, opacity: 0.45 }),
    live(rounds, "live mean, 95%", "lines+markers", { color: colour("good"), size: 6 }),
    live(closings, "champion, live", "markers", { color: colour("warn"), size: 10, symbol: "diamond" }),
  ];
  write(byId("curves-note"), averaged ? "averaged over stretches of generations" : "");
  const yaxis = { ...axis("fitness"), rangemode: "tozero" };
  return plot("curves", traces, { xaxis: axis("generation"), yaxis, hovermode: "x unified" });
}

function drawScatter({ trials }, openRound) {
  const named = new Set(column(trials, "agent")).size <= MAX_NAMED_AGENTS;
  const groups = Map.groupBy(trials, ({ agent }) => (named ? agent : "all agents"));
  const traces = [...groups.keys()].sort().map((agent, index) => ({
    name: asText(agent),
    x: column(groups.get(agent), "sim_fitness"),
    y: column(groups.get(agent), "fitness"),
    mode: "markers",
    marker: { color: colour(AGENT_COLOURS[index]), size: 7, opacity: 0.8 },
  }));
  if (trials.length) {
    const ends = [Math.min, Math.max].map((end) => end(...column(trials, "sim_fitness")));
    const line = { color: colour("dim"), width: 1, dash: "dot" };
    traces.push({ name: "live = simulated", x: ends, y: ends, mode: "lines", line, hoverinfo: "skip" });
  }
  const round = trials[0]?.round;
  const progress = round === openRound ? "so far; short trials come in first" : "a dot for each trial";
  write(byId("scatter-note"), round ? `round ${round}, ${progress}` : "");
  return plot("scatter", traces, { xaxis: axis("simulated fitness"), yaxis: axis("live fitness") });
}

export function showPlots(details, openRound) {
  const data = details ?? { generations: [], rounds: [], closings: [], trials: [] };
  return Promise.all([drawCurves(data), drawScatter(data, openRound)]);
}

for (const node of ["curves", "scatter"].map(byId)) {
  new ResizeObserver(() => node.data && node.clientWidth && Plotly.Plots.resize(node)).observe(node);
}
