// A canvas that shows an arena, with a line of text over it and the score beneath.

import { announce, colour, element, write } from "../common/dom.js";
import { clock } from "../common/format.js";
import { interpolate } from "./interpolation.js";
import * as sprites from "./sprites.js";
import { scores, shipColours } from "./teams.js";

const WIDEST_VIEW = 2400; // pixels of the map; on a larger one the view follows a ship
const FOLLOWING_VIEW = 1600;
const RADAR_SHARE = 0.24; // of the canvas's side
const MAX_CAPTIONED = 8; // ships; among more, only the one that is followed shows its senses

export class ArenaCanvas {
  showsSenses = false;
  follows = 0; // a place among the ships
  caption = (ship) => (this.showsSenses ? ship.rule : "");
  #canvas;
  #overlay;
  #score;
  #zoom = element("button", { className: "zoom", hidden: true, tabIndex: -1 });
  #showsWholeMap = false;
  #drawn = [];

  constructor(parent) {
    this.#canvas = parent.querySelector("canvas");
    this.#overlay = parent.querySelector(".overlay");
    this.#score = ["ours", "dim", "theirs"].map((className) => element("span", { className }));
    parent.querySelector(".scoreline")?.append(...this.#score);
    this.#zoom.onclick = () => (this.#showsWholeMap = !this.#showsWholeMap);
    this.#canvas.after(this.#zoom);
  }

  /** Words over the arena, or none. */
  say(text) {
    announce(this.#overlay, text);
  }

  clear() {
    this.#canvas.width = 0;
    this.#drawn = [];
    this.#zoom.hidden = true;
    for (const part of this.#score) write(part, "");
  }

  draw(walls, scenes, position) {
    const size = Math.round(this.#canvas.clientWidth * devicePixelRatio);
    const scene = scenes[Math.min(Math.ceil(position), scenes.length - 1)];
    const inputs = [scene, position, size, this.showsSenses, this.#showsWholeMap];
    if (!scene || inputs.every((input, index) => input === this.#drawn[index])) return;
    this.#drawn = inputs;
    if (this.#canvas.width !== size) this.#canvas.width = this.#canvas.height = size;
    this.#paint(walls, interpolate(walls, scenes, position));
    this.#showScore(scene);
  }

  #paint(walls, { ships, shots }) {
    const context = this.#canvas.getContext("2d");
    const longest = Math.max(walls.width, walls.height);
    const following = longest > WIDEST_VIEW && !this.#showsWholeMap;
    const view = viewOf(walls, following ? FOLLOWING_VIEW : longest, ships[this.follows]);
    const colours = shipColours(ships);
    announce(this.#zoom, longest > WIDEST_VIEW && (following ? "Whole map" : "Follow the ship"));
    context.reset();
    context.lineCap = "round";
    this.#within(view, [0, 0, 1], (pixel) => {
      sprites.drawMap(context, walls, view, pixel);
      for (const shot of shots) {
        context.strokeStyle = colours[shot.owner] ?? colour("text");
        sprites.drawShot(context, walls.nearest(shot, view), pixel);
      }
      ships.forEach((ship, place) => {
        context.fillStyle = context.strokeStyle = colours[place];
        const detailed = ships.length <= MAX_CAPTIONED || place === this.follows;
        this.#paintShip(context, walls, walls.nearest(ship, view), detailed, pixel);
      });
    });
    if (!following) return;
    const whole = viewOf(walls, longest);
    this.#within(whole, [0.01, 0.01, RADAR_SHARE], (pixel) => {
      sprites.drawRadar(context, walls, view, pixel);
      ships.forEach((ship, place) => {
        context.strokeStyle = colours[place];
        if (ship.alive) sprites.drawDot(context, ship, (place === this.follows ? 6 : 3) * pixel);
      });
    });
  }

  /** Lets `paint` draw a view in map pixels, into a square given as shares of the canvas's side. */
  #within(view, [left, top, share], paint) {
    const context = this.#canvas.getContext("2d");
    const size = this.#canvas.width;
    const scale = (share * size) / view.side;
    const [x, y] = [left, top].map((edge) => (edge + share / 2) * size);
    context.save();
    context.setTransform(scale, 0, 0, -scale, x - view.x * scale, y + view.y * scale);
    context.beginPath();
    context.rect(view.left, view.bottom, view.width, view.height);
    context.clip();
    paint(view.side / share / this.#canvas.clientWidth);
    context.restore();
  }

  #paintShip(context, walls, ship, detailed, pixel) {
    sprites.drawShip(context, ship, pixel);
    if (!ship.alive) return;
    sprites.drawTrail(context, ship, pixel);
    if (!detailed) return;
    sprites.drawCaption(context, ship, this.caption(ship), pixel);
    for (const angle of this.showsSenses ? ship.feelers : []) {
      sprites.drawFeeler(context, ship, walls.feel(ship, angle), pixel);
    }
  }

  #showScore({ ships, frames_left: framesLeft, trial }) {
    const time = framesLeft == null ? "" : clock(framesLeft);
    const [ours, theirs] = scores(ships);
    const game = trial == null ? time : `trial ${trial + 1} · ${time}`;
    [ours, game, theirs].forEach((text, at) => write(this.#score[at], text));
  }
}

/** The part of the map in a square of this side: its centre and its edges. It keeps `ship` in the middle if it can. */
function viewOf(walls, side, ship) {
  const centre = (extent, at) => {
    if (extent <= side) return extent / 2;
    return walls.wraps ? at : Math.min(Math.max(at, side / 2), extent - side / 2);
  };
  const [x, y] = [centre(walls.width, ship?.x), centre(walls.height, ship?.y)];
  const [width, height] = [Math.min(side, walls.width), Math.min(side, walls.height)];
  return { x, y, side, width, height, left: x - width / 2, bottom: y - height / 2 };
}
