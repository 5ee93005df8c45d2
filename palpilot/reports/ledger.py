"""Each agent's totals over a run, for a reader that asks again and again."""

from operator import add

from learner.store.reader import History
from learner.store.records import AgentTotals


class AgentLedger:
    """A round that has ended is read only once, so a second answer costs no more in a long run."""

    def __init__(self) -> None:
        self._of: tuple[str, int] | None = None  # the run, and how many changes it had accepted
        self._ended: dict[str, AgentTotals] = {}
        self._next_round = 0

    def totals(self, history: History) -> dict[str, AgentTotals]:
        last = history.last_round()
        next_round = last.number + bool(last.finished) if last else 0
        of = history.job.run, len(history.changes())
        if of != self._of or next_round < self._next_round:
            self._of, self._ended, self._next_round = of, {}, 0
        self._ended = _added(self._ended, history.agent_totals(range(self._next_round, next_round)))
        self._next_round = next_round
        return _added(self._ended, history.agent_totals(range(next_round, next_round + 1)))


def _added(first: dict[str, AgentTotals], more: dict[str, AgentTotals]) -> dict[str, AgentTotals]:
    return first | {
        agent: AgentTotals(*map(add, first.get(agent, AgentTotals()), totals))
        for agent, totals in more.items()
    }
