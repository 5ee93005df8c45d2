// The arena of the chosen agent. While no learner runs, the champion is replayed in its place.

import { animate, byId, offer, write } from "../common/dom.js";
import { Recording } from "./recording.js";
import { FPS, byName, championName } from "../common/format.js";
import { SceneBuffer } from "../arena/buffer.js";
import { ReconnectingSocket } from "../common/server.js";
import { ArenaCanvas } from "../arena/canvas.js";

const QUIET_MS = 3000;
const [card, agentList, arenaNumber] = ["arena", "agent", "arena-number"].map(byId);
const arena = new ArenaCanvas(card);
const buffer = new SceneBuffer(2);
const recording = new Recording(arena);
const socket = new ReconnectingSocket("/api/arena", { onOpen: () => socket.send(view), onMessage });

let view = null; // what the server is asked for
let receivedAt = 0;
let idleReplay = null; // the game that is replayed in place of a live one, and how far it is
let known = [{ agents: [] }, null];

function onMessage(update) {
  const wanted = JSON.stringify(update.view) === JSON.stringify(view);
  buffer.add(wanted ? update : { map: update.map });
  if (!wanted) return;
  receivedAt = performance.now();
  arena.say(null);
}

function watch(wanted) {
  if (JSON.stringify(wanted) === JSON.stringify(view)) return;
  [view, receivedAt] = [wanted, performance.now()];
  socket.send(view);
  buffer.clear();
  arena.clear();
}

function chooseView(present) {
  offer(agentList, present.map(({ agent }) => [agent, agent]));
  const chosen = present.find(({ agent }) => agent === agentList.value);
  agentList.hidden = !chosen;
  byId("arena-choice").hidden = !(chosen?.arenas > 1);
  if (!chosen || document.hidden) return null;
  arenaNumber.max = chosen.arenas;
  const number = Math.min(Math.max(Math.floor(arenaNumber.value), 1), chosen.arenas);
  if (arenaNumber.value) arenaNumber.value = number;
  return { agent: chosen.agent, arena: number - 1 };
}

function whyEmpty(status) {
  if (status.state === "empty") return "No run has begun in this directory yet.";
  if (status.state === "done") return "The run is done. Its champions can be replayed below.";
  if (status.state === "stopped") return "The learner is not running.";
  if (status.lacks_keys) return "This learner uses keys. Start palpilot watch with --keys to see its arenas.";
  if (!view) return "Waiting for an agent.";
  if (performance.now() - receivedAt > QUIET_MS) return "No frames are coming from this agent.";
  return buffer.scenes.length ? null : "Calling the agent…";
}

export function showArena(status, details) {
  known = [status, details];
  card.hidden = details?.replays === null;
  byId("plots").classList.toggle("wide", card.hidden);
  const present = status.agents.filter(({ state }) => state === "present" && !card.hidden);
  watch(chooseView(present.sort(byName)));
  const over = ["done", "stopped"].includes(status.state);
  if (over && status.champion && details?.replays?.runs_a_file === false) {
    const game = { round: status.champion.round, opponent: details.replays.opponents[0] };
    idleReplay = { seed: 1, frame: 0, ...idleReplay, game: { ...game, champion: status.champion.id } };
    recording.load({ ...idleReplay.game, seed: idleReplay.seed });
  } else {
    idleReplay = null;
    recording.unload();
    arena.say(whyEmpty(status));
  }
  write(byId("arena-title"), idleReplay ? `The champion of ${championName(status.champion)}, replayed` : "Live arena");
}

animate(card, (seconds) => {
  arena.showsSenses = byId("arena-senses").checked;
  if (!idleReplay) {
    buffer.advance(seconds);
    arena.draw(buffer.walls, buffer.scenes, buffer.position);
  } else if (recording.scenes.length) {
    recording.show((idleReplay.frame += seconds * FPS));
    if (idleReplay.frame < recording.scenes.length) return;
    recording.unload();
    idleReplay = { seed: idleReplay.seed + 1, frame: 0 };
  }
});

agentList.onchange = arenaNumber.onchange = () => showArena(...known);
document.addEventListener("visibilitychange", () => document.hidden && watch(null));
