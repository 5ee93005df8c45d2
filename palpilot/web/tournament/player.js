// Plays the replays that a tournament's page holds.

import { animate, byId, write } from "../static/common/dom.js";
import { FPS, clock } from "../static/common/format.js";
import { ArenaCanvas } from "../static/arena/canvas.js";
import { Walls } from "../static/arena/walls.js";

const [card, list, seek, button] = ["replay", "game", "seek", "play"].map(byId);
const arena = new ArenaCanvas(card);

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
  walls = new Walls(game.map);
  seek.max = lastFrame();
  arena.clear();
}

button.onclick = () => {
  if (!playing && frame >= lastFrame()) frame = 0;
  playing = !playing;
};
seek.oninput = () => (frame = seek.valueAsNumber);
list.onchange = load;
arena.caption = (ship) => ship.name;
load();

animate(card, (seconds) => {
  if (playing) frame = Math.min(frame + seconds * FPS * byId("speed").value, lastFrame());
  playing &&= frame < lastFrame();
  seek.value = Math.floor(frame);
  write(button, playing ? "Pause" : "Play");
  write(byId("time"), `${clock(frame)} / ${clock(lastFrame())}`);
  arena.draw(walls, scenes, frame);
});
