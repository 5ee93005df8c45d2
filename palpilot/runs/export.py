"""A run's games and populations, and a task file's trials, as CSV, for analysis elsewhere."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from learner.beliefs import Tried
from learner.rounds import Generation, LiveTrial
from learner.store.reader import History
from palpilot.jobs.folders import ResultsFolder
from palpilot.runs.experiment import stored_settings
from palpilot.settings import Settings, validated
from palpilot.tasks.base import Task, genome_for, load_task
from palpilot.tasks.file.trials import FAILED, PastTrial, column_names, read_trials
from protocol.genes import GeneTable, by_row, flat_names
from protocol.genomes import Genome, chromosome_id
from protocol.plumbing.files import as_csv, write_lines

GAMES, POPULATIONS, TRIALS = "games.csv", "populations.csv", "trials.csv"
_GAME_COLUMNS = "round", "generation", "closing", "trial", "agent", "fitness", "sim_fitness", "bias"
_POPULATION_COLUMNS = "generation", "chromosome", "sim_fitness", "bias"
_TRIAL_COLUMNS = "agent", "fitness"
_BATCH_CELLS = 2**17


def export_run(source: str | Path, out: str | Path | None = None) -> list[Path]:
    """By default into the run's `export`. This loads the run's pilot or task, for its genes."""
    source = Path(source).expanduser()
    folder = source / "export" if out is None else Path(out).expanduser()
    with History.of(source) as history:
        settings = validated(stored_settings(history, source))
        task = load_task(settings)
        tables: dict[str, Sequence[str]] = {GAMES: _GAME_COLUMNS, POPULATIONS: _POPULATION_COLUMNS}
        tables |= {TRIALS: _TRIAL_COLUMNS} if settings.task else {}
        for name, columns in tables.items():
            ResultsFolder(folder, "CSV export").claim([name], _has_heading(folder / name, columns))
        write_lines(folder / GAMES, _games(history))
        heading = [*_POPULATION_COLUMNS, *_value_names(task.genes)]
        genome = genome_for(settings, task)
        batches = _populations(history, genome, _BATCH_CELLS // len(heading))
        write_lines(folder / POPULATIONS, [heading], (_as_text(rows, genome) for rows in batches))
        if settings.task:
            write_lines(folder / TRIALS, _trials(history, settings, task))
    return [folder / name for name in tables]


def _has_heading(path: Path, columns: Sequence[str]) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.readline(1000).startswith(",".join(columns).encode())
    return False


def _games(history: History) -> Iterator[list[object]]:
    names = [*chain(*by_row(history.measure_names()).values())]
    yield [*_GAME_COLUMNS, *(f"measure.{key}" if key in _GAME_COLUMNS else key for key in names)]
    for round_ in history.rounds():
        trials = history.live_trials(round_.number).items()
        simulated = history.trial_figures(round_.number).sim_fitness.tolist()
        for (number, trial), sim_fitness in zip(trials, simulated, strict=True):
            # A closing trial is of the champion, and is not simulated.
            compared = (None, None) if round_.closing else (sim_fitness, trial.bias)
            place = round_.number, round_.generation, round_.closing, number, trial.agent
            yield [*place, trial.fitness, *compared, *map(trial.measures.get, names)]


def _trials(history: History, settings: Settings, task: Task) -> Iterator[list[object]]:
    """In the form that `past_trials` takes, beginning with those that the run was given."""
    names, genome, trials = history.measure_names(), genome_for(settings, task), []
    if settings.past_trials:
        trials = read_trials(Path(settings.past_trials), task.genes, task.fitness_range, names)
    measures = by_row(dict.fromkeys(chain(names, *(trial.measures for _, trial in trials))))
    measures.pop("fitness", None)
    heading, flat = [*_TRIAL_COLUMNS], [*chain(*measures.values())]
    for shown, (kind, name) in [*column_names(task.genes, flat).items()][len(heading) :]:
        row = flat_names(name, task.genes[name].count) if kind == "gene" else measures[name]
        heading += [shown + each.removeprefix(name) for each in row]
    yield [*heading]
    for agent, (values, seen) in chain(trials, _played(history, genome)):
        yield [agent, seen.get("fitness", FAILED), *values, *map(seen.get, flat)]


def _played(history: History, genome: Genome) -> Iterator[PastTrial]:
    for round_ in history.rounds():
        values = genome.decode(history.round(round_.number, genome).chromosomes).tolist()
        for number, end in history.endings(round_.number).items():
            if isinstance(end, LiveTrial):
                yield end.agent, Tried(values[number], end.measures | {"fitness": end.fitness})
            elif end.agent and not end.vetoed:  # it went live, and failed
                yield end.agent, Tried(values[number], {})


def _value_names(genes: GeneTable) -> Iterator[str]:
    for name, gene in genes.items():
        name = f"gene.{name}" if name in _POPULATION_COLUMNS else name
        yield from flat_names(name, gene.count)


def _populations(history: History, genome: Genome, rows: int) -> Iterator[list[Generation]]:
    """In batches of about so many chromosomes."""
    numbers, step = history.whole_generations(), max(1, rows // history.settings["population"])
    for first in range(0, len(numbers), step):
        batch = (history.population(number, genome) for number in numbers[first : first + step])
        yield list(filter(None, batch))


def _as_text(generations: list[Generation], genome: Genome) -> str:
    chromosomes = np.concatenate([generation.chromosomes for generation in generations])
    packed = np.frombuffer(genome.pack(chromosomes), np.uint8).reshape(len(chromosomes), -1)
    numbers = [generation.number for generation in generations for _ in generation.fitness]
    ids = (chromosome_id(row.tobytes()) for row in packed)
    labels = (f"{number},{name}" for number, name in zip(numbers, ids, strict=True))
    scores = np.hstack([(generation.fitness, generation.biases) for generation in generations]).T
    return as_csv(labels, np.hstack([scores, genome.decode(chromosomes)]))
