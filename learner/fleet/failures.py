"""Live trials that fail. A chromosome fails once: it is then set aside, and never sent again."""

from collections.abc import Callable, Iterator
from typing import Any

import structlog

from learner.fleet.open_round import OpenRound
from learner.rounds import Failure
from learner.store.writer import Store
from protocol.common.errors import InputError
from protocol.common.genomes import Chromosomes

# In a row, with no fitness between them. A veto harms nothing, so many more may pass.
MAX_FAILURES, MAX_VETOES = 10, 1000
MAX_LOGGED_VALUES = 100  # the store has them all

log = structlog.get_logger()


class Failures:
    def __init__(self, store: Store, describe: Callable[[Chromosomes], dict[str, Any]]) -> None:
        self._store, self._describe = store, describe
        self._causes = {it.chromosome: Failure("", it.cause, it.vetoed) for it in store.failures()}
        self._in_a_row: list[Failure] = []

    def __contains__(self, chromosome_id: str) -> bool:
        return chromosome_id in self._causes

    def succeeded(self) -> None:
        self._in_a_row.clear()

    def add(self, current: OpenRound, trial: int, failure: Failure) -> None:
        genes, name = self._describe(current.round.chromosomes[trial]), current.ids[trial]
        self._store.add_failure(current.round, trial, failure, genes)
        self._causes[name] = Failure("", failure.cause, failure.vetoed)
        self._in_a_row.append(failure)
        current.endings[trial] = failure
        values = sum(len(it) if isinstance(it, list) else 1 for it in genes.values())
        log.warning(
            "trial_vetoed" if failure.vetoed else "trial_failed",
            round=current.round.number,
            agent=failure.agent,
            reason=failure.cause,
            chromosome=name,
            genes=genes if values <= MAX_LOGGED_VALUES else "see `palpilot status --json`",
        )

    def withdraw(self, current: OpenRound) -> Iterator[int]:
        """End the round's trials whose chromosomes are set aside, and yield them."""
        for trial, name in enumerate(current.ids):
            if name in self._causes and trial not in current.endings:
                current.endings[trial] = self._causes[name]
                self._store.add_failure(current.round, trial, self._causes[name], {})
                yield trial

    def check(self) -> None:
        """Raise if trials keep failing, whatever the chromosome."""
        failed = [it for it in self._in_a_row if not it.vetoed]
        for endings, limit, words in (
            (failed, MAX_FAILURES, "failed"),
            (self._in_a_row, MAX_VETOES, "were vetoed"),
        ):
            if len(endings) >= limit:
                raise InputError(
                    f"{limit} chromosomes in a row {words}, the last because {endings[-1].cause}. "
                    "Mend the cause, then resume the run"
                )

    @property
    def last_cause(self) -> str:
        return next((failure.cause for failure in reversed(self._causes.values())), "")
