"""A short run from Python, with lag in the live arena that the learner has to discover.

python from_python.py runs/example
"""

import sys

from palpilot import api


def show(event):
    if event["event"] == "model_changed":
        print("The learner believes:", "; ".join(event["believes"]))


result = api.run(
    sys.argv[1], log=show, method="adaptive", generations=30, speed=200, live={"lag": 2}
)
print("Champion in fresh live trials:", result.fitness)

score = api.duel(result.champion_file, "sel", trials=200, live={"lag": 2})
print(f"Against Sel: {score.kills:.2f} kills to {score.deaths:.2f} deaths a trial")
print("Report:", api.report(sys.argv[1]))
