// A map's walls: their outline, and where a feeler meets them. Pixels; y grows upwards.

const BLOCK = 35;
const [EAST, NORTH, WEST, SOUTH] = [1, 2, 4, 8];
const CORNERS = [[0, 0, WEST | SOUTH], [1, 0, EAST | SOUTH], [1, 1, EAST | NORTH], [0, 1, WEST | NORTH]];
const FEELER_LENGTH = 500;
const FEELER_STEP = 3;

export class Walls {
  #rows;

  /** `rows` run from the bottom, with a hexadecimal digit for each block's solid sides. */
  constructor(rows) {
    this.#rows = rows;
    this.width = rows[0].length * BLOCK;
    this.height = rows.length * BLOCK;
  }

  /** The blocks that lie in a square. */
  outline(left, bottom, side) {
    const path = new Path2D();
    const [firstColumn, firstRow] = [left, bottom].map((at) => Math.max(0, Math.floor(at / BLOCK)));
    for (let row = firstRow; row * BLOCK < bottom + side; row++) {
      for (let column = firstColumn; column * BLOCK < left + side; column++) {
        const shape = this.#shape(column, row);
        if (!shape) continue;
        CORNERS.filter(([, , sides]) => shape & sides).forEach(([x, y], index) => {
          path[index ? "lineTo" : "moveTo"]((column + x) * BLOCK, (row + y) * BLOCK);
        });
      }
    }
    return path;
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
    return parseInt(this.#rows[row]?.[column] ?? "0", 16);
  }
}
