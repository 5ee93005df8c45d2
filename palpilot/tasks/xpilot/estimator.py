"""An agent's conditions, read from the logbook of its client. Any pilot's flight will do.

The link, the ship and the map show almost directly, so they are read and nothing is simulated.
Each reading has a range. When the latest frames fall outside a range, the frames so far are thrown
away, and a change is declared only if fresh ones fall outside it too.

The enemy is told by what it does. Each known pilot is shown what the enemy saw, and a running sum
(Page's CUSUM) collects the evidence that it foretells the enemy's moves better than the pilot now
believed in. While none foretells them well, copies are fitted to the same moments. A copy is one
more candidate, so it is believed only when it has done better on moments that it has not seen.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import DEATH_FRAMES, KILL_POINTS, MAX_JITTER, MAX_LAG
from arena.game.hindsight import FRAMES_AHEAD, Moment, Understudy, moments_in
from arena.pilots.loading import Flyer
from arena.senses.logbook import Entry, read_entries
from arena.units import DEGREES_PER_HEADING, FPS, MAX_POWER, MIN_POWER
from learner.beliefs import Belief, Company, Evidence, Stretch
from learner.simulator import MAP_TEXT, Knob, Model, Setting
from palpilot.tasks.beliefs import xpilot_phrase
from palpilot.tasks.xpilot.imitation import copy_of
from palpilot.tasks.xpilot.simulator import OPPONENT_GENES, ArenaSimulator, genes_as_text
from protocol.plumbing.errors import InputError

KNOWN_PILOTS = ("sel", "expert", "robot", "ace", "ace1", "idle", "standin")

# In frames that the client saw.
ENOUGH_FRAMES, MOST_FRAMES = 32, 3072  # for a reading, and after which it is no longer refined
SETTLING_FRAMES = 240  # after a change, in which further news counts as part of that change
_STANDARD_ERRORS = 3.3  # in a range
_STRAYS = 0.015  # the share of commands that may come early or late without counting

# In the errors of `Understudy.errors`. Whole pixels alone make the true pilot err by about 0.07.
_GOOD_ERROR, _BLUR = 0.12, 0.25  # the second adds to it, times the share of frames missed
# Each running sum: what it must gain in a moment in order to grow, and the height that decides.
_RIVAL, _COPY, _WORSE, _STRANGE = (0.02, 4.0), (0.01, 2.0), (0.05, 2.0), (0.2, 6.0)
# An enemy may be stuck in one odd state for a while, so no stretch counts for more than this.
_MOST_GAIN, _MOST_COUNTED = 0.25, 16
_FIRST_COPY, _MOST_MOMENTS, _USUAL_OVER = 64, 1024, 256  # moments

Opponent = tuple[tuple[str, Setting], ...]  # the part of a model that chooses one


class Reading(NamedTuple):
    value: Setting
    low: float = math.nan  # the range of a number
    high: float = math.nan

    @classmethod
    def exactly(cls, value: float) -> "Reading":
        return cls(value, value, value)

    def contradicts(self, other: "Reading") -> bool:
        if isinstance(self.value, str):
            return self.value != other.value
        return self.low > other.high or self.high < other.low


def read_ship(entries: NDArray[Any]) -> dict[str, Reading]:
    asked, given = abs(entries["asked_turn"]), abs(entries["given_turn"]).clip(0, 180)
    # A ship turns by whole headings, so all limits between two of them are the same.
    cut_short = given[asked > given + DEGREES_PER_HEADING + 0.01]
    least = float(cut_short[-1] if len(cut_short) else given.max())
    most = least + DEGREES_PER_HEADING - 0.01 if len(cut_short) else 180.0
    return {
        "senses": Reading("exact" if (entries["x"] % 1).any() else "client"),
        "power": Reading.exactly(_rounded(entries["power"][-1], MIN_POWER, MAX_POWER)),
        "turn_limit": Reading(math.ceil(least), least, most),
        "shot_speed": Reading.exactly(_rounded(entries["shot_speed"][-1], 1, 1000)),
    }


def read_link(entries: NDArray[Any]) -> dict[str, Reading]:
    """From the frames that came, and from which command the server had obeyed by each."""
    frames, born, echoes = (entries[name].astype(np.int64) for name in ("frame", "born", "echo"))
    is_same_life = (np.diff(born) == 0) & (np.diff(frames) > 0)
    gaps = np.diff(frames)[is_same_life & (echoes[1:] >= 0)]
    if len(gaps) < ENOUGH_FRAMES / 2:
        return {}
    every = min(int(np.gcd.reduce(gaps)), FPS)
    # A stall is not the link's usual way, so no gap counts for more than a few.
    gaps = np.minimum(gaps, 4 * np.quantile(gaps, 0.9))
    chances = float(gaps.sum()) / every
    drop = min(1 - len(gaps) / chances, 0.9)
    low, high = _range_of_share(drop, chances)
    dropped = Reading(round(drop, 2), low, high) if low > 0.01 else Reading(0.0, 0.0, high)
    readings = {"every": Reading.exactly(every), "drop": dropped}
    obeyed = echoes > born
    if obeyed.sum() < ENOUGH_FRAMES / 2:
        return readings
    # The command in force took at most `fastest` frames, and the next one at least `slowest`.
    lives = np.cumsum(np.append(0, ~is_same_life)) << 33  # since a new game counts from 0 again
    sent, frames, echoes = frames + lives, (frames + lives)[obeyed], (echoes + lives)[obeyed]
    following = sent[np.minimum(np.searchsorted(sent, echoes, "right"), len(sent) - 1)]
    following = np.where(np.isin(echoes, sent), following, frames)
    fastest = int(np.quantile(frames - echoes - 1, _STRAYS, method="higher").clip(0, MAX_LAG))
    slowest = int(np.quantile(frames - following, 1 - _STRAYS, method="lower").clip(0, MAX_LAG))
    if slowest <= fastest:  # with frames missed, the two bounds may not meet
        lag = Reading((slowest + fastest) // 2, slowest, fastest)
        return readings | {"jitter": Reading(0, 0, fastest - slowest + (drop > 0.1)), "lag": lag}
    # The extremes of a wide jitter are rare, as commands keep their order.
    jitter = min(slowest - fastest, MAX_JITTER)
    unseen = jitter - 1 + every - 1 + (drop > 0.1)
    return readings | {
        "jitter": Reading(jitter, max(1, jitter - unseen // 2), jitter + 2 * unseen),
        "lag": Reading(fastest, max(0, fastest - unseen), fastest + unseen // 2),
    }


def _range_of_share(share: float, count: float) -> tuple[float, float]:
    """Wilson's interval."""
    weight = _STANDARD_ERRORS**2 / count
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    centre = share + weight / 2
    return (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)


