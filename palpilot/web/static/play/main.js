// The play page.

import { animate, byId, showPill, write } from "../common/dom.js";
import { clock, count } from "../common/format.js";
import { followKeys } from "./keys.js";
import { SceneBuffer } from "../arena/buffer.js";
import { ReconnectingSocket } from "../common/server.js";
import { ArenaCanvas } from "../arena/canvas.js";

const PERSON = "person"; // the name of the player's ship
const PHASES = {
  waiting: { overlay: "Waiting for the learner…", pill: ["waiting for the learner", "warn"] },
  away: { overlay: "Press a key to fly. Yours is the orange ship marked “you”.", pill: ["paused", "warn"] },
  ready: { overlay: null, pill: ["get ready", "warn"] },
  flying: { overlay: null, pill: ["flying", "good"] },
  cut: { overlay: "The game's server does not answer.", pill: ["no connection", "bad"] },
  replaced: { overlay: "The game has moved to another tab. Reload to take it back.", pill: ["moved", "bad"] },
};

// What to say when a count rises. The first that fits is said.
const EVENTS = { kills: "You shot it down!", enemy_kills: "It shot you down.", deaths: "You died.", enemy_deaths: "It died." };
const EVENT_MS = 1500;

let lastScore = null;
let shown = { text: "", until: 0 };

const arena = new ArenaCanvas(byId("arena"));
const buffer = new SceneBuffer(0.5);
const socket = new ReconnectingSocket("/api/game", { onMessage, onClose: () => showPhase("cut") });

function showPhase(name) {
  arena.say(PHASES[name].overlay);
  showPill(byId("state"), ...PHASES[name].pill);
}

function showScore({ enemy, score }) {
  write(byId("enemy"), enemy);
  write(byId("kills"), score.kills);
  write(byId("enemy-kills"), score.enemy_kills);
  write(byId("deaths"), count(score.deaths, "death"));
  write(byId("enemy-deaths"), count(score.enemy_deaths, "death"));
}

function showEvent({ score, phase }) {
  const risen = Object.keys(EVENTS).find((name) => score[name] > lastScore?.[name]);
  if (risen) shown = { text: EVENTS[risen], until: performance.now() + EVENT_MS };
  lastScore = score;
  const parts = [performance.now() < shown.until && shown.text, phase === "ready" && "Get ready…"];
  write(byId("event"), parts.filter(Boolean).join(" "));
}

function whatIsFlying({ learning, scene }) {
  if (!learning.connected) return "The learner is away. Its last champion flies on.";
  if (!learning.trials) return "It watches how you fly, and its better pilots take over as you play.";
  if (scene.trial == null) return "You face the champion. This game is not a trial.";
  return `Round ${learning.round}: a trial, with ${clock(scene.frames_left)} left.`;
}

function showLearning(update) {
  const { trials, minutes } = update.learning;
  const { trials_scored: scored, trials_dropped: dropped } = update.score;
  byId("learning").hidden = false;
  write(byId("now"), whatIsFlying(update));
  const length = `A round is ${count(trials, "trial")}: up to ${count(minutes, "minute")} of your flying.`;
  write(byId("round-length"), trials ? length : "");
  const counted = `${count(scored, "trial")} scored; ${dropped} not scored because you left.`;
  write(byId("counted"), trials ? counted : "");
}

function onMessage(update) {
  if (update.replaced) {
    socket.close();
    showPhase("replaced");
    return;
  }
  buffer.add(update);
  showPhase(update.phase ?? "waiting");
  write(byId("against"), `you against ${update.enemy}`);
  if (!update.scene) return;
  arena.follows = update.scene.ships.findIndex(({ name }) => name === PERSON);
  showScore(update);
  showEvent(update);
  if (update.learning) showLearning(update);
}

arena.caption = ({ name }) => (name === PERSON ? "you" : "");
followKeys((keys) => socket.send(keys));
animate(byId("arena"), (seconds) => {
  buffer.advance(seconds);
  arena.draw(buffer.walls, buffer.scenes, buffer.position);
});
