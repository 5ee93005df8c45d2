// How things in the arena look. `pixel` is the size of a screen's pixel on the map.

import { colour } from "../common/dom.js";
import { BLOCK } from "./walls.js";

const HULL = [[15, 0], [-9, 8], [-5, 0], [-9, -8]]; // the notch shows which end is the tail
const FLAME_COLOUR = "#fff0be";
const MIN_HULL_SCALE = 0.65; // screen pixels to one of the hull
const MAX_HULL_GROWTH = 6; // or a hundred ships would hide a large map
const BLAST_FRAMES = 12;
const GRID = 140;
const SPARKS = 14;
const SHIELD_RADIUS = 19;
const WIDEST_OUTLINE = 4000; // pixels of the map; a wider view shows slopes as whole blocks
// The colour and the radius of the ring that marks each kind of block.
const FEATURES = { fuel: ["good", 8], cannon: ["bad", 8], wormhole: ["simulated", 15], friction: ["line", 5] };

function trace(context, points) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(x, y);
}

function stroke(context, points, width, alpha) {
  trace(context, points);
  context.lineWidth = width;
  context.globalAlpha = alpha;
  context.stroke();
  context.globalAlpha = 1;
}

function ring(context, { x, y }, radius, width) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.lineWidth = width;
  context.stroke();
}

export function drawDot(context, { x, y }, diameter) {
  stroke(context, [[x, y], [x + 0.01, y]], diameter, 1);
}

export function drawMap(context, walls, view, pixel) {
  context.fillStyle = context.strokeStyle = colour("wall");
  if (view.side > WIDEST_OUTLINE) {
    context.imageSmoothingEnabled = pixel > BLOCK;
    context.drawImage(walls.thumbnail(colour("wall")), 0, 0, walls.width, walls.height);
  } else {
    drawGrid(context, view, pixel);
    context.fill(walls.outline(view));
  }
  for (const feature of walls.features) {
    const [name, radius] = FEATURES[feature.kind];
    context.strokeStyle = colour(name);
    ring(context, walls.nearest(feature, view), radius, Math.max(3, pixel));
  }
  if (!walls.wraps) return;
  // Dashes mark the edges that join.
  context.strokeStyle = colour("dim");
  context.setLineDash([3 * pixel, 7 * pixel]);
  for (const [across, up] of [[0, 0], [1, 1]]) {
    const [x, y] = [across * walls.width, up * walls.height];
    stroke(context, [[x, view.bottom], [x, view.bottom + view.height]], 1.5 * pixel, 0.6);
    stroke(context, [[view.left, y], [view.left + view.width, y]], 1.5 * pixel, 0.6);
  }
  context.setLineDash([]);
}

/** Lines to judge motion by. */
function drawGrid(context, { left, bottom, width, height }, pixel) {
  const first = (edge) => Math.ceil(edge / GRID) * GRID;
  for (let x = first(left); x < left + width; x += GRID) stroke(context, [[x, bottom], [x, bottom + height]], pixel, 0.3);
  for (let y = first(bottom); y < bottom + height; y += GRID) stroke(context, [[left, y], [left + width, y]], pixel, 0.3);
}

/** The whole map, small, with a frame around the part that is in view. */
export function drawRadar(context, walls, view, pixel) {
  context.fillStyle = colour("card");
  context.fillRect(0, 0, walls.width, walls.height);
  context.drawImage(walls.thumbnail(colour("wall")), 0, 0, walls.width, walls.height);
  context.strokeStyle = colour("dim");
  context.lineWidth = pixel;
  context.strokeRect(0, 0, walls.width, walls.height);
  context.strokeRect(view.left, view.bottom, view.width, view.height);
}

export function drawShot(context, { x, y, vx, vy }, pixel) {
  stroke(context, [[x, y], [x - vx / 2 + 0.01, y - vy / 2]], 2.2 * pixel, 0.95);
}

export function drawTrail(context, { x, y, trail }, pixel) {
  let newer = [x, y];
  trail.forEach(({ dx, dy }, age) => {
    const older = [x + dx, y + dy];
    stroke(context, [newer, older], 1.3 * pixel, 0.45 * (1 - (age + 1) / (trail.length + 1)));
    newer = older;
  });
}

export function drawFeeler(context, ship, tip, pixel) {
  stroke(context, [[ship.x, ship.y], [tip.x, tip.y]], pixel, tip.touches ? 0.55 : 0.2);
  if (tip.touches) drawDot(context, tip, 5 * pixel);
}

export function drawShip(context, ship, pixel) {
  const size = Math.min(Math.max(1, MIN_HULL_SCALE * pixel), Math.max(MAX_HULL_GROWTH, pixel / 4));
  context.save();
  context.translate(ship.x, ship.y);
  context.rotate((ship.heading * Math.PI) / 180);
  context.scale(size, size);
  if (ship.alive) drawHull(context, ship);
  else if (ship.deadFor < BLAST_FRAMES) drawBlast(context, ship.deadFor / BLAST_FRAMES);
  context.restore();
}

function drawHull(context, { thrust, shielded }) {
  if (shielded) ring(context, { x: 0, y: 0 }, SHIELD_RADIUS, 2);
  trace(context, HULL);
  context.fill();
  if (!thrust) return;
  trace(context, [[-7, 0], [-11, 4], [-22 - 6 * Math.random(), 0], [-11, -4]]);
  context.fillStyle = FLAME_COLOUR;
  context.fill();
}

function drawBlast(context, age) {
  for (let spark = 0; spark < SPARKS; spark++) {
    const reach = (spark % 2 ? 55 : 38) * Math.sqrt(age);
    context.rotate((2 * Math.PI) / SPARKS);
    stroke(context, [[0.7 * reach, 0], [reach + 4, 0]], 2.5, 1 - age);
  }
}

export function drawCaption(context, ship, text, pixel) {
  context.save();
  context.translate(ship.x, ship.y + 16 + 8 * pixel);
  context.scale(pixel, -pixel);
  context.font = "12px system-ui, sans-serif";
  context.textAlign = "center";
  context.fillText(text, 0, 0);
  context.restore();
}
