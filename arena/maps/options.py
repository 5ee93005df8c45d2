"""The options that the arena simulates, read as the server's `option.c` reads them.

A number is as much of the text as `strtol` or `strtod` makes one of, so `2,5` is 2, and `060` is
octal. Text that gives no value leaves the default. Either way a note says so, since the map's
author meant something else. Where the server clamps a value, so does the arena.
"""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from arena import units
from arena.maps.xpfile import Entry
from protocol.plumbing.errors import InputError, explain

Entries = dict[str, Entry]
Point = tuple[int, int]

_BOOLEANS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_INTEGER = re.compile(r"\s*([+-]?)(?:0x([0-9a-f]+)|(0[0-7]*)|([0-9]+))", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]{1,32}", re.IGNORECASE)
_DECIMAL = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|nan)", re.IGNORECASE)
_LONGEST = 100  # characters of a value that are looked at
MAX_TANK = 2600  # units of fuel that a ship holds


class Options(BaseModel):
    """A set of the server's options. An alias is the server's name, a default the server's."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True)


AnyOptions = TypeVar("AnyOptions", bound=Options)


def read_values(model: type[AnyOptions], entries: Entries, notes: list[str]) -> AnyOptions:
    values = {}
    for field in model.model_fields.values():
        name = str(field.alias)
        if name in entries:
            values[name] = read_value(name, entries, field.default, notes, field.annotation)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        line = entries[str(error.errors()[0]["loc"][0])].line
        raise InputError(f"line {line}: {explain(error)}") from None


def read_value(name: str, entries: Entries, default: Any, notes: list[str], kind: Any) -> Any:
    if (entry := entries.get(name)) is None:
        return default
    text = entry.text[:_LONGEST]
    value = _READERS[kind](text)
    where = f"line {entry.line}: {name} is {text[:40]!r}"
    if value is None:
        wanted = "yes or no" if kind is bool else "a number" if kind != Point else "'column,row'"
        notes.append(f"{where}, which is not {wanted}, so the default holds")
        return default
    if not _means_what_it_says(text, value):
        notes.append(f"{where}, which the server reads as {value}")
    return value


def _means_what_it_says(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return True
    try:
        return np.array_equal([float(part) for part in text.split(",")], np.ravel(value))
    except ValueError:
        return False


def _integer(text: str) -> int | None:
    match = _INTEGER.match(text)
    if not match:
        return None
    sign, hexadecimal, octal, decimal = match.groups()
    base = 16 if hexadecimal else 8 if octal else 10
    return int(sign + (hexadecimal or octal or decimal), base)


def _real(text: str) -> float | None:
    if match := _HEXADECIMAL.match(text):
        return float.fromhex(match[0])
    return float(match[0]) if (match := _DECIMAL.match(text)) else None


def _point(text: str) -> Point | None:
    column, row = _integer(text), _integer(text.partition(",")[2])
    return None if column is None or row is None else (column, row)


_READERS: dict[Any, Callable[[str], Any]] = {
    bool: lambda text: _BOOLEANS.get(text.lower()),
    int: _integer,
    float: _real,
    Point: _point,
}


def _clamped(low: float, high: float) -> Any:
    return AfterValidator(lambda value: min(max(value, low), high))


Share = Annotated[float, _clamped(0, 1)]
Degrees = Annotated[float, _clamped(0, 180)]
Speed = Annotated[float, _clamped(0, 1e6)]
Fuel = Annotated[int, _clamped(0, MAX_TANK)]


class Extent(Options):
    columns: int = Field(100, alias="mapWidth", ge=1, le=units.MAX_BLOCKS_A_SIDE)
    rows: int = Field(100, alias="mapHeight", ge=1, le=units.MAX_BLOCKS_A_SIDE)
    extra_border: bool = Field(False, alias="extraBorder")


class Physics(Options):
    wraps: bool = Field(False, alias="edgeWrap")
    edge_bounce: bool = Field(True, alias="edgeBounce")

    ship_mass: float = Field(20, alias="shipMass", ge=1e-3, le=1e4)
    initial_fuel: Fuel = Field(1000, alias="initialFuel")
    max_initial_fuel: Fuel = Field(MAX_TANK, alias="maxFuel")
    friction: float = Field(0, alias="friction", ge=0, le=1)
    block_friction: float = Field(0, alias="blockFriction", ge=0, le=1)
    coriolis: int = Field(0, alias="coriolis", ge=-100_000, le=100_000)
    allow_shields: bool = Field(True, alias="allowShields")
    starts_shielded: bool = Field(True, alias="playerStartsShielded")

    shot_mass: float = Field(0.1, alias="shotMass", ge=0, le=1e3)
    shot_speed: float = Field(21, alias="shotSpeed", ge=1, le=1e3)
    shot_life: int = Field(60, alias="shotLife", ge=1, le=100_000)
    fire_repeat: int = Field(2, alias="fireRepeatRate", ge=1, le=100_000)
    max_shots: int = Field(256, alias="maxPlayerShots", ge=0, le=100_000)
    shots_gravity: bool = Field(True, alias="shotsGravity")

    shots_kill: bool = Field(True, alias="allowPlayerKilling")
    collisions_kill: bool = Field(True, alias="allowPlayerCrashes")
    collisions_repel: bool = Field(True, alias="allowPlayerBounces")
    self_immunity: bool = Field(False, alias="selfImmunity")
    team_immunity: bool = Field(True, alias="teamImmunity")
    has_wreckage: bool = Field(True, alias="useWreckage")
    wreckage_kills: bool = Field(False, alias="wreckageCollisionMayKill")

    bounce_speed: Speed = Field(20, alias="maxUnshieldedWallBounceSpeed")
    bounce_angle: Degrees = Field(30, alias="maxUnshieldedPlayerWallBounceAngle")
    shielded_bounce_speed: Speed = Field(50, alias="maxShieldedWallBounceSpeed")
    shielded_bounce_angle: Degrees = Field(90, alias="maxShieldedPlayerWallBounceAngle")
    bounce_brake: Share = Field(0.89, alias="playerWallBounceBrakeFactor")
    bounce_drain: Annotated[float, _clamped(0, 1000)] = Field(1, alias="wallBounceFuelDrainMult")

    shots_bounce: bool = Field(False, alias="shotsWallBounce")
    debris_bounces: bool = Field(False, alias="debrisWallBounce")
    shot_bounce_speed: Speed = Field(40, alias="maxObjectWallBounceSpeed")
    shot_bounce_brake: Share = Field(0.95, alias="objectWallBounceBrakeFactor")
    shot_bounce_life: Share = Field(0.8, alias="objectWallBounceLifeFactor")

    wormhole_seconds: float = Field(0, alias="wormTime", ge=0, le=1e6)
    cannon_smartness: int = Field(1, alias="cannonSmartness", ge=0, le=3)
    cannon_flak: bool = Field(True, alias="cannonFlak")
    cannon_dead_seconds: float = Field(72, alias="cannonDeadTime", ge=0, le=1e9)


class Gravity(Options):
    strength: float = Field(-0.14, alias="gravity", ge=-10, le=10)
    angle: float = Field(90, alias="gravityAngle", ge=-1e6, le=1e6)
    from_point: bool = Field(False, alias="gravityPointSource")
    point: tuple[int, int] = Field((0, 0), alias="gravityPoint")
    clockwise: bool = Field(False, alias="gravityClockwise")
    anticlockwise: bool = Field(False, alias="gravityAnticlockwise")


class MapRules(Options):
    """How a map would have its games run. A trial has `TRIAL_RULES` unless it keeps these."""

    fps: int = Field(14, alias="framesPerSecond", ge=1, le=10_000)
    limited_lives: bool = Field(False, alias="limitedLives")
    lives: int = Field(0, alias="worldLives", ge=-1, le=1_000_000)  # spare ones, in each round
    round_resets: bool = Field(True, alias="reset")
    round_seconds: int = Field(0, alias="maxRoundTime", ge=0, le=1_000_000)
    team_play: bool = Field(False, alias="teamPlay")
    team_fuel: bool = Field(False, alias="teamFuel")
    team_cannons: bool = Field(False, alias="teamCannons")
    race: bool = Field(False, alias="timing")
    round_delay: int = Field(0, alias="roundDelay")
    game_minutes: float = Field(0, alias="gameDuration")


TRIAL_RULES = MapRules.model_validate({"fps": units.FPS})
