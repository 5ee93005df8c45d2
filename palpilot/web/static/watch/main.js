// The watch page: asks where the run stands each second, and passes it on to the panels.

import { showAgents } from "./agents.js";
import { announce, byId, showPill } from "../common/dom.js";
import { showFigures } from "./figures.js";
import { showGenes } from "./genes.js";
import { showArena } from "./live.js";
import { showNotices } from "./notices.js";
import { showPlots } from "./plots.js";
import { offerReplays } from "./replay.js";
import { get } from "../common/server.js";

const POLL_MS = 1000;

let details = null;
let detailsOf; // the point in the run that they describe
let settled = false;

async function refresh() {
  const status = await get("/api/status");
  showFigures(status);
  showAgents(status.agents);
  showNotices(status);
  const point = [status.run, status.generation, status.live_trials, status.rounds_done, status.state].join();
  // The server shares one answer among browsers for a moment, so ask once more after a change.
  if (point !== detailsOf || !settled) {
    details = status.run ? await get("/api/details") : null;
    [settled, detailsOf] = [point === detailsOf, point];
    announce(byId("progress"), details?.progress);
    showGenes(status.champion, details);
    offerReplays(details?.replays);
    showPlots(details, status.round?.number);
  }
  showArena(status, details);
}

for (;;) {
  if (!document.hidden) await refresh().catch(({ message }) => showPill(byId("state"), message, "bad"));
  await new Promise((wake) => setTimeout(wake, POLL_MS));
}
