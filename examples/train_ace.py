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

STAGES = [100] * 12 + [500, 300]  # the generations of each
BUILT_IN = ["sel"] * 6 + ["expert"] * 2 + ["robot"] + ["ace1"] * 4
MAPS = Path(__file__).with_name("maps")
# A trial draws one value from each list. One that is given twice is twice as likely.
ANYWHERE = {
    "map": ["box"] * 12 + ["pinwheel"] * 7 + [str(MAPS / "yard.xp"), str(MAPS / "ledges.xp")],
    "lag": [0] * 9 + [2],
    "jitter": [0] * 9 + [1],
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
        rivals = BUILT_IN + aces[-1:] * 3 + aces[-3:-1] + exploiters[-1:] * 2 + exploiters[-3:-1]
        conditions = ANYWHERE | {"opponent": rivals}
        if stage == len(STAGES) - 1:  # it ends with a further map, less of Sel and more exploiters
            rivals = rivals[4:] + aces[-2:] * 2 + exploiters[-6:]
            conditions |= {"map": ANYWHERE["map"] + ["bar"] * 2, "opponent": rivals}
        arms = [arm("ace", aces and aces[-1], generations, **conditions)]
        if aces and generations == STAGES[0]:
            # Some begin afresh or as `ace1`, to find flaws that a copy of the pilot would share.
            start = (aces[-1], None, "ace1")[stage % 3]
            arms.append(arm("exploiter", start, generations, opponent=aces[-1:], map=["box"]))
        champions = train(Path(folder, f"stage-{stage}"), stage, arms)
        aces.append(champions.pop("ace"))
        exploiters += champions.values()
        print(f"stage {stage}: {aces[-1]}", flush=True)
    shutil.copyfile(aces[-1], Path(folder, "ace.json"))


if __name__ == "__main__":
    main(*sys.argv[1:])
