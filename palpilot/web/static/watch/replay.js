// Two champions side by side, on one clock.

import { animate, byId, offer, write } from "../common/dom.js";
import { Recording } from "./recording.js";
import { FPS, championName, clock } from "../common/format.js";
import { ArenaCanvas } from "../arena/canvas.js";

const [card, opponent, seed, seek, button] = ["replay", "opponent", "seed", "seek", "play"].map(byId);
const panes = [...card.querySelectorAll(".pane")].map((pane) => {
  const arena = new ArenaCanvas(pane);
  arena.say("Press Play.");
  return { arena, recording: new Recording(arena), list: pane.querySelector("select") };
});

let frame = 0;
let playing = false;
let loading = 0; // requests under way
let touched = false; // until then, the second pane keeps to the latest champion
let loadsUnasked = false;

const lastFrame = () => Math.max(0, ...panes.map(({ recording }) => recording.scenes.length - 1));

export function offerReplays(choices) {
  card.hidden = !choices?.champions.length;
  if (card.hidden) return;
  const champions = choices.champions.map((champion) => [champion.round, championName(champion)]);
  const rivals = champions.map(([round, name]) => [`round ${round}`, `champion of ${name}`]);
  offer(opponent, [...choices.opponents.map((name) => [name, name]), ...rivals]);
  for (const { list } of panes) offer(list, champions);
  if (!touched) panes[1].list.value = champions.at(-1)[0];
  loadsUnasked = !choices.runs_a_file;
  if (loadsUnasked && !loading && !touched && !lastFrame()) load();
}

async function load() {
  if (!seed.validity.valid) return;
  const game = { opponent: opponent.value, seed: seed.value || 1 };
  loading++;
  await Promise.all(panes.map(({ recording, list }) => recording.load({ ...game, round: list.value })));
  loading--;
  seek.max = lastFrame();
  for (const { recording } of panes) recording.show(frame);
}

function setPlaying(now) {
  playing = now;
  write(button, playing ? "Pause" : "Play");
}

button.onclick = () => {
  if (!playing && frame >= lastFrame()) frame = 0;
  setPlaying(!playing);
  touched = true;
  load();
};
seek.oninput = () => (frame = seek.valueAsNumber);
for (const choice of [opponent, seed, ...panes.map(({ list }) => list)]) {
  choice.onchange = () => {
    [frame, touched] = [0, true];
    choice.reportValidity();
    load();
  };
}

animate(card, (seconds) => {
  if (loadsUnasked && !touched && !loading && !card.hidden) load();
  if (playing && !loading) {
    frame = Math.min(frame + seconds * FPS * byId("speed").value, lastFrame());
    setPlaying(frame < lastFrame());
  }
  seek.value = Math.floor(frame);
  write(byId("time"), `${clock(frame)} / ${clock(lastFrame())}`);
  for (const { arena, recording } of panes) {
    arena.showsSenses = byId("replay-senses").checked;
    recording.show(frame);
  }
});
