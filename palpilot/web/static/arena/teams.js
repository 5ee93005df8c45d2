// The sides in a scene: their colours and their scores. Team 0 is ours.

import { colour } from "../common/dom.js";
import { count } from "../common/format.js";

const ENEMY_COLOURS = ["theirs", "good", "warn", "bad", "simulated"];

const teamOf = ({ team }, place) => team ?? place;

/** A colour for each ship. An enemy team keeps its own, whoever else is in view. */
export function shipColours(ships) {
  return ships.map(teamOf).map((team) => colour(team ? ENEMY_COLOURS[(team - 1) % ENEMY_COLOURS.length] : "ours"));
}

/** In words, for our team and for all the others together. */
export function scores(ships) {
  return [ships.filter((ship, place) => !teamOf(ship, place)), ships.filter(teamOf)].map(score);
}

function score(ships) {
  if (!ships.length) return "";
  const total = (name) => ships.reduce((sum, ship) => sum + ship[name], 0);
  const alike = ships.every(({ name }) => name === ships[0].name);
  const copies = ships.length > 1 ? ` × ${ships.length}` : "";
  const kills = ships.some((ship) => ship.kills == null) ? "" : `${count(total("kills"), "kill")}, `;
  return `${alike ? ships[0].name + copies : count(ships.length, "ship")}: ${kills}${count(total("deaths"), "death")}`;
}
