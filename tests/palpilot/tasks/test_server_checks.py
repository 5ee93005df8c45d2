"""Settings that the real game cannot honour."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.xpilot.session.client import XpilotClient
from palpilot.settings import Settings, load_settings
from palpilot.tasks.base import load_task
from palpilot.tasks.xpilot.real_server import addresses, nick_for
from protocol.plumbing.errors import InputError

REMOTE = 'xpilot=["127.0.0.1:15345"]'
PRIVATE = "live_arena=xpilot"


def check(*assignments):
    load_task(load_settings(None, assignments, {}, Settings.model_fields)).check_live()


@pytest.mark.parametrize(
    ("assignments", "complaint"),
    [
        ([REMOTE, "live.map=box"], "live.map cannot apply"),
        ([REMOTE, "live.opponent=sel"], "live.opponent cannot apply"),
        ([REMOTE, "live.style.aim_error=3"], "live.style cannot apply"),
        ([REMOTE, "schedule.2.opponent=idle"], "schedule.2.opponent cannot apply"),
        ([REMOTE, "live.senses=exact"], "only `client` senses"),
        ([REMOTE, "speed=2"], "the server sets the pace"),
        ([REMOTE, "arenas=2"], "each server is one arena"),
        ([REMOTE, "fitness=survival"], "fixed base"),
        (['xpilot=["127.0.0.1"]'], "takes HOST:PORT"),
        (['xpilot=[":15345"]'], "takes HOST:PORT"),
        (['xpilot=["127.0.0.1:70000"]'], "takes HOST:PORT"),
        (['xpilot=["localhost:1", "LocalHost:01"]'], "given twice"),
        ([PRIVATE, "live.shot_speed=30"], "live.shot_speed cannot apply"),
        ([PRIVATE, "live.respawn=random"], "at its home base"),
        ([PRIVATE, "live.enemies=0"], "needs an enemy"),
        ([PRIVATE, "live.enemies=70"], "64 ships at most"),
        ([PRIVATE, "live.enemy.shot_speed=9"], "the same gun"),
        ([PRIVATE, "team=1"], "the team to join"),
        ([PRIVATE, "schedule.3.senses=exact"], "only `client` senses"),
        ([PRIVATE, "live.map=missing.xp"], "cannot read the map missing.xp"),
        ([PRIVATE, "live.opponent=nobody"], "there is no pilot 'nobody'"),
        ([PRIVATE, "live.opponent=server-robot", "live.style.x=1"], "with no genes"),
        ([PRIVATE, "speed=0.1"], "cannot go slower"),
        ([PRIVATE, "arenas=129"], "at most 128"),
        ([PRIVATE], "xpilots, on PATH"),
        (["live.opponent=server-robot"], "needs --set live_arena=xpilot"),
    ],
)
def test_refusals(assignments, complaint, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=re.escape(complaint)):
        check(*assignments)


def test_each_server_is_an_arena_and_takes_the_conditions_of_a_ship():
    ship = {"lag": 2, "jitter": 1, "every": 2, "drop": 0.1, "power": 30, "turn_limit": 9}
    settings = Settings(xpilot=[" LocalHost:15345 ", "127.0.0.1:15346"], live=ship)
    task = load_task(settings)
    task.check_live()
    assert task.arena_count(16) == 2
    assert addresses(settings) == [("localhost", 15345), ("127.0.0.1", 15346)]


@given(st.text(max_size=64))
def test_any_name_gives_a_nick_that_a_server_takes(name):
    assert XpilotClient(nick_for(name), 1, 0).nick[0].isupper()
