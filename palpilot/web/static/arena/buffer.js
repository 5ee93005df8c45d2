// Scenes as they arrive, played evenly however unevenly they come.

import { FPS } from "../common/format.js";
import { Walls } from "./walls.js";

const KEPT = 40; // scenes
const MAX_BEHIND = 6;

export class SceneBuffer {
  scenes = [];
  position = 0;
  walls = null;
  #slack;

  /** `slack` is how many scenes to stay behind: more is smoother, and less is sooner. */
  constructor(slack) {
    this.#slack = slack;
  }

  add({ scene, map }) {
    if (map) this.walls = new Walls(map);
    if (!scene) return;
    // A game that stands still repeats its frame.
    if (scene.frame === this.scenes.at(-1)?.frame) this.scenes.pop();
    this.scenes.push(scene);
    if (this.scenes.length > KEPT) {
      this.scenes.shift();
      this.position = Math.max(0, this.position - 1);
    }
  }

  clear() {
    this.scenes = [];
    this.position = 0;
  }

  advance(seconds) {
    const last = Math.max(0, this.scenes.length - 1);
    const hurry = 1 + 0.25 * (last - this.position - this.#slack);
    const next = this.position + seconds * FPS * hurry;
    this.position = Math.min(Math.max(next, last - MAX_BEHIND), last);
  }
}
