"""libpyAI's actions, as the commands that the original client would send."""

from collections.abc import Callable
from operator import index

from arena.bots import wire
from arena.bots.client.screen import Screen
from arena.bots.client.senses import Functions
from arena.bots.wire import POINTER, PRESS, RELEASE, SETTING_UNIT, Command, Key, clamp
from arena.units import DEGREES_PER_HEADING, HEADINGS

_WIDEST_TURN, _SMALL_TURN = 64, 8  # degrees
_MESSAGE_LENGTH = 79
_HELD = {
    "thrust": Key.THRUST,
    "turnLeft": Key.TURN_LEFT,
    "turnRight": Key.TURN_RIGHT,
    "refuel": Key.REFUEL,
}
_TAPPED = {
    "lockNext": Key.LOCK_NEXT,
    "lockPrev": Key.LOCK_PREVIOUS,
    "lockClose": Key.LOCK_CLOSE,
    "lockNextClose": Key.LOCK_NEXT_CLOSE,
    "toggleCompass": Key.COMPASS,
    "selfDestruct": Key.SELF_DESTRUCT,
    "pauseAI": Key.PAUSE,
    "keyHome": Key.HOME,
}
# These need an item, a ball or a target, or change only the display.
_IDLE_HELD = ("tractorBeam", "pressorBeam", "connector")
_IDLE_TAPPED = (
    *("fireMissile", "fireTorpedo", "fireHeat", "fireLaser"),
    *("dropMine", "detachMine", "detonateMines", "dropBall", "repair"),
    *("cloak", "ecm", "transporter", "phasing", "hyperjump", "deflector"),
    *("emergencyShield", "emergencyThrust", "toggleAutopilot"),
    *("tankDetach", "nextTank", "prevTank", "selectItem", "loseItem"),
    *("toggleNuclear", "togglePower", "toggleVelocity", "toggleCluster", "toggleMini"),
    *("toggleSpread", "toggleLaser", "toggleImplosion", "clearModifiers", "reprogram"),
    *(f"load{kind}{bank}" for kind in ("Modifiers", "Lock") for bank in range(1, 5)),
    *("talkKey", "toggleShowMessage", "toggleShowItems", "toggleUserName", "headlessMode"),
)


class Keyboard:
    def __init__(self, screen: Screen) -> None:
        self.commands: list[Command] = []  # since the last reply
        self.talk = ""
        self.reload = 0
        self._screen = screen
        self._shields_between_shots = True
        self._settings = {wire.POWER: 35.0, wire.TURN_SPEED: 25.0, wire.RESISTANCE: 0.12}
        self._other_bank = {wire.POWER: 45.0, wire.TURN_SPEED: 35.0, wire.RESISTANCE: 0.12}
        self._swap_settings()  # which takes up the bank that a bot starts with, and sends it

    def set(self, setting: int, value: float) -> None:
        self._settings[setting] = value = float(clamp(value, wire.LIMITS[setting]))
        self.commands.append((setting, round(value * SETTING_UNIT)))

    def functions(self) -> Functions:
        settings = self._settings
        return {
            **{name: self._holder(key) for name, key in _HELD.items()},
            **{name: self._tapper(key) for name, key in _TAPPED.items()},
            **dict.fromkeys(_IDLE_HELD, _ignore_flag),
            **dict.fromkeys(_IDLE_TAPPED, lambda: None),
            "turn": self._turn,
            "turnToDeg": self._turn_toward,
            "fireShot": self._fire,
            "shield": self._toggle_shield,
            "talk": self._say,
            "selfReload": lambda: self.reload,
            "getPower": lambda: settings[wire.POWER],
            "getTurnSpeed": lambda: settings[wire.TURN_SPEED],
            "setPower": lambda power, /: self.set(wire.POWER, power),
            "setTurnSpeed": lambda speed, /: self.set(wire.TURN_SPEED, speed),
            "setTurnSpeedDeg": lambda degrees, /: self.set(wire.TURN_SPEED, degrees * 8 / 3),
            "morePower": self._scaler(wire.POWER, 1.1),
            "lessPower": self._scaler(wire.POWER, 0.9),
            "fasterTurnrate": self._scaler(wire.TURN_SPEED, 1.05),
            "slowerTurnrate": self._scaler(wire.TURN_SPEED, 0.95),
            "swapSettings": self._swap_settings,
        }

    def _holder(self, key: Key) -> Callable[[int], None]:
        press, release, send = (PRESS, key.value), (RELEASE, key.value), self.commands.append
        return lambda held, /: send(press if index(held) else release)

    def _tapper(self, key: Key) -> Callable[[], None]:
        return lambda: self.commands.extend(((PRESS, key.value), (RELEASE, key.value)))

    def _scaler(self, setting: int, factor: float) -> Callable[[], None]:
        return lambda: self.set(setting, self._settings[setting] * factor)

    def _turn(self, degrees: int, /) -> None:
        """A push of the pointer, which the ship's turn speed and inertia then scale."""
        if index(degrees):
            degrees = min(max(degrees, -_WIDEST_TURN), _WIDEST_TURN)
            self.commands.append((POINTER, int(-degrees * HEADINGS / 360)))

    def _turn_toward(self, target: int, /) -> None:
        """One push. As in the original, a target outside 0 to 359 is not brought into range."""
        target = index(target)
        ahead = target - int(self._screen.frame.heading * DEGREES_PER_HEADING)
        if 2 <= abs(ahead) <= 358:
            size = _WIDEST_TURN if 20 < abs(ahead) < 340 else _SMALL_TURN
            left = not -180 < ahead < 0 if target < 180 else 0 < ahead < 180
            self._turn(size if left else -size)

    def _fire(self) -> None:
        self.commands += (RELEASE, Key.SHIELD), (PRESS, Key.FIRE), (RELEASE, Key.FIRE)
        if self._shields_between_shots:
            self.commands.append((PRESS, Key.SHIELD))
        self.reload = self.reload or max(0, self._screen.welcome.fire_repeat - 1)

    def _toggle_shield(self) -> None:
        raised = self._shields_between_shots = not self._screen.frame.shielded
        self.commands += (RELEASE, Key.SHIELD), (PRESS, Key.SHIELD)
        if not raised:
            self.commands.append((RELEASE, Key.SHIELD))

    def _say(self, text: str, /) -> None:
        self.talk = "".join(filter(str.isprintable, str.__str__(text)))[:_MESSAGE_LENGTH]

    def _swap_settings(self) -> None:
        taken_up, self._other_bank = self._other_bank, dict(self._settings)
        for setting, value in taken_up.items():
            self.set(setting, value)


def _ignore_flag(held: int, /) -> None:
    index(held)
