"""A bot in a ship of the arena. The game waits for its answer to each frame.

The driver shows the bot's process what a server would send, and applies the commands that come
back. Between them lies a `BotLink`, which has the bot's handicaps: the frames that it misses, and
how late its commands arrive.
"""

import random
from collections import deque
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from arena.bots.commands import ShipControls
from arena.bots.process import Bot, BotProcess
from arena.bots.view import BotView, Player, Scoreboard, welcome_to
from arena.bots.wire import BotStanding, Command
from arena.jit.pointers import address_of
from arena.physics import fates
from protocol.plumbing.errors import InputError

_SET_BY_THE_BOT = ("power", "turn_limit")

# Bots in one game learn each other's names, and hear each other talk.
_aboard: "WeakValueDictionary[tuple[int, int], BotDriver]" = WeakValueDictionary()


class BotLink:
    def __init__(self, bot: str, handicaps: Any, seed: int) -> None:
        """`handicaps` are the `Handicaps` of `arena.game.conditions`."""
        for name in _SET_BY_THE_BOT:
            if name in handicaps.model_dump(exclude_defaults=True):
                raise InputError(f"{bot} is a bot, and sets its own {name}")
        self._lag, self._jitter = handicaps.lag, handicaps.jitter
        self._every, self._drop = handicaps.every, handicaps.drop
        self._rng = random.Random(f"link {seed}")
        self._in_flight: deque[tuple[int, Sequence[Command]]] = deque()  # with when each is due

    def sees(self, frame: int) -> bool:
        return bool(frame % self._every == 0 and self._rng.random() >= self._drop)

    def send(self, frame: int, commands: Sequence[Command]) -> None:
        late = self._rng.randint(0, self._jitter) if self._jitter else 0
        self._in_flight.append((frame + self._lag + late, commands))

    def deliver(self, frame: int) -> list[Command]:
        """Commands arrive in the order in which they were sent."""
        commands: list[Command] = []
        while self._in_flight and self._in_flight[0][0] <= frame:
            commands += self._in_flight.popleft()[1]
        return commands


class BotDriver:
    """The `Driver` of `arena.game.games`, which passes itself as `games`."""

    def __init__(self, bot: Bot, games: Any, game: int, ship: int, seed: int) -> None:
        self._lineup, self._own = games.lineup, ship
        world, self._state, self._ships = self._lineup.world, games.state(game), games.ships(game)
        own_seed = int(np.random.SeedSequence([seed % 2**64, ship]).generate_state(1, np.uint64)[0])
        self._link = BotLink(bot.name, self._lineup.ships[ship].handicaps, own_seed)
        welcome = welcome_to(world, own_seed)._replace(shot_speed=int(self._ships[ship].shot_speed))
        self._process = BotProcess(bot, welcome, games.genes(ship)[game])
        self.name, self.process_id = self._process.greeting.name, self._process.id
        self._view = BotView(self._state, world, ship)
        self._controls = ShipControls(self._state, world, ship, self._view.lock)
        self._controls.apply(self._process.greeting.commands, self._view.alive, 0)
        has_allies = len(set(self._view.teams)) < len(self._view.teams)
        self._board = Scoreboard(ship, bool(world.team_play) or has_allies)
        self._standings: list[BotStanding] = []  # when they have changed
        _aboard[address_of(self._state), ship] = self

    def drive(self) -> None:
        view, was_alive = self._view, self._view.alive
        view.look()
        if view.alive and not was_alive:
            self._controls.respawn()
        self._keep_score()
        if self._link.sees(view.number):
            reply = self._process.answer(view.frame(self._board, self._standings))
            self._standings = []
            self._link.send(view.number, reply.commands)
            if reply.talk and not reply.talk.startswith("/"):  # the arena takes no commands
                for listener in self._crew().values():
                    listener._board.messages.append(f"{reply.talk} [{self.name}]")
        self._controls.apply(self._link.deliver(view.number), view.alive, view.number)

    def leave(self) -> None:
        _aboard.pop((address_of(self._state), self._own), None)
        self._process.close()

    def _crew(self) -> dict[int, "BotDriver"]:
        game, ships = address_of(self._state), range(len(self._ships))
        return {ship: driver for ship in ships if (driver := _aboard.get((game, ship)))}

    def _keep_score(self) -> None:
        view, ships, board = self._view, self._ships, self._board
        if not board.players:
            board.admit(self._players())
        elif view.death_count or view.round_ended:
            board.record(ships["fate"].tolist(), ships["killer"].tolist())
            if view.round_ended:
                survived = ships["alive"] | (ships["fate"] == fates.ROUND_ENDED)
                board.end_round(np.flatnonzero(survived).tolist())
        else:
            return
        lives_left = ships["lives_left"].clip(0).tolist()
        self._standings = board.standings(lives_left if self._lineup.world.limited_lives else None)

    def _players(self) -> list[Player]:
        """No two players of a game have the same name."""
        crew, names = self._crew(), []
        for number, ship in enumerate(self._lineup.ships):
            name = (ship.name or ship.flyer.pilot.name).removesuffix(".py").capitalize()
            name = crew[number].name if number in crew else name
            names.append(f"{name}{number}" if name in names else name)
        return [Player(name, team) for name, team in zip(names, self._view.teams, strict=True)]