def _rounded(value: float, low: float, high: float) -> float:
    rounded = round(float(np.clip(value, low, high)), 3)
    return int(rounded) if rounded.is_integer() else rounded


@dataclass
class _Gauges:
    """One agent's link and ship."""

    held: dict[str, Reading]
    pages: list[NDArray[Any]] = field(default_factory=list)  # of the logbook, since any doubt
    frames: int = 0  # in those
    in_doubt: bool = True

    def take(self, entries: NDArray[Any]) -> bool:
        """Says whether they have changed."""
        page = entries.copy()
        page["echo"][0] = -1  # the frames before it may be missing, through no fault of the link
        before, self.frames = self.frames, self.frames + len(page)
        self.pages = [*(self.pages if before < MOST_FRAMES else self.pages[-3:]), page]
        if self.frames < ENOUGH_FRAMES:
            return False
        latest = self._read(self.pages[-math.ceil(ENOUGH_FRAMES / len(page)) :])
        shared = latest.keys() & self.held
        differs = any(latest[name].contradicts(self.held[name]) for name in shared)
        if self.in_doubt:
            self.held, self.in_doubt = self.held | latest if differs else latest | self.held, False
            return differs
        if differs:
            self.pages, self.frames, self.in_doubt = [], 0, True
        else:
            has_doubled = before < MOST_FRAMES and self.frames.bit_length() > before.bit_length()
            # A turn limit shows only when the pilot asks for more.
            self._refine(self._read(self.pages) if has_doubled else read_ship(page))
        return False

    @property
    def missed(self) -> float:
        """The share of frames."""
        drop, every = self.held.get("drop", Reading(0)), self.held.get("every", Reading(1))
        return 1 - (1 - float(drop.value)) / float(every.value)

    def _refine(self, readings: Mapping[str, Reading]) -> None:
        for name, new in readings.items():
            old = self.held.setdefault(name, new)
            is_surer = new.high - new.low < old.high - old.low
            if is_surer or (name in ("lag", "jitter") and self.frames >= SETTLING_FRAMES):
                is_near = name == "drop" and abs(float(new.value) - float(old.value)) < 0.03
                self.held[name] = new._replace(value=old.value) if is_near else new

    def _read(self, pages: Sequence[NDArray[Any]]) -> dict[str, Reading]:
        entries = np.concatenate(pages, dtype=Entry.dtype)
        return read_link(entries) | read_ship(entries)


