"""All that a client has been shown. What costs time is worked out only when the bot asks for it."""

from cmath import rect
from collections import deque
from math import hypot

from arena.bots.client import tracking
from arena.bots.client.tracking import Enemy, TrackedShot, Trail
from arena.bots.client.walls import Walls
from arena.bots.wire import SCREEN_REACH, BotStanding, BotWelcome, Frame

RADIANS_PER_HEADING = 0.049087  # as the original rounds it
_MESSAGES_KEPT, _AWARDS_KEPT = 8, 10
_BEFORE_JOINING = Frame(-1, -1, False, 0, 0, 0, 0, 0, False, (), (), (), 0, 0, (), (), ())


class Screen:
    def __init__(self, welcome: BotWelcome) -> None:
        self.welcome, self.size = welcome, welcome.size
        self.walls = Walls(welcome.walls, welcome.wraps)
        self.frame = self._last = self._older = _BEFORE_JOINING
        self.standings: dict[int, BotStanding] = {}
        self.chat: deque[str] = deque(maxlen=_MESSAGES_KEPT)  # the newest first
        self.events: deque[str] = deque(maxlen=_MESSAGES_KEPT)
        self.awards: dict[int, tuple[str, float, int]] = {}  # label, points and frame, by slot
        self._award_count = 0
        self._fired_at: dict[int, int] = {}  # by player
        self._watches_guns = False
        self._enemies: list[Enemy] | None = None
        self._shots: list[TrackedShot] | None = None

    def show(self, frame: Frame) -> None:
        self._older, self._last, self.frame = self._last, self.frame, frame
        self._enemies = self._shots = None
        self.hear(frame)
        if self._watches_guns:
            self.shots()

    def hear(self, frame: Frame) -> None:
        """Take in the scores and messages, which reach even a client that misses the frame."""
        if frame.standings:
            self.standings = {row[0]: BotStanding(*row) for row in frame.standings}
        for text in frame.messages:
            is_chat = text.endswith("]") or text.startswith(" <")
            (self.chat if is_chat else self.events).appendleft(text)
        for label, points in frame.awards:
            self.awards[self._award_count % _AWARDS_KEPT] = label, points, frame.number
            self._award_count += 1

    def tracking(self) -> float:
        """The direction of flight in radians, or the heading at rest."""
        frame = self.frame
        if frame.vx or frame.vy:
            return tracking.course(frame.vx, frame.vy, tracking.ROUGH_PI)
        return frame.heading * RADIANS_PER_HEADING

    def velocity(self) -> complex:
        """As aims and alerts take it: the whole part of the speed, along the course."""
        return rect(int(hypot(self.frame.vx, self.frame.vy)), self.tracking())

    def offset(self, dx: int, dy: int) -> complex:
        return complex(_across_edge(dx, self.size[0]), _across_edge(dy, self.size[1]))

    def enemies(self) -> list[Enemy]:
        """The nearest first, and last those that have only just come on screen."""
        if self._enemies is None:
            self._enemies = sorted(self._follow_ships())
        return self._enemies

    def shots(self) -> list[TrackedShot]:
        """The most dangerous first."""
        if self._shots is None:
            position, velocity = complex(self.frame.x, self.frame.y), self.velocity()
            shots = (tracking.assess(trail, position, velocity) for trail in self._trails())
            self._shots = sorted(shots)
        return self._shots

    def reload(self, player: int) -> int:
        """A guess at the frames until a ship can fire, from the last shot traced to it."""
        self._watches_guns = True
        self.shots()
        if player not in self._fired_at:
            return 0
        return max(0, self._fired_at[player] + self.welcome.fire_repeat - 1 - self.frame.number)

    def _follow_ships(self) -> list[Enemy]:
        frame, enemies = self.frame, []
        seen_last = {ship[0] for ship in self._last.ships}
        older = {player: (x, y) for player, x, y, _, _ in self._older.ships if player in seen_last}
        for player, x, y, heading, shielded in frame.ships:
            distance, speed, course = tracking.UNKNOWN_DISTANCE, 0.0, -1.0
            if player in older:
                old_x, old_y = older[player]
                velocity = self.offset(x - old_x, y - old_y) / 2
                width = self.size[0]  # for y too, as in the original
                distance = hypot(_across_edge(x - frame.x, width), _across_edge(y - frame.y, width))
                speed, course = abs(velocity), tracking.course(velocity.real, velocity.imag)
            enemies.append(
                Enemy(distance, player, x, y, heading, shielded + 0, speed, course, player in older)
            )
        return enemies

    def _trails(self) -> list[Trail]:
        if not (self.frame.shots and self._last.shots):
            return []
        # The original draws shots a pixel high.
        frames = self.frame, self._last, self._older
        now, last, older = ([complex(x, y + 1) for x, y in frame.shots] for frame in frames)
        muzzles = {
            player: tracking.muzzle(complex(x, y), heading)
            for player, x, y, heading, _ in self._older.ships
        }
        trails = tracking.find_trails(now, last, older, muzzles)
        for trail in trails:
            if trail.fired_by is not None:
                self._fired_at[trail.fired_by] = self.frame.number
        return trails


def _across_edge(offset: int, size: int) -> int:
    """An offset that is wider than the screen is taken to cross the edge of a map that wraps."""
    return offset - size * (offset > 2 * SCREEN_REACH) + size * (offset < -2 * SCREEN_REACH)
