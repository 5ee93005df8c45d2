"""The round that is out: which trials have ended, and who holds the others."""

from learner.fleet.leases import Leases
from learner.rounds import Failure, LiveTrial, Round
from protocol.common.genomes import Genome, chromosome_id
from protocol.messages import PART_BYTES, Job, Population

_BYTES_BESIDE_A_CHROMOSOME = 18  # its simulated fitness and its seed


class OpenRound:
    def __init__(
        self, round_: Round, job: Job, genome: Genome, endings: dict[int, LiveTrial | Failure]
    ) -> None:
        self.round, self.endings = round_, endings
        self.leases = Leases(trial for trial in round_.order.tolist() if trial not in endings)
        self.ids = [chromosome_id(genome.pack(chromosome)) for chromosome in round_.chromosomes]
        self.labels: dict[str, str] = {}  # of all who have held a lease
        self.first_offer_at: float | None = None
        self.is_dealt = False  # every agent that is ready has been offered the trials that wait
        self._job, self._genome = job, genome
        self._parts: dict[int, Population] = {}  # by their first trials

    @property
    def is_complete(self) -> bool:
        return len(self.endings) == len(self.ids)

    def part(self, first: int) -> Population:
        """Every agent is sent the same parts."""
        # A `cache` of a bound method would be a cycle, and keep the round until a collection.
        if first not in self._parts:
            self._parts[first] = self._new_part(first)
        return self._parts[first]

    def _new_part(self, first: int) -> Population:
        trial_bytes = self._job.chromosome_bytes + _BYTES_BESIDE_A_CHROMOSOME
        rows = slice(first, first + max(1, PART_BYTES // trial_bytes))
        return Population(
            run=self._job.run,
            round=self.round.number,
            first=first,
            chromosomes=self._genome.pack(self.round.chromosomes[rows]),
            sim_fitness=tuple(self.round.sim_fitness[rows].tolist()),
            seeds=tuple(self.round.seeds[rows].tolist()),
        )
