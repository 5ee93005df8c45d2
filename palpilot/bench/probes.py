"""The measurements. Each runs in a fresh process: `python -m palpilot.bench.probes`."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

import numpy as np

from palpilot.bench import games, learning, week
from palpilot.logs import Event, configure_logs, write_json
from palpilot.runs.agent import play
from palpilot.settings import Settings

Figures = dict[str, float]


def agent(arenas: int) -> Figures:
    """An agent's first ten seconds at the true speed, with a trial in every arena."""
    marks: dict[str, tuple[float, float, Event]] = {}

    def note(event: Event) -> None:
        marks.setdefault(event["event"], (time.perf_counter(), time.process_time(), event))

    configure_logs("agent", note)
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "palpilot", "learner", "--dir", folder]
        command += ["--bind", "tcp://127.0.0.1:*", "--log-format", "json"]
        command += ["--set", "interval=1", "--set", f"population={arenas}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            address = json.loads(next(iter(process.stderr or ())))["address"]
            try:
                play(Settings(connect=address, arenas=arenas), lambda: "agent_stats" in marks)
            finally:
                process.terminate()
    (began, cpu_before, _), (ended, cpu, stats) = marks["champion_changed"], marks["agent_stats"]
    share = (cpu - cpu_before) / (ended - began)
    return {"fps": stats["fps"], "late_frames": stats["late_frames"], "core_share": share}


_PROBES: list[Callable[..., Figures]] = [agent, games.variants, games.whole_trials]
_PROBES += [games.crowds, games.networks, games.bot, games.tournament, learning.task_file]
_PROBES += [learning.vector_env, learning.single_env, learning.parallel_env]
_PROBES += [learning.learner, learning.net_generation, learning.fit, games.bot_duel]
_PROBES += [week.long_run, week.page, week.resume]
PROBES = {probe.__name__: probe for probe in _PROBES}

if __name__ == "__main__":
    configure_logs("bench", write_json)
    with np.errstate(over="ignore"):  # interpreted, NumPy warns of the random streams' wrapping
        figures = PROBES[sys.argv[1]](**json.loads(sys.argv[2]))
    print(json.dumps({name: float(value) for name, value in figures.items()}))
