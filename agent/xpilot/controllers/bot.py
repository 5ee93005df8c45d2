"""A libpyAI bot on a real server.

The original client sends a datagram for every call, but a server reads only two in a frame. So a
frame's commands are merged into one input, or two where the order matters.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.xpilot.codec import stream
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import OwnShip, ServerFrame
from agent.xpilot.kernels import ServerTrial
from agent.xpilot.session.events import ClientEvent, Spawned
from agent.xpilot.view import GameView
from arena.bots import wire
from arena.bots.driver import BotLink
from arena.bots.process import BotProcess
from arena.bots.view import welcome_to
from arena.bots.wire import Key
from arena.maps.world import World
from arena.units import RADAR_CELLS

_TURN_KEYS = {Key.TURN_LEFT, Key.TURN_RIGHT}
_HELD_KEYS = {*_TURN_KEYS, Key.THRUST, Key.SHIELD, Key.REFUEL}
_MAX_POINTER_MOVES = 200  # that a datagram has room for


class BotController:
    rule = ""

    def __init__(self, trial: ServerTrial, view: GameView, world: World) -> None:
        bot = trial.setup.pilot.bot
        assert bot
        self._view, self._link = view, BotLink(bot.name, trial.setup.conditions, trial.seed)
        welcome = welcome_to(world, trial.seed)._replace(fps=view.fps)
        self._cells_per_pixel = RADAR_CELLS / welcome.size[0]
        self._process = BotProcess(bot, welcome, trial.values)
        self._keys = _Keys()
        self._keys.apply(self._process.greeting.commands)
        self._standings_changed = True
        self._messages: list[str] = []
        self._awards: list[tuple[str, float]] = []

    def handle(self, event: ClientEvent) -> None:
        match event:
            case stream.ServerMessage(text):
                self._messages.append(text)
            case stream.ScoreNotice():
                self._awards.append((event.text, event.hundredths / 100))
            case stream.PlayerScore() | stream.ServerPlayer() | stream.Departure():
                self._standings_changed = True
            case Spawned():
                self._keys.forgotten = True

    def answer(self, frame: ServerFrame) -> Sequence[PlayerInput]:
        talk = ""
        if frame.own and self._view.me and self._link.sees(frame.number):
            reply = self._process.answer(self._shown(frame, frame.own, self._view.me.id))
            self._link.send(frame.number, reply.commands)
            talk = reply.talk
        self._keys.apply(self._link.deliver(frame.number))
        return self._keys.inputs(bool(frame.own and frame.own.alive), talk)

    def close(self) -> None:
        self._process.close()

    def _shown(self, frame: ServerFrame, own: OwnShip, me: int) -> wire.Frame:
        ships = [(player, *ship) for player, ship in frame.ships.items()]
        scale = self._cells_per_pixel
        radar = [(round(x * scale), round(y * scale)) for x, y in frame.radar + frame.ally_radar]
        news = self._standings() if self._standings_changed else [], self._messages, self._awards
        self._standings_changed, self._messages, self._awards = False, [], []
        return wire.Frame(
            *(frame.number, me, own.alive, own.x, own.y, own.vx, own.vy, own.heading),
            *(frame.shielded, ships, frame.shots, radar, frame.lock.heading, frame.lock.distance),
            *news,
        )

    def _standings(self) -> list[wire.BotStanding]:
        view, rows = self._view, []
        for player in filter(None, (view.me, *view.others.values())):
            score = view.scores.get(player.id, stream.PlayerScore(player.id, 0, 0))
            team = wire.NO_TEAM if player.team is None else player.team
            points = score.hundredths / 100
            rows.append(wire.BotStanding(player.id, player.nick, team, score.life, points))
        return rows


class _Keys:
    def __init__(self) -> None:
        self.forgotten = False  # by the server at a respawn, until the bot's next key command
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # and not yet sent
        self._last_taps: set[int] = set()
        self._moves: list[int] = []
        self._settings: dict[int, float] = {}
        self._key_turn_speed = self._server_key_turn_speed = 0.0  # when a turn key last changed

    def apply(self, commands: Iterable[wire.Command]) -> None:
        for operation, value in commands:
            if operation == wire.POINTER:
                self._moves.append(value)
            elif operation in wire.LIMITS:
                setting = wire.clamp(value / wire.SETTING_UNIT, wire.LIMITS[operation])
                self._settings[operation] = setting
            elif value in wire.KEYS:
                self._press(value, operation == wire.PRESS)

    def inputs(self, alive: bool, talk: str) -> list[PlayerInput]:
        # A key must be up for a frame before it can be tapped again. The gun repeats by itself.
        taps = self._last_taps = self._tapped - (self._last_taps - {Key.FIRE})
        self._tapped -= taps
        held = self._held if alive and not self.forgotten else set()
        keys = held - {Key.SHIELD} if Key.FIRE in taps else held
        final = PlayerInput(
            power=self._settings[wire.POWER],
            turn_speed=self._settings[wire.TURN_SPEED],
            turn_resistance=self._settings[wire.RESISTANCE],
            other_keys=tuple(map(Key, sorted(keys | taps))),
            pointer_moves=tuple(self._moves[:_MAX_POINTER_MOVES]),
            chat=talk,
        )
        self._moves.clear()
        if keys & _TURN_KEYS and self._key_turn_speed != self._server_key_turn_speed:
            self._server_key_turn_speed = self._key_turn_speed  # it needs the key pressed anew
            others = tuple(key for key in final.other_keys if key not in _TURN_KEYS)
            return [replace(final, other_keys=others, pointer_moves=(), chat=""), final]
        return [final]

    def _press(self, key: int, down: bool) -> None:
        self.forgotten = False
        if key in _TURN_KEYS and down != (key in self._held):
            self._key_turn_speed = self._settings[wire.TURN_SPEED]
        if key in _HELD_KEYS:
            (self._held.add if down else self._held.discard)(key)
        elif down:
            self._tapped.add(key)
