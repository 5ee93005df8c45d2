// The play page.

import { animate, byId, showPill, write } from "./dom.js";
import { clock, count } from "./format.js";
import { followKeys } from "./keys.js";
import { Reel } from "./buffer.js";
import { Line } from "./server.js";
import { Stage } from "./stage.js";

const PERSON = 1; // among the ships
const PHASES = {
  waiting: { curtain: "Waiting for the learner…", pill: ["waiting for the learner", "warn"] },
  away: { curtain: "Press a key to fly. Yours is the orange ship.", pill: ["paused", "warn"] },
  ready: { curtain: null, pill: ["get ready", "warn"] },
  flying: { curtain: null, pill: ["flying", "good"] },
  cut: { curtain: "The game's server does not answer.", pill: ["no connection", "bad"] },
  replaced: { curtain: "The game has moved to another tab. Reload to take it back.", pill: ["moved", "bad"] },
};

// What to say when a count rises. The first that fits is said.
const FATES = { kills: "You shot it down!", enemy_kills: "It shot you down.", deaths: "You died.", enemy_deaths: "It died." };
const FATE_MS = 1500;

let lastScore = null;
let fate = { text: "", until: 0 };

const stage = new Stage(byId("arena"));
const reel = new Reel(0.5);
const line = new Line("/api/game", { heard, cut: () => showPhase("cut") });

function showPhase(name) {
  stage.say(PHASES[name].curtain);
  showPill(byId("state"), ...PHASES[name].pill);
}

function showScore({ enemy, score }) {
  write(byId("enemy"), enemy);
  write(byId("kills"), score.kills);
  write(byId("enemy-kills"), score.enemy_kills);
  write(byId("deaths"), count(score.deaths, "death"));
  write(byId("enemy-deaths"), count(score.enemy_deaths, "death"));
}

function showNews({ score, phase }) {
  const risen = Object.keys(FATES).find((name) => score[name] > lastScore?.[name]);
  if (risen) fate = { text: FATES[risen], until: performance.now() + FATE_MS };
  lastScore = score;
  const parts = [performance.now() < fate.until && fate.text, phase === "ready" && "Get ready…"];
  write(byId("news"), parts.filter(Boolean).join(" "));
}

function whatIsFlying({ learning, scene }) {
  if (!learning.connected) return "The learner is away. Its last champion flies on.";
  if (scene.trial == null) return "You face the champion. This game is not a trial.";
  return `Round ${learning.round}: a trial, with ${clock(scene.frames_left)} left.`;
}

function showLearning(news) {
  const { trials, minutes } = news.learning;
  const { trials_scored: scored, trials_dropped: dropped } = news.score;
  byId("learning").hidden = false;
  write(byId("now"), whatIsFlying(news));
  const length = `A round is ${count(trials, "trial")}: up to ${count(minutes, "minute")} of your flying.`;
  write(byId("round-length"), trials ? length : "");
  write(byId("counted"), `${count(scored, "trial")} scored; ${dropped} not scored because you left.`);
}

function heard(news) {
  if (news.replaced) {
    line.hangUp();
    showPhase("replaced");
    return;
  }
  reel.add(news);
  showPhase(news.phase ?? "waiting");
  write(byId("against"), `you against ${news.enemy}`);
  if (!news.scene) return;
  showScore(news);
  showNews(news);
  if (news.learning) showLearning(news);
}

stage.follows = PERSON;
stage.caption = (_, side) => (side === PERSON ? "you" : "");
followKeys((keys) => line.send(keys));
animate(byId("arena"), (seconds) => {
  reel.advance(seconds);
  stage.draw(reel.walls, reel.scenes, reel.position);
});
