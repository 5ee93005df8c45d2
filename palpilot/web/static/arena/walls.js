// A map: the outline of its walls, what else is on it, and its joined edges. Pixels; y grows upwards.

export const BLOCK = 35;
const [EAST, NORTH, WEST, SOUTH] = [1, 2, 4, 8];
const CORNERS = [[0, 0, WEST | SOUTH], [1, 0, EAST | SOUTH], [1, 1, EAST | NORTH], [0, 1, WEST | NORTH]];
const FEELER_LENGTH = 500;
const FEELER_STEP = 3;

const modulo = (value, size) => ((value % size) + size) % size;

export class Walls {
  #rows;
  #features;
  #thumbnail;

  /** `rows` run from the bottom, with a hexadecimal digit for each block's solid sides. */
  constructor({ rows, wraps, features }) {
    this.#rows = rows;
    this.#features = features;
    this.wraps = wraps;
    this.width = rows[0].length * BLOCK;
    this.height = rows.length * BLOCK;
  }

  /** `thing`, moved by whole laps of a map whose edges join to be as near as it can to `point`. */
  nearest(thing, point) {
    if (!this.wraps) return thing;
    const near = (at, to, size) => to - size / 2 + modulo(at - to + size / 2, size);
    return { ...thing, x: near(thing.x, point.x, this.width), y: near(thing.y, point.y, this.height) };
  }

  /** The blocks that lie in a view. */
  outline({ left, bottom, width, height }) {
    const path = new Path2D();
    for (let row = Math.floor(bottom / BLOCK); row * BLOCK < bottom + height; row++) {
      for (let column = Math.floor(left / BLOCK); column * BLOCK < left + width; column++) {
        const shape = this.#shape(column, row);
        if (!shape) continue;
        CORNERS.filter(([, , sides]) => shape & sides).forEach(([x, y], index) => {
          path[index ? "lineTo" : "moveTo"]((column + x) * BLOCK, (row + y) * BLOCK);
        });
      }
    }
    return path;
  }

  /** The kind and the centre of each fuel station, cannon, wormhole and friction block. */
  get features() {
    return this.#features.map(([kind, column, row]) => ({ kind, x: (column + 0.5) * BLOCK, y: (row + 0.5) * BLOCK }));
  }

  /** A picture with a pixel for each block, for views too wide to outline on every frame. */
  thumbnail(colour) {
    if (this.#thumbnail) return this.#thumbnail;
    this.#thumbnail = new OffscreenCanvas(this.#rows[0].length, this.#rows.length);
    const context = this.#thumbnail.getContext("2d");
    context.fillStyle = colour;
    this.#rows.forEach((blocks, row) => {
      for (const run of blocks.matchAll(/[^0]+/g)) context.fillRect(run.index, row, run[0].length, 1);
    });
    return this.#thumbnail;
  }

  /** Where a feeler ends. As for a pilot, a slope counts as a full block. */
  feel(from, degrees) {
    const [cosine, sine] = [Math.cos, Math.sin].map((of) => of((degrees * Math.PI) / 180));
    for (let reach = 0; ; reach += FEELER_STEP) {
      const [x, y] = [from.x + reach * cosine, from.y + reach * sine];
      const touches = Boolean(this.#shape(Math.floor(x / BLOCK), Math.floor(y / BLOCK)));
      if (touches || reach >= FEELER_LENGTH) return { x, y, touches };
    }
  }

  #shape(column, row) {
    if (this.wraps) [column, row] = [modulo(column, this.#rows[0].length), modulo(row, this.#rows.length)];
    return parseInt(this.#rows[row]?.[column] ?? "0", 16);
  }
}
