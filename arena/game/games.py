"""Many games of one lineup, played a frame at a time.

This is the one way to fly a ship from outside the kernels, for people, bots and environments.
A ship whose control is `actions` takes its decisions from `Games.actions`, and its handicaps
apply. The game never touches the controls of a `raw` ship. An `actions` ship may have a compiled
pilot too, as an observer: it runs on each frame that the ship sees, and only its memory counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arena.game import loop
from arena.game.failures import PilotError, pilot_failure
from arena.game.fitness import Measures
from arena.game.loop import Match, Scorecard, ShipPlan, compile_advance
from arena.game.pilot_state import Decision, PilotState, PilotStorage, set_pilot
from arena.game.scoring import set_clock
from arena.game.setups import Lineup, ShipSetup
from arena.jit.pointers import Word, address_of, addresses_of, records_at
from arena.jit.separate import loading_meanwhile, needed_by
from arena.jit.structs import LINE, zeros
from arena.physics.state import NOBODY, RESPAWNS, GameState, new_state, ships_of
from arena.pilots.loading import Flyer
from arena.senses.observing import Survey, needs_survey
from protocol.genes import Values
from protocol.plumbing.errors import InputError

OnFailure = Callable[[PilotError], None]

_CONTROLS = {"pilot": loop.BY_PILOT, "actions": loop.BY_ACTIONS, "raw": loop.BY_RAW_CONTROLS}
Chosen = Any  # games: whatever indexes a NumPy array
_ALL = slice(None)


class Driver(Protocol):
    """Flies one ship in one game from Python. `Pilot.board(games, game, ship, seed)` makes it.

    An InputError from `board` or `drive` is the pilot's failure.
    """

    process_id: int | None  # of another process, for which it waits in each frame

    def drive(self) -> None:
        """Set the ship's action or its raw controls. It is called before each frame."""

    def leave(self) -> None: ...


class Snapshot(NamedTuple):
    """All that changes in `Games`, as plain values."""

    memory: tuple[bytes, ...]
    driven: tuple[int, ...]  # the games that have drivers


