"""A policy that turns to aim, and fires when it is aimed."""

from pathlib import Path

from palpilot.envs import Input

GUNNER = Path(__file__)


def policy(seen):
    return seen[Input.AIM_TURN], seen[Input.BRAKE_AHEAD] - 0.3, seen[Input.AIMED] - 0.5
