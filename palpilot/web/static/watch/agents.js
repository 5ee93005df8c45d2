// The table of agents.

import { byId, element } from "../common/dom.js";
import { number } from "../common/format.js";

const TONES = { present: "good", lost: "bad", detached: "warn" };
const isPresent = ({ state }) => state === "present";

const COLUMNS = {
  agent: ({ agent }) => element("span", { title: agent }, agent),
  state: ({ state }) => element("span", { className: `pill ${TONES[state] ?? ""}` }, state),
  doing: ({ activity }) => activity || "–",
  FPS: (it) => (it.fps && isPresent(it) ? it.fps.toFixed(1) : "–"),
  "late frames": (it) => number(it.late_frames),
  trials: (it) => number(it.trials),
  "live mean": (it) => number(it.live_mean),
};

const table = byId("agents");
const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
table.tHead.append(row("th", Object.keys(COLUMNS)));

export function showAgents(agents) {
  byId("agents-card").hidden = !agents.length;
  const rows = agents.map((agent) => row("td", Object.values(COLUMNS).map((cell) => cell(agent))));
  table.tBodies[0].replaceChildren(...rows);
}
