// What went wrong or was changed in a run: failed trials, and changes that were accepted.

import { byId, element, write } from "../common/dom.js";
import { count } from "../common/format.js";

const item = (text) => element("li", {}, text);

function failure({ round, agent, chromosome, cause, vetoed }) {
  return item(`Round ${round}, ${chromosome}${agent && ` on ${agent}`}${vetoed ? ", vetoed" : ""}: ${cause}`);
}

export function showNotices({ failed_trials: failures = [], failure_count: total, changes = [] }) {
  byId("failures-card").hidden = !failures.length;
  const latest = total > failures.length ? `; these are the latest ${failures.length}` : "";
  write(byId("failures-note"), `${count(total, "chromosome")} set aside${latest}`);
  byId("changes-card").hidden = !changes.length;
  showList(byId("failures"), failures.toReversed().map(failure));
  showList(byId("changes"), changes.map((change) => item(`After generation ${change.after_generation}: ${change.description}`)));
}

/** Leaves an unchanged list alone, so that it can be selected and scrolled. */
function showList(list, items) {
  if (list.textContent !== items.map((entry) => entry.textContent).join("")) list.replaceChildren(...items);
}
