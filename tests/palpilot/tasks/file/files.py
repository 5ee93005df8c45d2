"""Small task files, written for one test each."""

import textwrap

from palpilot.settings import Settings
from palpilot.tasks.base import load_task

USUAL = """\
import os, pathlib, sys, time
import numpy as np
from palpilot.task import bits, choice, gene, knob
def note(text):
    with pathlib.Path(__file__).with_name("notes").open("a") as notes:
        print(text, file=notes)
class Genes:
    x = gene(0, 9)
def simulate(genes, conditions, seed):
    return genes.x
live_trial = simulate
"""
FIRST_LINE = USUAL.count("\n") + 1  # of what a test adds


def write(folder, text=""):
    (folder / "task.py").write_text(USUAL + textwrap.dedent(text).lstrip("\n"))
    return folder / "task.py"


def load(folder, text="", **settings):
    return load_task(Settings(task=str(write(folder, text)), **settings))


def notes(folder):
    return (folder / "notes").read_text().splitlines() if (folder / "notes").exists() else []
