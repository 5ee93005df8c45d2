// Recorded games, fetched from the server and shown on a canvas.

import { get } from "../common/server.js";
import { Walls } from "../arena/walls.js";

const RETRY_MS = 5000;

export class Recording {
  scenes = [];
  #arena;
  #walls;
  #asked;

  constructor(arena) {
    this.#arena = arena;
  }

  /** Fetches a game, unless it is the one that was asked for last. */
  async load(game) {
    const asked = JSON.stringify(game);
    if (asked === this.#asked) return;
    this.#asked = asked;
    this.#arena.say("Flying the game…");
    const { map, scenes = [], message } = await get("/api/replay", game).catch((error) => error);
    if (asked !== this.#asked) return;
    this.scenes = scenes;
    this.#walls = map && new Walls(map);
    this.#arena.clear();
    this.#arena.say(message && `No replay: ${message}.`);
    if (message) setTimeout(() => asked === this.#asked && this.unload(), RETRY_MS);
  }

  unload() {
    if (this.#asked) this.#arena.clear();
    this.#asked = undefined;
    this.scenes = [];
  }

  show(frame) {
    this.#arena.draw(this.#walls, this.scenes, Math.min(frame, this.scenes.length - 1));
  }
}
