// Plays the replays that a tournament's page holds.

import { animate, byId, write } from "../static/dom.js";
import { FPS, clock } from "../static/format.js";
import { Stage } from "../static/stage.js";
import { Walls } from "../static/walls.js";

const [card, list, seek, button] = ["replay", "game", "seek", "play"].map(byId);
const stage = new Stage(card);

let walls;
let scenes = [];
let frame = 0;
let playing = false;

const lastFrame = () => Math.max(0, scenes.length - 1);

async function load() {
  const chosen = list.selectedOptions[0];
  const bytes = Uint8Array.from(atob(chosen.dataset.packed), (char) => char.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const game = await new Response(text).json();
  if (!chosen.selected) return;
  [scenes, frame] = [game.scenes, 0];
  walls = new Walls(game.chart);
  seek.max = lastFrame();
  stage.clear();
}

button.onclick = () => {
  if (!playing && frame >= lastFrame()) frame = 0;
  playing = !playing;
};
seek.oninput = () => (frame = seek.valueAsNumber);
list.onchange = load;
stage.caption = (ship) => ship.name;
load();

animate(card, (seconds) => {
  if (playing) frame = Math.min(frame + seconds * FPS * byId("speed").value, lastFrame());
  playing &&= frame < lastFrame();
  seek.value = Math.floor(frame);
  write(button, playing ? "Pause" : "Play");
  write(byId("time"), `${clock(frame)} / ${clock(lastFrame())}`);
  stage.draw(walls, scenes, frame);
});
