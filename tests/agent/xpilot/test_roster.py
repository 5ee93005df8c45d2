import pytest

from agent.xpilot.codec.stream import Departure, ServerMessage, ServerPlayer
from agent.xpilot.session.events import Death, DeathCause, Roster

ME, FOE, THIRD = (
    ServerPlayer(1, "Pal", False),
    ServerPlayer(2, "Pal (2)", True),
    ServerPlayer(3, "Mr. X", False),
)


@pytest.fixture
def roster():
    roster = Roster(ME)
    for player in (FOE, THIRD):
        assert roster.handle(player, 0) == [player]
    return roster


@pytest.mark.parametrize(
    ("text", "events"),
    [
        (
            "Pal (2) was killed by a shot from Pal.",
            [Death(9, 2, DeathCause.SHOT, 1)],
        ),
        (
            "Mr. X was killed by a modified mini shot from Pal.",
            [Death(9, 3, DeathCause.SHOT, 1)],
        ),
        ("Pal (2) was killed by a shot from Mr. X.", [Death(9, 2, DeathCause.SHOT, 3)]),
        ("Pal was killed by a shot from Pal (2).", [Death(9, 1, DeathCause.SHOT, 2)]),
        (
            "Pal was killed by a shot from Pal.  How strange!",
            [Death(9, 1, DeathCause.OWN_SHOT, None)],
        ),
        (
            "Mr. X and Pal crashed.",
            [Death(9, 3, DeathCause.COLLISION, 1), Death(9, 1, DeathCause.COLLISION, 3)],
        ),
        ("Pal ran over Mr. X.", [Death(9, 3, DeathCause.COLLISION, 1)]),
        ("Pal was trashed head first against a wall.", [Death(9, 1, DeathCause.WALL, None)]),
        (
            "Mr. X smashed against a wall with help from Pal.",
            [Death(9, 3, DeathCause.WALL, None)],
        ),
        ("Pal has committed suicide.", [Death(9, 1, DeathCause.SELF_DESTRUCT, None)]),
        ("Pal succumbed to an explosion from Mr. X.", [Death(9, 1, DeathCause.OTHER, None)]),
        ("Pal was killed by a torpedo from Mr. X.", [Death(9, 1, DeathCause.OTHER, None)]),
        ("Pal hit a mine dropped by Mr. X.", []),  # the server says this of survivors too
        (" < Pal has won the game! >", []),
        (" < Team 2 has won the game by staying alive! >", []),
        (" < We have a draw! >", []),
        ("Mr. X was killed by a shot from Pal. [Mr. X]", []),
        ("Pal smashed against a wall. [Mr. X]", []),
        ("Pal (2) is in a killing mood.", []),
    ],
)
def test_announcements(roster, text, events):
    assert roster.handle(ServerMessage(text), 9) == [ServerMessage(text), *events]


def test_a_player_joins_and_leaves_once(roster):
    assert roster.handle(FOE, 0) == []
    assert roster.handle(Departure(FOE.id), 0) == [Departure(FOE.id)]
    assert roster.handle(Departure(FOE.id), 0) == []
    assert list(roster.players) == [ME.id, THIRD.id]
