// A canvas that shows an arena, with its curtain and its score.

import { announce, colour, element, write } from "./dom.js";
import { clock, count } from "./format.js";
import { momentAt } from "./interpolation.js";
import { drawCaption, drawFeeler, drawGrid, drawMarker, drawShip, drawShot, drawTrail } from "./sprites.js";

const WIDEST_VIEW = 2400; // pixels of the map; on a larger one the view follows a ship

const teamColour = (side) => colour(side == null ? "text" : side ? "theirs" : "ours");

export class Stage {
  showsSenses = false;
  follows = 0; // a place among the ships
  caption = (ship) => (this.showsSenses ? ship.rule : "");
  #canvas;
  #curtain;
  #score;
  #drawn = [];

  constructor(parent) {
    this.#canvas = parent.querySelector("canvas");
    this.#curtain = parent.querySelector(".curtain");
    this.#score = ["ours", "dim", "theirs"].map((className) => element("span", { className }));
    parent.querySelector(".scoreline")?.append(...this.#score);
  }

  /** Words over the arena, or none. */
  say(text) {
    announce(this.#curtain, text);
  }

  clear() {
    this.#canvas.width = 0;
    this.#drawn = [];
    for (const part of this.#score) write(part, "");
  }

  draw(walls, scenes, position) {
    const size = Math.round(this.#canvas.clientWidth * devicePixelRatio);
    const scene = scenes[Math.min(Math.ceil(position), scenes.length - 1)];
    const inputs = [scene, position, size, this.showsSenses];
    if (!scene || inputs.every((input, index) => input === this.#drawn[index])) return;
    this.#drawn = inputs;
    if (this.#canvas.width !== size) this.#canvas.width = this.#canvas.height = size;
    this.#paint(walls, momentAt(scenes, position));
    this.#showScore(scene);
  }

  #paint(walls, { ships, shots }) {
    const pen = this.#canvas.getContext("2d");
    const { left, bottom, side } = viewOf(walls, ships[this.follows]);
    const [scale, pixel] = [this.#canvas.width / side, side / this.#canvas.clientWidth];
    const dip = (team) => (pen.fillStyle = pen.strokeStyle = teamColour(team));
    pen.setTransform(scale, 0, 0, -scale, -left * scale, (bottom + side) * scale);
    pen.clearRect(left, bottom, side, side);
    pen.lineCap = "round";
    pen.fillStyle = pen.strokeStyle = colour("wall");
    drawGrid(pen, { left, bottom, side }, pixel);
    pen.fill(walls.outline(left, bottom, side));
    for (const shot of shots) {
      dip(shot.owner);
      drawShot(pen, shot, pixel);
    }
    ships.forEach((ship, team) => {
      dip(team);
      drawShip(pen, ship, pixel);
      if (!ship.alive) return;
      drawMarker(pen, ship, { left, bottom, side }, pixel);
      drawTrail(pen, ship, pixel);
      drawCaption(pen, ship, this.caption(ship, team), pixel);
      for (const angle of this.showsSenses ? ship.feelers : []) {
        drawFeeler(pen, ship, walls.feel(ship, angle), pixel);
      }
    });
  }

  #showScore({ ships, frames_left: framesLeft, trial }) {
    const time = framesLeft == null ? "" : clock(framesLeft);
    const game = trial == null ? time : `trial ${trial + 1} · ${time}`;
    [record(ships[0]), game, record(ships[1])].forEach((text, at) => write(this.#score[at], text));
  }
}

function record(ship) {
  if (!ship) return "";
  const kills = ship.kills == null ? "" : `${count(ship.kills, "kill")}, `;
  return `${ship.name}: ${kills}${count(ship.deaths, "death")}`;
}

/** The square of the map to show. */
function viewOf({ width, height }, ship) {
  const side = Math.min(Math.max(width, height), WIDEST_VIEW);
  const edge = (extent, centre) =>
    extent <= side ? (extent - side) / 2 : Math.min(Math.max(centre - side / 2, 0), extent - side);
  return { left: edge(width, ship.x), bottom: edge(height, ship.y), side };
}
