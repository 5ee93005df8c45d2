"""The reference pages leave nothing out."""

import re
from pathlib import Path

from arena.game.conditions import Conditions
from palpilot.cli.app import COMMANDS
from palpilot.settings import Settings
from tests.processes import palpilot

REFERENCE = Path(__file__).parents[2] / "docs/reference"


def named_in(page):
    return set(re.findall(r"`(\w+)", (REFERENCE / page).read_text()))


def test_every_setting_is_listed():
    assert {*Settings.model_fields, *Conditions.model_fields} - named_in("settings.md") == set()


def test_every_command_is_listed():
    assert {command.__name__ for command in COMMANDS} - named_in("commands.md") == set()


def test_help_gives_each_command_its_whole_summary_and_the_developers_tools_last():
    text = " ".join(palpilot("--help").stdout.split())
    for command in COMMANDS:
        assert f"{command.__name__} {command.__doc__}" in text
    assert re.search(r"Tools for developers: bench .* soak .* fidelity [^:]*$", text)