class Games:
    """Arrays have a row for each game and a column for each ship. Use it from one thread.

    When a pilot fails its game stops, and a PilotError is raised. With `on_failure`, that is
    given the error instead, the ship drifts, and the others play on.
    """

    def __init__(self, lineup: Lineup, count: int, on_failure: OnFailure | None = None) -> None:
        self.lineup, self.on_failure = lineup, on_failure
        shape = count, len(lineup.ships)
        teams = [ship.team for ship in lineup.ships]
        respawn = "fixed" if lineup.rules.fitness == "survival" else lineup.respawn
        first = new_state(lineup.world, teams, RESPAWNS.index(respawn))
        self._block = _copies(first, count)
        self._states: list[GameState] = list(self._block[:, 0])
        self._survey = Survey.new()
        self._survey.is_needed = needs_survey(self._states[0], lineup.world)
        self._pilots: Any = zeros(shape, PilotState.dtype)
        self._cards: Any = zeros(shape, Scorecard.dtype)
        self.plans: Any = zeros(len(teams), ShipPlan.dtype)
        self.matches: Any = zeros(count, Match.dtype)
        self.actions: Any = zeros(shape, Decision.dtype)
        self.events, self.tallies = self._cards["event"], self._cards["tally"]
        self.rules = self._pilots["rule"]  # the one that each pilot follows
        with loading_meanwhile(needed_by(first, lineup.world)):
            self._storage = [self._seat(*numbered) for numbered in enumerate(lineup.ships)]
            self._link()
        self._address, self._phases = address_of(self.matches), self.matches["phase"]
        self._drivers: dict[tuple[int, int], Driver] = {}  # by game and ship
        self._reported: set[tuple[int, int, int]] = set()  # failures, by game, trial and ship

    def reset(self, games: Chosen, seeds: ArrayLike) -> None:
        """Begin these games. Every ship in them has then seen the first frame."""
        self.stop(games)
        self._phases[games], self.matches["seed"][games] = loop.STARTING, seeds
        self.run(0)
        if self.lineup.has_drivers:
            for game in self._numbers(games):
                self._board(game)

    def step(self, frames: int = 1) -> NDArray[Any]:
        """Play the games that are not over. Returns the `events` of each one's last frame."""
        while frames and self._drivers:
            for (game, ship), driver in list(self._drivers.items()):
                try:
                    driver.drive()
                except InputError as error:
                    self._fail(game, ship, error)
            self.run(1)
            self._dismiss(lambda game: self._phases[game] == loop.OVER)
            frames -= 1
        if frames:
            self.run(frames)
        events: NDArray[Any] = self.events
        return events

    def run(self, frames: int) -> None:
        """One compiled call, which releases the GIL and asks no driver."""
        if self._advance(self._address, len(self.matches), frames):
            for game in np.flatnonzero(self.matches["new_failures"]).tolist():
                self._report_failures(game)

    @property
    def process_ids(self) -> list[int]:
        """Those that the drivers wait for, if that is all that they do."""
        ids = [driver.process_id for driver in self._drivers.values()]
        return [] if None in ids else cast(list[int], ids)

    def stop(self, games: Chosen = _ALL) -> None:
        self._phases[games] = loop.OVER
        if self._drivers or self._reported:
            stopped = set(self._numbers(games))
            self._dismiss(stopped.__contains__)
            self._reported = {failure for failure in self._reported if failure[0] not in stopped}
            self.matches["new_failures"][games] = False

    def snapshot(self) -> Snapshot:
        for (_, ship), driver in self._drivers.items():
            if driver.process_id is not None:
                bot = self.lineup.ships[ship].flyer.pilot.name
                raise TypeError(
                    f"cannot copy or pickle a game that the bot {bot} is playing, "
                    "since a bot's state is in its own process; copy it before reset"
                )
        memory = tuple(array.view(np.uint8).tobytes() for array in self._changing())
        return Snapshot(memory, tuple({game for game, _ in self._drivers}))

    def restore(self, snapshot: Snapshot) -> None:
        """Go on from where as many games of the same lineup were, in any process."""
        self.stop()
        owners = self.matches, self._pilots, self._pilots["senses"]
        links = [of[name] for of in owners for name in of.dtype.names if name.endswith("_address")]
        own = [link.copy() for link in links]
        for array, content in zip(self._changing(), snapshot.memory, strict=True):
            array.view(np.uint8).reshape(-1)[:] = np.frombuffer(content, np.uint8)
        for link, addresses in zip(links, own, strict=True):
            link[:] = addresses
        for game in snapshot.driven:
            self._board(game)

    def _changing(self) -> list[NDArray[Any]]:
        arrays = [self._block, self._pilots, self._cards, self.matches, self.actions]
        return arrays + [array for storage in self._storage for array in storage if array.nbytes]

    @property
    def over(self) -> NDArray[np.bool_]:
        over: NDArray[np.bool_] = self._phases == loop.OVER
        return over

    def observe(self) -> NDArray[Any]:
        """Each ship's `Senses`, as of the last frame that it saw."""
        senses: NDArray[Any] = self._pilots["senses"]
        return senses

    def measures(self, games: Chosen = _ALL) -> Measures:
        """So far."""
        return self.lineup.measures(self.tallies[games])

    def genes(self, ship: int) -> Values:
        """A row for each game, in the form of `Pilot.stored`. Change it before `reset`."""
        return self._storage[ship].genes

    def memory(self, ship: int) -> NDArray[Any]:
        """The `Memory` of the ship's pilot, in each game."""
        return self._storage[ship].memory

    def state(self, game: int) -> GameState:
        return self._states[game]

    def frames_left(self, game: int) -> int:
        clocks = self._cards[game]["clock"]["frames_left"][self.plans["ends_game"]]
        return max(0, int(clocks.max()))

    def lift_clock(self, game: int) -> None:
        """Let it go on for as long as anyone would play."""
        self._cards[game]["clock"]["frames_left"] = 10**9

    def ships(self, game: int) -> NDArray[Any]:
        return ships_of(self._states[game])

    def pilot(self, game: int, ship: int) -> PilotState:
        state: PilotState = self._pilots[game, ship]
        return state

    def _seat(self, index: int, ship: ShipSetup) -> PilotStorage:
        lineup, plan = self.lineup, self.plans[index]
        pilot, values = ship.flyer
        first = Flyer(pilot, values if values.ndim == 1 else values[0])
        states, by_client = self._pilots[:, index], ship.senses == "client"
        crowded = bool(self._survey.is_needed)
        storage = set_pilot(states, first, ship.handicaps, lineup.world, by_client, crowded=crowded)
        self._pilots["control"][:, index] = _CONTROLS[ship.control or pilot.control]
        plan.gene_count = len(first.values)
        plan.power = ship.handicaps.power
        plan.shot_speed = ship.handicaps.shot_speed or lineup.world.shot_speed
        plan.ends_game = ship.timed or not any(other.timed for other in lineup.ships)
        card = plan.first_scorecard
        card.event.alive, card.event.killer = True, NOBODY
        set_clock(card.clock, lineup.rules)
        card.clock.death_cost *= ship.timed
        return storage

    def _link(self) -> None:
        self._advance = compile_advance()
        tallies = addresses_of(self.tallies.reshape(-1)).reshape(self.tallies.shape)
        self._pilots["senses"]["tally_address"] = tallies
        for name, value in {
            "world_address": address_of(self.lineup.world),
            "state_address": [address_of(state) for state in self._states],
            "survey_address": address_of(self._survey),
            "plans_address": address_of(self.plans),
            "pilots_address": addresses_of(self._pilots),
            "scorecards_address": addresses_of(self._cards),
            "actions_address": addresses_of(self.actions),
        }.items():
            self.matches[name] = value

    def _numbers(self, games: Chosen) -> list[int]:
        numbers: list[int] = np.arange(len(self.matches))[games].reshape(-1).tolist()
        return numbers

    def _board(self, game: int) -> None:
        seed = int(self.matches[game].seed)
        for ship, setup in enumerate(self.lineup.ships):
            if setup.pilot and setup.pilot.board:
                try:
                    self._drivers[game, ship] = setup.pilot.board(self, game, ship, seed)
                except InputError as error:
                    self._fail(game, ship, error)

    def _dismiss(self, is_over: Callable[[int], bool]) -> None:
        for place in [place for place in self._drivers if is_over(place[0])]:
            self._drivers.pop(place).leave()

    def _report_failures(self, game: int) -> None:
        self.matches[game].new_failures = False
        for ship in np.flatnonzero(self._pilots[game]["failed"]).tolist():
            if (game, self.matches[game].trial, ship) not in self._reported:
                self._fail(game, ship, self._cause(game, ship))

    def _cause(self, game: int, ship: int) -> InputError:
        pilot, turn = self.lineup.ships[ship].flyer.pilot, self.actions[game, ship].turn
        if not np.isfinite(turn):
            return InputError(f"{pilot.name}: the action of ship {ship} has a turn of {turn}")
        return pilot_failure(pilot, self.pilot(game, ship))

    def _fail(self, game: int, ship: int, cause: InputError) -> None:
        error = PilotError(cause, game, ship)
        if self.on_failure is None:
            self.stop(game)
            raise error from cause
        if driver := self._drivers.pop((game, ship), None):
            driver.leave()
        self._reported.add((game, self.matches[game].trial, ship))
        self.pilot(game, ship).failed = True
        self.ships(game)["controls"][ship] = 0
        self.on_failure(error)


def _copies(state: GameState, count: int) -> NDArray[Any]:
    """A row for each, in one block, which the system can map with large pages."""
    headers = -(-cast(Any, state)["size"] // GameState.dtype.itemsize)  # `.size` is NumPy's
    headers += -headers % (LINE // Word.dtype.itemsize)  # so that each begins a cache line
    block = zeros((count, headers), GameState.dtype)
    block.view(np.uint8)[:] = records_at(block.dtype, address_of(state), headers).view(np.uint8)
    return block
