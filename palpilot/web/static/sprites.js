// How things in the arena look. `pixel` is the size of a screen's pixel on the map.

const HULL = [[15, 0], [-9, 8], [-5, 0], [-9, -8]]; // the notch shows which end is the tail
const FLAME_COLOUR = "#fff0be";
const MIN_HULL_SCALE = 0.65; // screen pixels to one of the hull
const BLAST_FRAMES = 12;
const GRID = 140;
const SPARKS = 14;

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

function stroke(pen, points, width, alpha) {
  trace(pen, points);
  pen.lineWidth = width;
  pen.globalAlpha = alpha;
  pen.stroke();
  pen.globalAlpha = 1;
}

/** Lines to judge motion by. */
export function drawGrid(pen, { left, bottom, side }, pixel) {
  const first = (edge) => Math.ceil(edge / GRID) * GRID;
  for (let x = first(left); x < left + side; x += GRID) stroke(pen, [[x, bottom], [x, bottom + side]], pixel, 0.3);
  for (let y = first(bottom); y < bottom + side; y += GRID) stroke(pen, [[left, y], [left + side, y]], pixel, 0.3);
}

export function drawShot(pen, { x, y, vx, vy }, pixel) {
  stroke(pen, [[x, y], [x - vx / 2 + 0.01, y - vy / 2]], 2.2 * pixel, 0.95);
}

export function drawTrail(pen, ship, pixel) {
  [ship, ...ship.trail].reduce((newer, older, age, all) => {
    stroke(pen, [[newer.x, newer.y], [older.x, older.y]], 1.3 * pixel, 0.45 * (1 - age / all.length));
    return older;
  });
}

export function drawFeeler(pen, ship, tip, pixel) {
  stroke(pen, [[ship.x, ship.y], [tip.x, tip.y]], pixel, tip.touches ? 0.55 : 0.2);
  if (tip.touches) stroke(pen, [[tip.x, tip.y], [tip.x + 0.01, tip.y]], 5 * pixel, 1);
}

/** A dot on the edge of the view, for a ship that lies beyond it. */
export function drawMarker(pen, ship, { left, bottom, side }, pixel) {
  const within = (at, edge) => Math.min(Math.max(at, edge), edge + side);
  const [x, y] = [within(ship.x, left), within(ship.y, bottom)];
  if (x !== ship.x || y !== ship.y) stroke(pen, [[x, y], [x + 0.01, y]], 16 * pixel, 1);
}

export function drawShip(pen, ship, pixel) {
  const size = Math.max(1, MIN_HULL_SCALE * pixel);
  pen.save();
  pen.translate(ship.x, ship.y);
  pen.rotate((ship.heading * Math.PI) / 180);
  pen.scale(size, size);
  if (ship.alive) drawHull(pen, ship.thrust);
  else if (ship.deadFor < BLAST_FRAMES) drawBlast(pen, ship.deadFor / BLAST_FRAMES);
  pen.restore();
}

function drawHull(pen, thrust) {
  trace(pen, HULL);
  pen.fill();
  if (!thrust) return;
  trace(pen, [[-7, 0], [-11, 4], [-22 - 6 * Math.random(), 0], [-11, -4]]);
  pen.fillStyle = FLAME_COLOUR;
  pen.fill();
}

function drawBlast(pen, age) {
  for (let spark = 0; spark < SPARKS; spark++) {
    const reach = (spark % 2 ? 55 : 38) * Math.sqrt(age);
    pen.rotate((2 * Math.PI) / SPARKS);
    stroke(pen, [[0.7 * reach, 0], [reach + 4, 0]], 2.5, 1 - age);
  }
}

export function drawCaption(pen, ship, text, pixel) {
  pen.save();
  pen.translate(ship.x, ship.y + 16 + 8 * pixel);
  pen.scale(pixel, -pixel);
  pen.font = "12px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.fillText(text, 0, 0);
  pen.restore();
}
