import pytest

from agent.xpilot.codec.stream import Left, Message, Player
from agent.xpilot.session.events import (
    Cause,
    Died,
    EnemyDied,
    Kill,
    PlayerJoined,
    PlayerLeft,
    RoundReset,
)
from agent.xpilot.session.referee import Referee

ME, FOE, THIRD = Player(1, "Pal", False), Player(2, "Pal (2)", True), Player(3, "Mr. X", False)


@pytest.fixture
def referee():
    referee = Referee(ME)
    for player in (FOE, THIRD):
        assert referee.hear(player, 0) == [PlayerJoined(player)]
    return referee


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("Pal (2) was killed by a shot from Pal.", [EnemyDied(9, 2, Cause.SHOT, 1), Kill(9, 2)]),
        (
            "Mr. X was killed by a modified mini shot from Pal.",
            [EnemyDied(9, 3, Cause.SHOT, 1), Kill(9, 3)],
        ),
        ("Pal (2) was killed by a shot from Mr. X.", [EnemyDied(9, 2, Cause.SHOT, 3)]),
        ("Pal was killed by a shot from Pal (2).", [Died(9, Cause.SHOT, 2)]),
        ("Pal was killed by a shot from Pal.  How strange!", [Died(9, Cause.OWN_SHOT, None)]),
        (
            "Mr. X and Pal crashed.",
            [EnemyDied(9, 3, Cause.COLLISION, 1), Died(9, Cause.COLLISION, 3)],
        ),
        ("Pal ran over Mr. X.", [EnemyDied(9, 3, Cause.COLLISION, 1)]),
        ("Pal was trashed head first against a wall.", [Died(9, Cause.WALL, None)]),
        ("Mr. X smashed against a wall with help from Pal.", [EnemyDied(9, 3, Cause.WALL, None)]),
        ("Pal has committed suicide.", [Died(9, Cause.SELF_DESTRUCT, None)]),
        ("Pal succumbed to an explosion from Mr. X.", [Died(9, Cause.OTHER, None)]),
        ("Pal was killed by a torpedo from Mr. X.", [Died(9, Cause.OTHER, None)]),
        ("Pal hit a mine dropped by Mr. X.", []),  # the server says this of survivors too
        (" < Pal has won the game! >", [RoundReset(9)]),
        (" < Team 2 has won the game by staying alive! >", [RoundReset(9)]),
        (" < We have a draw! >", [RoundReset(9)]),
        ("Mr. X was killed by a shot from Pal. [Mr. X]", []),
        ("Pal smashed against a wall. [Mr. X]", []),
        ("Pal (2) is in a killing mood.", []),
    ],
)
def test_announcements(referee, text, events):
    assert referee.hear(Message(text), 9) == events


def test_a_player_joins_and_leaves_once(referee):
    assert referee.hear(FOE, 0) == []
    assert referee.hear(Left(FOE.id), 0) == [PlayerLeft(FOE)]
    assert referee.hear(Left(FOE.id), 0) == []
    assert list(referee.players) == [ME.id, THIRD.id]