@dataclass
class _Enemy:
    """One agent's opponent."""

    believed: Opponent
    leads: dict[Opponent, float] = field(default_factory=dict)  # each rival's running sum
    copies: dict[Opponent, float] = field(default_factory=dict)  # theirs, which may go below 0
    worse: float = 0.0  # the sum of the believed pilot's errors beyond its usual one
    strange: float = 0.0  # and far beyond
    error: float = 0.0  # that usual one
    judged: int = 0  # moments on which it rests
    good_error: float = _GOOD_ERROR
    moments: NDArray[Any] = field(default_factory=lambda: Moment.array(0))  # to fit copies to
    until_copy: int = _FIRST_COPY  # moments
    last_entries: NDArray[Any] = field(default_factory=lambda: Entry.array(0))

    def take(self, moments: NDArray[Any], errors: Mapping[Opponent, float]) -> bool:
        """`errors` are each candidate's mean. Says whether this is another enemy than before."""
        count, own = len(moments), errors[self.believed]

        def grown(total: float, other: float, test: tuple[float, float]) -> float:
            """As a share of the height that decides."""
            gain = _MOST_GAIN * math.tanh((own - other - test[0]) / _MOST_GAIN)
            return total + min(count, _MOST_COUNTED) * gain / test[1]

        self.leads = {
            rival: max(0.0, grown(self.leads.get(rival, 0.0), error, _RIVAL))
            for rival, error in errors.items()
            if rival not in self.copies
        }
        copies = {copy: grown(total, errors[copy], _COPY) for copy, total in self.copies.items()}
        self.copies = {copy: total for copy, total in copies.items() if total > -1}
        if self.judged >= _FIRST_COPY / 2:
            self.worse = max(0.0, grown(self.worse, self.error, _WORSE))
            self.strange = max(0.0, grown(self.strange, 1.5 * self.error, _STRANGE))
        self.judged += count
        self.error += (own - self.error) * count / max(count, min(self.judged, _USUAL_OVER))
        best, lead = max((self.leads | self.copies).items(), key=lambda rival: rival[1])
        # A better pilot is only a better guess at the same enemy, unless the old one has got worse
        # and one of the two foretells fairly well.
        is_clear = self.worse > 1 and min(self.error, errors[best]) < 2 * self.good_error
        changed = self.strange > 1 or (lead > 1 and is_clear)
        if changed:
            self.moments, self.until_copy = moments[:0], _FIRST_COPY
        if changed or lead > 1:
            self.believed = best if lead else self.believed
            self.leads, self.copies, self.error = {}, {}, errors[self.believed]
            self.worse = self.strange = self.judged = 0
        kept = _FIRST_COPY if self.is_named else _MOST_MOMENTS
        self.moments = np.concatenate([self.moments, moments], dtype=Moment.dtype)[-kept:]
        self.until_copy -= count
        return changed

    @property
    def is_named(self) -> bool:
        return self.error < self.good_error and OPPONENT_GENES not in dict(self.believed)


