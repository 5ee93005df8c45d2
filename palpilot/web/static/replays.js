// Recorded games, fetched from the server and shown on a stage.

import { get } from "./server.js";
import { Walls } from "./walls.js";

const RETRY_MS = 5000;

export class Film {
  scenes = [];
  #stage;
  #walls;
  #asked;

  constructor(stage) {
    this.#stage = stage;
  }

  /** Fetches a game, unless it is the one that was asked for last. */
  async load(game) {
    const asked = JSON.stringify(game);
    if (asked === this.#asked) return;
    this.#asked = asked;
    this.#stage.say("Flying the game…");
    const { chart, scenes = [], message } = await get("/api/replay", game).catch((error) => error);
    if (asked !== this.#asked) return;
    this.scenes = scenes;
    this.#walls = chart && new Walls(chart);
    this.#stage.clear();
    this.#stage.say(message && `No replay: ${message}.`);
    if (message) setTimeout(() => asked === this.#asked && this.unload(), RETRY_MS);
  }

  unload() {
    if (this.#asked) this.#stage.clear();
    this.#asked = undefined;
    this.scenes = [];
  }

  show(frame) {
    this.#stage.draw(this.#walls, this.scenes, Math.min(frame, this.scenes.length - 1));
  }
}
