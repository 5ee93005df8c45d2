"""A run's games and populations as CSV, for analysis elsewhere."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

from learner.store.reader import History
from palpilot.launch.experiment import stored_settings
from palpilot.settings import validated
from palpilot.tasks.loading import load_task
from palpilot.tasks.runs import genome_for
from protocol.common.errors import InputError
from protocol.common.genes import GeneTable
from protocol.common.genomes import Genome, chromosome_id
from protocol.common.tables import Row, write_csv, write_lines

GAMES, POPULATIONS = "games.csv", "populations.csv"
_GAME_COLUMNS = "round", "generation", "closing", "trial", "agent", "fitness", "sim_fitness", "bias"
_POPULATION_COLUMNS = "generation", "chromosome", "sim_fitness", "bias"


def export_run(source: str | Path, out: str | Path | None = None) -> list[Path]:
    """By default into the run's `export`. This loads the run's pilot or task, for its genes."""
    source = Path(source).expanduser()
    folder = source / "export" if out is None else Path(out).expanduser()
    with closing(History.of(source)) as history:
        settings = validated(stored_settings(history, source))
        task = load_task(settings)
        _refuse_to_overwrite(folder / GAMES, _GAME_COLUMNS)
        _refuse_to_overwrite(folder / POPULATIONS, _POPULATION_COLUMNS)
        folder.mkdir(parents=True, exist_ok=True)
        write_csv(folder / GAMES, list(_games(history)), _GAME_COLUMNS)
        heading = [*_POPULATION_COLUMNS, *_value_names(task.genes)]
        lines = _populations(history, genome_for(settings, task))
        write_lines(folder / POPULATIONS, chain([heading], lines))
    return [folder / GAMES, folder / POPULATIONS]


def _refuse_to_overwrite(path: Path, columns: Sequence[str]) -> None:
    if path.exists():
        start = ",".join(columns).encode()
        with path.open("rb") as file:
            if file.read(len(start)) != start:
                raise InputError(f"{path} is not an export's; choose another directory")


def _games(history: History) -> Iterator[Row]:
    for round_ in history.rounds():
        trials = history.live_trials(round_.number).items()
        simulated = history.trial_figures(round_.number).sim_fitness.tolist()
        for (number, trial), sim_fitness in zip(trials, simulated, strict=True):
            # A closing trial is of the champion, and is not simulated.
            compared = (None, None) if round_.closing else (sim_fitness, trial.bias)
            place = round_.number, round_.generation, round_.closing, number, trial.agent
            row = dict(zip(_GAME_COLUMNS, (*place, trial.fitness, *compared), strict=True))
            yield row | {
                f"measure.{it}" if it in row else it: x for it, x in trial.measures.items()
            }


def _value_names(genes: GeneTable) -> Iterator[str]:
    for name, gene in genes.items():
        name = f"gene.{name}" if name in _POPULATION_COLUMNS else name
        yield from (f"{name}[{index}]" for index in range(gene.count)) if gene.count else [name]


def _populations(history: History, genome: Genome) -> Iterator[list[object]]:
    for figures in history.generations():
        if kept := history.population(figures.number, genome):
            for chromosome, *scores in zip(
                kept.chromosomes, kept.fitness, kept.biases, strict=True
            ):
                name = chromosome_id(genome.pack(chromosome))
                yield [kept.number, name, *scores, *genome.decode(chromosome).tolist()]