@dataclass
class _Notes:
    gauges: _Gauges
    enemy: _Enemy
    map_text: str  # empty for the simulator's own
    frames: int = 0  # seen since the last change


class FlightEstimator:
    """It sets only those conditions that are among the `knobs`."""

    watches = True

    def __init__(self, simulator: ArenaSimulator, knobs: Mapping[str, Knob]) -> None:
        self._simulator, self._knobs = simulator, knobs
        self._understudy = lru_cache(256)(self._new_understudy)
        self._new_map = lru_cache(64)(self._text_if_new)
        own = simulator.setup.conditions
        self._known: list[Opponent] = []
        if "opponent" in knobs:
            others = [name for name in KNOWN_PILOTS if name != own.opponent]
            self._known = [(), *((("opponent", name),) for name in others)]
        for opponent in self._known:  # compiled now, so that no change has to wait for it
            self._understudy(opponent, "").errors(Moment.array(0))

    def revise(
        self, belief: Belief, evidence: Evidence, company: Company, rng: np.random.Generator
    ) -> Belief | None:
        stretches = [stretch for stretch in evidence if isinstance(stretch, Stretch)]
        pages = [(read_entries(seen.record), seen.map_text) for seen in stretches if seen.record]
        if not pages:
            return None
        notes, changes = belief.scratch or self._notes_from(belief), belief.changes
        for entries, map_text in pages:
            if self._take(notes, entries, self._new_map(map_text), company):
                changes += notes.frames >= SETTLING_FRAMES
                notes.frames *= notes.frames < SETTLING_FRAMES
            notes.frames += len(entries)
        self._copy_if_due(notes, company, rng)
        if notes.gauges.in_doubt and changes == belief.changes:  # all is told at once, when sure
            return replace(belief, scratch=notes)
        return self._belief_from(notes, changes)

    def worth(self, stretch: Stretch) -> tuple[float, float]:
        """Of `combat`. Other kinds of fitness do not add up, so flight says nothing of them."""
        setup = self._simulator.setup
        if setup.rules.fitness != "combat":
            return 0.0, 0.0
        flight, ships = stretch.flight, setup.conditions.ships
        kills, deaths = flight.kills / ships, flight.deaths / ships
        frames = flight.seconds * float(setup.world.fps)
        alive = frames - deaths * float(setup.world.respawn_frames)
        return alive + KILL_POINTS * kills, (frames + DEATH_FRAMES * deaths) / setup.rules.frames

    def _take(self, notes: _Notes, entries: NDArray[Any], map_text: str, company: Company) -> bool:
        """Says whether anything has changed."""
        new_map, notes.map_text = map_text != notes.map_text, map_text
        enemy = notes.enemy
        if new_link := notes.gauges.take(entries):  # which bears on how well the enemy is seen
            enemy.judged = 0
        enemy.good_error = _GOOD_ERROR + _BLUR * notes.gauges.missed
        if not self._known:
            return new_map or new_link
        earlier = enemy.last_entries[:0] if new_map else enemy.last_entries
        entries = np.concatenate([earlier, entries], dtype=Entry.dtype)
        enemy.last_entries = entries[-FPS:]
        moments = moments_in(entries, self._simulator.setup_for({MAP_TEXT: map_text}).world)
        outcome_at = moments["entry"] + FRAMES_AHEAD
        told = (outcome_at >= len(earlier)) & (outcome_at < len(entries))
        if not told.any():
            return new_map or new_link
        candidates = [enemy.believed, *self._known, *map(_opponent_in, company.models)]
        errors = {
            candidate: float(self._understudy(candidate, map_text).errors(moments)[told].mean())
            for candidate in dict.fromkeys([*candidates, *enemy.copies])
        }
        return enemy.take(moments[told], errors) or new_map or new_link

    def _copy_if_due(self, notes: _Notes, company: Company, rng: np.random.Generator) -> None:
        """Each time that the moments have doubled."""
        enemy, setup = notes.enemy, self._simulator.setup
        if enemy.until_copy > 0 or enemy.is_named or enemy.worse > 0.5 or not self._known:
            return
        enemy.until_copy = max(len(enemy.moments), _FIRST_COPY)
        if rng.random() * company.alike >= 1:  # the others will take up a good one
            return
        pilots = enemy.believed, *self._known
        seats = [self._understudy(pilot, notes.map_text) for pilot in pilots]
        world = self._simulator.setup_for({MAP_TEXT: notes.map_text}).world
        if not setup.pilot.fingerprint:  # the enemy may be a relative of our own champions
            seats += [Understudy(Flyer(setup.pilot, own), world) for own in company.champions]
        # One from the nearest network, one from the nearest set of rules, and one from `standin`.
        kinds: dict[tuple[bool, bool], Understudy] = {}
        for seat in sorted(seats, key=lambda seat: seat.errors(enemy.moments).mean()):
            pilot = seat.flyer.pilot
            if pilot.genes and not pilot.fingerprint:
                kinds.setdefault((bool(pilot.inputs), pilot.name == "standin"), seat)
        enemy.copies = {
            (("opponent", copy.name), (OPPONENT_GENES, genes_as_text(values))): 0.0
            for copy, values in (copy_of(seat, enemy.moments, rng) for seat in kinds.values())
        }

    def _notes_from(self, belief: Belief) -> _Notes:
        """For a new agent, or after a restart."""
        held = {
            name: Reading(belief.model.get(name, self._knobs[name].start), *limits)
            for name, limits in belief.ranges.items()
        }
        enemy, map_text = _Enemy(_opponent_in(belief.model)), str(belief.model.get(MAP_TEXT, ""))
        return _Notes(_Gauges(held), enemy, map_text, SETTLING_FRAMES * bool(held))

    def _belief_from(self, notes: _Notes, changes: int) -> Belief:
        held = {name: read for name, read in notes.gauges.held.items() if name in self._knobs}
        ranges = {name: (read.low, read.high) for name, read in held.items() if read.low >= 0}
        model: dict[str, Setting] = {}
        phrases = []
        for name, read in held.items():
            usual = self._knobs[name].start
            own = Reading(usual) if isinstance(usual, str) else Reading.exactly(usual)
            # Lag and jitter make up for each other, so the two stand or fall together.
            goes_with_jitter = name == "lag" and "jitter" in model and read.value != usual
            if read.contradicts(own) or goes_with_jitter:
                model[name] = read.value
                is_rough = name != "turn_limit" and read.low < read.high
                phrases.append(xpilot_phrase(name, read.value, ranges[name] if is_rough else None))
        if notes.map_text:
            model[MAP_TEXT] = notes.map_text
            phrases.append(xpilot_phrase(MAP_TEXT, ""))
        enemy = notes.enemy
        model |= dict(enemy.believed)
        if OPPONENT_GENES in model:
            phrases.append(xpilot_phrase(OPPONENT_GENES, ""))
        elif enemy.judged >= _FIRST_COPY and enemy.error > 3 * enemy.good_error:
            phrases.append(xpilot_phrase("stranger", ""))
        elif enemy.believed:
            phrases.append(xpilot_phrase("opponent", model["opponent"]))
        grounds = f"measured over {max(notes.frames, notes.gauges.frames):,} frames"
        if enemy.judged or enemy.error:
            foretold = 1 - enemy.error
            grounds += f", and its model of the opponent foretells {foretold:.0%} of its moves"
        return Belief(model, ranges, phrases, grounds, changes=changes, scratch=notes)

    def _new_understudy(self, opponent: Opponent, map_text: str) -> Understudy:
        setup = self._simulator.setup_for({**dict(opponent), MAP_TEXT: map_text})
        return Understudy(setup.opponent, setup.world)

    def _text_if_new(self, text: str) -> str:
        if not text or "map" not in self._knobs:
            return ""
        try:
            seen = self._simulator.setup_for({MAP_TEXT: text}).map
        except InputError as error:
            raise ValueError(f"its map cannot be simulated: {error}") from None
        return "" if seen.plays_like(self._simulator.setup.map) else text


def _opponent_in(model: Model) -> Opponent:
    return tuple((name, model[name]) for name in ("opponent", OPPONENT_GENES) if name in model)
