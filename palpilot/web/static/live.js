// The arena of the chosen agent. While no learner runs, the champion is replayed in its place.

import { animate, byId, offer, write } from "./dom.js";
import { Film } from "./replays.js";
import { FPS } from "./format.js";
import { Reel } from "./buffer.js";
import { Line } from "./server.js";
import { Stage } from "./stage.js";

const QUIET_MS = 3000;
const [card, agentList, arenaNumber] = ["arena", "agent", "arena-number"].map(byId);
const stage = new Stage(card);
const reel = new Reel(2);
const film = new Film(stage);
const line = new Line("/api/arena", { opened: () => line.send(view), heard });

let view = null; // what the server is asked for
let heardAt = 0;
let encore = null; // the game that is replayed in place of a live one, and how far it is
let known = [{ agents: [] }, null];

function heard(news) {
  const wanted = JSON.stringify(news.view) === JSON.stringify(view);
  reel.add(wanted ? news : { chart: news.chart });
  if (!wanted) return;
  heardAt = performance.now();
  stage.say(null);
}

function watch(wanted) {
  if (JSON.stringify(wanted) === JSON.stringify(view)) return;
  [view, heardAt] = [wanted, performance.now()];
  line.send(view);
  reel.clear();
  stage.clear();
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
  if (performance.now() - heardAt > QUIET_MS) return "No frames are coming from this agent.";
  return reel.scenes.length ? null : "Calling the agent…";
}

export function showArena(status, details) {
  known = [status, details];
  card.hidden = details?.replays === null;
  byId("plots").classList.toggle("wide", card.hidden);
  const present = status.agents.filter(({ state }) => state === "present" && !card.hidden);
  watch(chooseView(present));
  const over = ["done", "stopped"].includes(status.state);
  if (over && status.champion && details?.replays?.runs_a_file === false) {
    const game = { round: status.champion.round, opponent: details.replays.opponents[0] };
    encore = { seed: 1, frame: 0, ...encore, game: { ...game, champion: status.champion.id } };
    film.load({ ...encore.game, seed: encore.seed });
  } else {
    encore = null;
    film.unload();
    stage.say(whyEmpty(status));
  }
  write(byId("arena-title"), encore ? "The champion, replayed in simulation" : "Live arena");
}

animate(card, (seconds) => {
  stage.showsSenses = byId("arena-senses").checked;
  if (!encore) {
    reel.advance(seconds);
    stage.draw(reel.walls, reel.scenes, reel.position);
  } else if (film.scenes.length) {
    film.show((encore.frame += seconds * FPS));
    if (encore.frame < film.scenes.length) return;
    film.unload();
    encore = { seed: encore.seed + 1, frame: 0 };
  }
});

agentList.onchange = arenaNumber.onchange = () => showArena(...known);
document.addEventListener("visibilitychange", () => document.hidden && watch(null));
