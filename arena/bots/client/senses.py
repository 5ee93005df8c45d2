"""libpyAI's questions, each under its own name, with the original's types and sentinels.

`index` refuses a float with a TypeError, as the original does wherever it takes a whole number.
"""

from cmath import rect
from collections.abc import Callable, Sequence
from math import cos, dist, fmod, hypot, pi, sin
from operator import attrgetter, index
from typing import Any, TypeVar

from arena.bots.client import tracking
from arena.bots.client.screen import RADIANS_PER_HEADING, Screen
from arena.bots.client.tracking import NO_ENEMY, NO_SHOT, ROUGH_PI, Enemy
from arena.bots.client.walls import CLEAR
from arena.bots.wire import NO_TEAM, BotStanding
from arena.units import DEGREES_PER_HEADING, RADAR_CELLS, radar_rows

T = TypeVar("T")
Functions = dict[str, Callable[..., Any]]
Question = Callable[[Enemy], object]

_AWARD_FRAMES = 100
_OWN = NO_ENEMY._replace(distance=-1.0, shielded=-1)  # by its id, only its place and heading show
_NEVER_SEEN = (
    *("closestItemX", "closestItemY", "ballX", "ballY"),
    *("connectorX0", "connectorY0", "connectorX1", "connectorY1"),
)


def senses(screen: Screen) -> Functions:
    return (
        _own_ship(screen)
        | _radar(screen)
        | _enemies(screen)
        | _score_list(screen)
        | _shots(screen)
        | _walls(screen)
        | _messages(screen)
        | _angles()
        | dict.fromkeys(_NEVER_SEEN, lambda: -1)
    )


def _slot(items: Sequence[T], place: int, empty: T) -> T:
    return items[place] if 0 <= index(place) < len(items) else empty


def _own_ship(screen: Screen) -> Functions:
    return {
        "selfX": lambda: screen.frame.x,
        "selfY": lambda: screen.frame.y,
        "selfVelX": lambda: screen.frame.vx,
        "selfVelY": lambda: screen.frame.vy,
        "selfSpeed": lambda: hypot(screen.frame.vx, screen.frame.vy),
        "selfHeadingDeg": lambda: screen.frame.heading * DEGREES_PER_HEADING,
        "selfHeadingRad": lambda: screen.frame.heading * RADIANS_PER_HEADING,
        "selfTrackingDeg": lambda: (
            screen.tracking() * 180 / ROUGH_PI
            if screen.frame.vx or screen.frame.vy
            else screen.frame.heading * DEGREES_PER_HEADING
        ),
        "selfTrackingRad": lambda: screen.tracking(),
        "selfAlive": lambda: int(screen.frame.alive),
        "selfShield": lambda: int(screen.frame.shielded) if screen.frame.alive else -1,
        "selfID": lambda: screen.frame.own_id,
        "lockHeadingDeg": lambda: screen.frame.lock_heading * DEGREES_PER_HEADING,
        "lockHeadingRad": lambda: screen.frame.lock_heading * RADIANS_PER_HEADING,
        "selfLockDist": lambda: screen.frame.lock_distance,
    }


def _radar(screen: Screen) -> Functions:
    width, height = screen.size
    radar_height = radar_rows(width, height)

    def own_x() -> int:
        return int(screen.frame.x * RADAR_CELLS / width + 0.5)

    def own_y() -> int:
        return int(screen.frame.y * radar_height / height + 0.5)

    def closest(x: int, y: int) -> tuple[int, int]:
        return min(screen.frame.radar, key=lambda blip: dist(blip, (x, y)), default=(-1, -1))

    return {
        "selfRadarX": lambda: own_x() if screen.frame.alive else -1,
        "selfRadarY": lambda: own_y() if screen.frame.alive else -1,
        "closestRadarX": lambda: closest(own_x(), own_y())[0],
        "closestRadarY": lambda: closest(own_y(), own_y())[1],  # y twice, as in the original
    }


def _enemies(screen: Screen) -> Functions:
    """Each is asked for by its place in the order of distance, or by its id."""

    def by_place(question: Question) -> Callable[[int], object]:
        return lambda place, /: question(_slot(screen.enemies(), place, NO_ENEMY))

    def both(name: str, question: Question, absent: object, followed: bool = False) -> Functions:
        def by_id(player: int, /) -> object:
            player, frame = index(player), screen.frame
            if player == frame.own_id and frame.alive and not followed:
                return question(_OWN._replace(x=frame.x, y=frame.y, heading=frame.heading))
            for enemy in screen.enemies():
                if enemy.id == player and (enemy.followed or not followed):
                    return question(enemy)
            return NO_ENEMY.distance if player == -1 and name == "enemyDistance" else absent

        return {name: by_place(question), f"{name}Id": by_id}

    def tracking_degrees(enemy: Enemy) -> float:
        return enemy.tracking * 180 / pi if enemy.followed else -1.0

    def reload(enemy: Enemy) -> int:
        return -1 if enemy is NO_ENEMY else screen.reload(enemy.id)

    def aim(enemy: Enemy) -> int:
        if enemy is NO_ENEMY:
            return tracking.NO_AIM
        if enemy.followed and not enemy.speed:
            return tracking.UNDEFINED_AIM
        offset = complex(enemy.x - screen.frame.x, enemy.y - screen.frame.y)
        motion = rect(enemy.speed, enemy.tracking) - screen.velocity()
        return tracking.aim(offset, motion, screen.welcome.shot_speed)

    def closest_id() -> int:
        x, y, ships = screen.frame.x, screen.frame.y, screen.frame.ships
        distances = [(abs(screen.offset(u - x, v - y)), player) for player, u, v, *_ in ships]
        # The original knows its own ship by its place, and so passes over one that it watches.
        return min((pair for pair in distances if pair[0]), default=(0, -1))[1]

    return (
        both("enemyDistance", attrgetter("distance"), -1.0)
        | both("screenEnemyX", attrgetter("x"), -1)
        | both("screenEnemyY", attrgetter("y"), -1)
        | both("enemySpeed", attrgetter("speed"), -1.0, followed=True)
        | both("enemyTrackingRad", attrgetter("tracking"), None, followed=True)
        | both("enemyTrackingDeg", tracking_degrees, None, followed=True)
        | both("enemyHeadingDeg", lambda enemy: enemy.heading * DEGREES_PER_HEADING, -1.0)
        | both("enemyHeadingRad", lambda enemy: enemy.heading * RADIANS_PER_HEADING, -1.0)
        | both("enemyShield", attrgetter("shielded"), -1)
        | both("enemyReload", reload, None, followed=True)
        | {"aimdir": by_place(aim), "closestShipId": closest_id}
    )


