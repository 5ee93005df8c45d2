// Positions between two scenes, so that 16 frames a second look smooth.

import { FPS } from "../common/format.js";

const TRAIL_FRAMES = 20;
const MAX_GAP = FPS / 2; // frames; scenes further apart are not joined
const MAX_SPEED = 100; // pixels a frame; a ship that moved further has jumped, as by a wormhole

/** What to draw at `position`, a fractional place in `scenes`. */
export function interpolate(walls, scenes, position) {
  const index = Math.min(Math.ceil(position), scenes.length - 1);
  const scene = scenes[index];
  const past = pastOf(scenes, index);
  const early = past.length ? Math.max(0, index - position) : 0; // the share of a step still to go
  const frames = early * (scene.frame - (past[0] ?? scene).frame);
  return {
    ships: scene.ships.map((_, place) => shipAt(walls, scene, past, place, early, scene.frame - frames)),
    shots: scene.shots.map((it) => ({ ...it, x: it.x - it.vx * frames, y: it.y - it.vy * frames })),
  };
}

/** The scenes that lead up to this one without a break, latest first. */
function pastOf(scenes, index) {
  const past = [];
  for (let at = index - 1; at >= 0 && scenes[index].frame - scenes[at].frame <= TRAIL_FRAMES; at--) {
    const gap = scenes[at + 1].frame - scenes[at].frame;
    if (gap <= 0 || gap > MAX_GAP) break;
    past.push(scenes[at]);
  }
  return past;
}

/** In the arena a ship keeps its place in the list. On a real server it keeps only its name. */
function sameShip({ ships }, { name }, place) {
  return ships[place]?.name === name ? ships[place] : ships.find((other) => other.name === name);
}

/** Where a living ship has been, latest first, as offsets from where it is. */
function trailOf(walls, scene, past, place) {
  const ship = scene.ships[place];
  const trail = [];
  let [newer, newerFrame] = [ship, scene.frame];
  for (const earlier of past) {
    const found = sameShip(earlier, ship, place);
    if (!found?.alive) break;
    const older = walls.nearest(found, newer);
    if (Math.hypot(older.x - newer.x, older.y - newer.y) > MAX_SPEED * (newerFrame - earlier.frame)) break;
    trail.push({ dx: older.x - ship.x, dy: older.y - ship.y, heading: older.heading });
    [newer, newerFrame] = [older, earlier.frame];
  }
  return trail;
}

function shipAt(walls, scene, past, place, early, frame) {
  const ship = scene.ships[place];
  if (!ship.alive) {
    const lastAlive = past.find((earlier) => sameShip(earlier, ship, place)?.alive);
    if (!lastAlive) return ship;
    const { x, y } = sameShip(lastAlive, ship, place);
    return { ...ship, x, y, deadFor: frame - lastAlive.frame };
  }
  const trail = trailOf(walls, scene, past, place);
  const last = trail[0] ?? { dx: 0, dy: 0, heading: ship.heading };
  const [backX, backY] = [last.dx * early, last.dy * early];
  const turned = ((((ship.heading - last.heading) % 360) + 540) % 360) - 180;
  return {
    ...ship,
    trail: trail.map(({ dx, dy }) => ({ dx: dx - backX, dy: dy - backY })),
    x: ship.x + backX,
    y: ship.y + backY,
    heading: ship.heading - turned * early,
  };
}
