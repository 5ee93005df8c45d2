// The moment between two scenes, so that 16 frames a second look smooth.

import { FPS } from "./format.js";

const TRAIL_FRAMES = 20;
const MAX_GAP = FPS / 2; // frames; scenes further apart are not joined

/** What to draw at `position`, a fractional place in `scenes`. */
export function momentAt(scenes, position) {
  const index = Math.min(Math.ceil(position), scenes.length - 1);
  const scene = scenes[index];
  const past = pastOf(scenes, index);
  const early = past.length ? Math.max(0, index - position) : 0; // the share of a step still to go
  const frames = early * (scene.frame - (past[0] ?? scene).frame);
  return {
    ships: scene.ships.map((_, side) => shipAt(scene, past, side, early, scene.frame - frames)),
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

function shipAt(scene, past, side, early, frame) {
  const ship = scene.ships[side];
  const before = past.map((it) => it.ships.find((other, at) => at === side && other.name === ship.name));
  const changed = before.findIndex((it) => it?.alive !== ship.alive);
  if (!ship.alive) {
    const seenAlive = before[changed];
    if (!seenAlive) return ship;
    return { ...ship, x: seenAlive.x, y: seenAlive.y, deadFor: frame - past[changed].frame };
  }
  const trail = changed < 0 ? before : before.slice(0, changed);
  const last = trail[0] ?? ship;
  const turned = ((((ship.heading - last.heading) % 360) + 540) % 360) - 180;
  return {
    ...ship,
    trail,
    x: ship.x + (last.x - ship.x) * early,
    y: ship.y + (last.y - ship.y) * early,
    heading: ship.heading - turned * early,
  };
}