def _score_list(screen: Screen) -> Functions:
    def column(
        name: str, read: Callable[[BotStanding], object], own: object, slot: object, by_id: object
    ) -> Functions:
        """The three ways to ask for a column, each with its answer when there is no such player."""

        def look_up(player: int, absent: object) -> object:
            return read(screen.standings[player]) if player in screen.standings else absent

        return {
            f"self{name}": lambda: look_up(screen.frame.own_id, own),
            f"enemy{name}": lambda at, /: look_up(_slot(screen.enemies(), at, NO_ENEMY).id, slot),
            f"enemy{name}Id": lambda player, /: look_up(index(player), by_id),
        }

    functions = (
        column("Lives", attrgetter("lives"), -1, -1, -1)
        | column("Team", attrgetter("team"), -1, -1, -1)
        | column("Name", attrgetter("name"), "", "", None)
        | column("Score", lambda row: round(row.score, 2), 0.0, None, -1.0)
    )
    team_of = functions["enemyTeamId"]
    return functions | {"enemyTeamId": lambda at, /: -1 if team_of(at) == NO_TEAM else team_of(at)}


def _shots(screen: Screen) -> Functions:
    def ask(field: int) -> Callable[[int], int]:
        return lambda place, /: _slot(screen.shots(), place, NO_SHOT)[field]

    names = "shotAlert", "shotX", "shotY", "shotDist", "shotVel", "shotVelDir"  # of its fields
    return {name: ask(field) for field, name in enumerate(names)}


def _walls(screen: Screen) -> Functions:
    between = screen.walls.between

    # An older build took two more arguments, which said how to draw the feeler.
    def feel(length: int, angle: float, _drawn: int = 0, _marked: int = 0, /) -> int:
        length, x, y = index(length), screen.frame.x, screen.frame.y
        distance = between(x, y, int(x + cos(angle) * length), int(y + sin(angle) * length))
        return length if distance == CLEAR else int(distance)

    return {
        "wallFeeler": lambda length, angle, _drawn=0, _marked=0, /: feel(
            length, index(angle) * ROUGH_PI / 180
        ),
        "wallFeelerRad": feel,
        "wallBetween": lambda x1, y1, x2, y2, _drawn=0, _marked=0, /: between(
            index(x1), index(y1), index(x2), index(y2)
        ),
    }


def _messages(screen: Screen) -> Functions:
    def ask(question: Callable[[str, float, int], T], empty: T) -> Callable[[int], T]:
        def answer(slot: int, /) -> T:
            label, points, frame = screen.awards.get(index(slot), ("", 0.0, 0))
            left = _AWARD_FRAMES - 1 - (screen.frame.number - frame)
            return question(label, points, left) if label and left > 0 else empty

        return answer

    return {
        "scanMsg": lambda place, /: _slot(screen.chat, place, ""),
        "scanGameMsg": lambda place, /: _slot(screen.events, place, ""),
        "hud": ask(lambda label, points, _: f"{label} {points:.1f}", ""),
        "hudScore": ask(lambda _, points, __: f"{points:.1f}", ""),
        "hudTimeLeft": ask(lambda _, __, left: left, 0),
    }


def _angles() -> Functions:
    def difference(first: int, second: int, /) -> int:
        """From -180 to 180. A half turn keeps its sign."""
        turn = _overflowed(index(second) - index(first))
        return (turn + 180) % 360 - 180 if turn < 0 else 180 - (180 - turn) % 360

    return {
        "angleDiff": difference,
        "angleAdd": lambda first, second, /: int(fmod(_overflowed(index(first) + second), 360)),
        "degToRad": lambda angle, /: index(angle) * (ROUGH_PI / 180),
        "radToDeg": lambda angle, /: _whole(angle * (180 / ROUGH_PI)),
    }


def _overflowed(number: int) -> int:
    """As a 32-bit sum comes out. Bots add to the huge negative aim at a ship at rest."""
    return (index(number) + 2**31) % 2**32 - 2**31


def _whole(value: float) -> int:
    """As C truncates. Bots pass it the NaN course of a ship at rest."""
    return int(value) if abs(value) < 2**31 else tracking.UNDEFINED_AIM
