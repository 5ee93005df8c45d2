// Where the run stands: the header, the four figures, and what the learner believes.

import { byId, element, showPill, write } from "../common/dom.js";
import { count, duration, number } from "../common/format.js";

const STATES = {
  empty: ["waiting for a run", "warn"],
  evolving: ["evolving in simulation", "good"],
  waiting: ["waiting for an agent", "warn"],
  round: ["playing a round", "good"],
  closing: ["testing the champion", "good"],
  paused: ["live play paused", "warn"],
  stopped: ["learner stopped", "bad"],
  done: ["done", ""],
};

function showProgress(id, done, total) {
  write(byId(id), total ? `${number(done)} of ${number(total)}` : number(done));
  byId(`${id}-bar`).value = total ? done / total : 0;
}

function showRound({ round, rounds_done: roundsDone, state }) {
  const name = state === "closing" ? "Closing trials" : `Trials of round ${round?.number}`;
  write(byId("round-name"), round ? name : "Rounds done");
  showProgress("round", round ? round.done : roundsDone, round?.total);
  if (state === "done") byId("round-bar").value = 1;
  write(byId("round-note"), round?.seconds_left == null ? "" : `about ${duration(round.seconds_left)} left`);
}

/** A run may end by the clock and not by its generations. */
function showGeneration({ generation, generations, minutes, minutes_learnt: learnt }) {
  showProgress("generation", generation, generations);
  if (minutes) byId("generation-bar").value = Math.max(byId("generation-bar").value, learnt / minutes);
  write(byId("generation-note"), minutes ? `${duration(60 * Math.min(learnt, minutes))} of ${duration(60 * minutes)}` : "");
}

/** Only from games that did not select the champion. */
function recordOf(champion) {
  if (champion?.fitness != null) {
    const [low, high] = champion.fitness_ci.map(number);
    const note = `95%: ${low} to ${high}, in ${count(champion.fresh_trials, "trial")}`;
    return ["Champion's live fitness", number(champion.fitness), note];
  }
  const { seconds, kills, deaths } = champion?.flown ?? {};
  if (!kills && !deaths) return ["Champion's live record", "–", champion ? "none yet" : ""];
  const note = `kills to deaths, in ${duration(seconds)} of games`;
  return ["Champion's live record", `${number(kills)} : ${number(deaths)}`, note];
}

/** A run from an earlier release has one belief for its whole fleet. */
const beliefsOf = ({ beliefs = [], agents }) => (agents.some(({ grounds }) => grounds) ? [] : beliefs);

export function showFigures(status) {
  const about = status.pilot ? [status.pilot, `method ${status.method}`] : [];
  const present = status.agents.filter(({ state }) => state === "present");
  document.title = `${status.name} · palpilot`;
  write(byId("run"), [status.name, ...about].join(" · "));
  const [state, tone] = STATES[status.state];
  const evolvesToo = status.anytime && ["round", "waiting"].includes(status.state);
  showPill(byId("state"), evolvesToo ? `${state}, and evolving` : state, tone);
  showGeneration(status);
  showRound(status);
  recordOf(status.champion).forEach((text, at) => write(byId(["record-name", "record", "record-note"][at]), text));
  write(byId("trials"), number(status.live_trials));
  const arenas = present.reduce((sum, agent) => sum + agent.arenas, 0);
  write(byId("trials-note"), arenas ? `${count(present.length, "agent")}, ${count(arenas, "arena")}` : "");
  byId("paused").hidden = status.state !== "paused";
  const beliefs = beliefsOf(status);
  byId("beliefs-card").hidden = !beliefs.length;
  byId("beliefs").replaceChildren(...beliefs.map((text) => element("li", {}, text)));
}
