"""Two sides that evolve against each other, in turns.

Each side is an ordinary run, with its own rounds and agents. In each stage it goes on against the
other side's latest champion, which is an accepted change to that run. In simulation it also meets
a few earlier ones, so that it does not forget how to beat them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import structlog

from arena.game.conditions import Handicaps
from learner.store.reader import CHAMPION, History
from palpilot.jobs.folders import ResultsFolder, read_stored
from palpilot.logs import Sink
from palpilot.runs.experiment import resolve_run, stored_settings, without_defaults
from palpilot.runs.learner import run_locally
from palpilot.settings import Scope, Settings, Tree, flatten, merge, validated
from palpilot.settings.files import changed_data, keep_files, locate_files, named_files, with_ace1
from palpilot.tasks.base import load_task
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_whole
from protocol.plumbing.models import Strict

SIDES = ("a", "b")
MANIFEST = "coevolution.json"
MAX_STAGES = 1000
REMEMBERED = 4  # of the other side's champions
_UNUSED = {
    "task": "a task file has no opponent",
    "minutes": "each stage has its share of the generations",
    "schedule": "the stages change the opponent",
}
_FIRST_SIDES_OWN = ("start", "hidden", "imitate")

log = structlog.get_logger()


class CoevolutionManifest(Strict):
    format: Literal[1, 2] = 2  # in format 1, `ace` means `ace1`
    stages: int
    settings: Tree  # of side a


@dataclass(frozen=True)
class Coevolution:
    directory: Path
    stages: int
    sides: dict[str, Tree]  # each one's settings

    def champion(self, side: str, stage: int) -> Path:
        return self.directory / "champions" / f"{side}-{stage}" / CHAMPION


def prepare(given: Settings, directory: Path, rival: str | None, stages: int) -> Coevolution:
    """`given` describes side a. Side b evolves `rival` in the ships of a's enemies."""
    first = given.with_presets()
    for key, reason in _UNUSED.items():
        if getattr(first, key):
            raise InputError(f"setting {key}: it has no effect here, since {reason}")
    if not 1 <= stages <= min(MAX_STAGES, first.generations):
        raise InputError(f"--stages takes 1 to {MAX_STAGES}, and a generation or more for each")
    asked = given.given()
    experiment = {key: asked[key] for key in asked if key in Scope.EXPERIMENT.keys}
    sides = _sides(asked, rival)
    for side in sides.values():  # so that nothing is written for bad input
        task = load_task(validated(side).with_presets())
        task.simulator(1)
        task.check_live()
    for name in () if given.accept_changes else SIDES:
        _refuse_changed_data(directory / name)
    kept = _keep(directory, experiment | {"rival": {"pilot": rival or first.pilot}}, stages)
    rival_pilot = kept.pop("rival")["pilot"]
    return Coevolution(directory, stages, _sides(asked | kept, rival and rival_pilot))


def coevolve(plan: Coevolution, sink: Sink, should_stop: Callable[[], bool]) -> bool:
    """Play the stages that are not finished. Says whether all of them now are."""
    for stage in range(1, plan.stages + 1):
        for side, other in (SIDES, SIDES[::-1]):
            if (snapshot := plan.champion(side, stage)).exists():
                continue
            log.info("stage_started", stage=stage, stages=plan.stages, side=side)
            earlier = [plan.champion(other, number) for number in range(1, stage + 1)]
            rivals = [str(path) for path in earlier if path.exists()][-REMEMBERED:]
            settings = validated(_for_stage(plan.sides[side], stage / plan.stages, rivals))
            run_locally(resolve_run(settings, plan.directory / side, True), sink, should_stop)
            if should_stop():
                return False
            draft = snapshot.parent.with_suffix(".draft")
            champion = Bundle.of(plan.directory / side / CHAMPION)
            champion.copy_to(draft)
            if champion.code:
                champion.code.copy_to(draft, note_origin=True)  # so that it finds its data
            draft.rename(snapshot.parent)
    return True


def _refuse_changed_data(run: Path) -> None:
    """Each stage accepts its new opponent, and would accept this with it."""
    if history := History.read(run):
        with history:
            files = changed_data(named_files(stored_settings(history, run)))
        if files:
            raise InputError(
                f"{files[0]} has changed since the run in {run} read it; "
                "add --accept-changes to go on with the change, or give another --dir"
            )


def _sides(asked: Tree, rival: str | None) -> dict[str, Tree]:
    second = asked | {table: _mirrored(asked.get(table, {})) for table in ("sim", "live")}
    if rival:
        second = {key: second[key] for key in second if key not in _FIRST_SIDES_OWN}
        second["pilot"] = rival
    return dict(zip(SIDES, (asked, second), strict=True))


def _mirrored(conditions: Tree) -> Tree:
    """The same game, as the enemies meet it."""
    if conditions.get("enemy_teams", 1) != 1 or "style" in conditions:
        raise InputError("the enemies evolve as one team here; leave out enemy_teams and style")
    pairs = [("ships", "enemies"), *((name, f"enemy.{name}") for name in Handicaps.model_fields)]
    opposite = dict(pairs) | {second: first for first, second in pairs}
    return merge({opposite.get(key, key): value for key, value in flatten(conditions).items()})


def _for_stage(side: Tree, share: float, rivals: list[str]) -> Tree:
    """With no rival yet, the side meets the opponent that its conditions name."""
    changes: dict[str, Any] = {"accept_changes": True}
    changes["generations"] = round(validated(side).with_presets().generations * share)
    if rivals:
        changes |= {"sim.opponent": rivals, "live.opponent": rivals[-1]}
    return merge(side, changes)


def _keep(directory: Path, settings: Tree, stages: int) -> Tree:
    """The settings, naming copies of the user's files. A resume must ask for the same."""
    path = directory / MANIFEST
    ResultsFolder(directory, "coevolution").claim(["*"], is_ours=path.exists())
    manifest = CoevolutionManifest(stages=stages, settings=keep_files(settings, directory))
    if not path.exists():
        write_whole(path, manifest.model_dump_json(indent=2))
    stored = read_stored(CoevolutionManifest, path)
    was, now = (_in_effect(begun, directory) for begun in (stored, manifest))
    for key in sorted(was.keys() | now.keys()):
        if was.get(key) != now.get(key):
            raise InputError(
                f"{directory} was begun with {key} = {was.get(key)}, not {now.get(key)}; "
                "repeat the command that began it, or give another --dir"
            )
    located = locate_files(manifest.settings, directory)
    return with_ace1(located) if stored.format == 1 else located


def _in_effect(manifest: CoevolutionManifest, directory: Path) -> Tree:
    """By dotted keys, and the same whether a default was given or left out."""
    given = locate_files(manifest.settings, directory)
    own = {"stages": manifest.stages, "rival": given.pop("rival")}
    full = validated(given).with_presets().model_dump(include=Scope.EXPERIMENT.keys)
    return flatten(own | without_defaults(full, flatten(full)))
