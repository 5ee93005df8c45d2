"""Trains the shipped champion, `ace`, in a league.

    python examples/train_ace.py FOLDER

In each stage the pilot trains against the built-in pilots, its own earlier selves and the latest
exploiters, on several maps and links. Meanwhile a new exploiter trains against it alone. Each stage
is a study in the folder, so the script goes on from where it was stopped. No clock has a say,
and the same code always writes the same `FOLDER/ace.json`.
"""

import csv
import shutil
import sys
from pathlib import Path

from palpilot import api

STAGES = [80] * 12 + [200, 200, 400]  # the generations of each
MAPS = Path(__file__).with_name("maps")
# A trial draws one value from each list. One that is given twice is twice as likely.
BUILT_IN = ["sel"] * 4 + ["expert"] * 2 + ["robot"] + ["ace1"] * 2
ANYWHERE = {
    "map": ["box"] * 14 + ["pinwheel"] * 6 + ["bar", "bar", str(MAPS / "ledges.xp")],
    "lag": [0] * 14 + [2, 5],
    "jitter": [0] * 11 + [1],
}


def arm(name, start, generations, **conditions):
    # In a study a list is a sweep, so a list of choices goes inside another.
    sim = {key: [choices] for key, choices in conditions.items()}
    length = dict.fromkeys(("generations", "interval", "measure_every"), generations)
    return {"name": name, "sim": sim} | length | ({"start": start} if start else {})


def train(folder, seed, arms):
    """The champion of each arm."""
    study = {"preset": "strong", "methods": ["sim-only"], "trial_seconds": 480, "arms": arms}
    api.study(
        study | {"seeds": 1, "first_seed": seed, "champion_games": 2, "population_games": 1}, folder
    )
    with (folder / "champions" / "index.csv").open() as index:
        return {
            row["arm"]: str(folder / "champions" / row["file"]) for row in csv.DictReader(index)
        }


def main(folder):
    aces, exploiters = [], []
    for stage, generations in enumerate(STAGES):
        rivals = BUILT_IN + aces[-1:] * 3 + aces[-3:] + exploiters[-1:] * 3 + exploiters[-5:]
        arms = [arm("ace", aces and aces[-1], generations, opponent=rivals, **ANYWHERE)]
        if aces and stage < len(STAGES) - 1:
            # Three lines of exploiters take turns. They began as `ace1`, afresh and as the pilot.
            start = exploiters[-3] if stage > 3 else ("ace1", None, aces[-1])[stage - 1]
            arms.append(arm("exploiter", start, 2 * generations, opponent=aces[-1:]))
        champions = train(Path(folder, f"stage-{stage}"), stage, arms)
        aces.append(champions.pop("ace"))
        exploiters += champions.values()
        print(f"stage {stage}: {aces[-1]}", flush=True)
    shutil.copyfile(aces[-1], Path(folder, "ace.json"))


if __name__ == "__main__":
    main(*sys.argv[1:])
