"""The options that the arena simulates. Where the server clamps a value, so does the arena."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from arena import units
from arena.maps.values import Options

MAX_TANK = 2600  # units of fuel that a ship holds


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

    def beyond_a_trial(self) -> tuple[str, ...]:
        """A phrase for each of these rules that differs from a trial's."""
        differs = {
            f"{self.fps} frames a second": self.fps != units.FPS,
            "limited lives": self.limited_lives,
            "timed rounds": self.round_seconds > 0,
            "teams": self.team_play,
            "a race": self.race,
            "a delay before each round": self.round_delay > 0,
            "a game of fixed length": self.game_minutes > 0,
        }
        return tuple(phrase for phrase, holds in differs.items() if holds)


TRIAL_RULES = MapRules.model_validate({"fps": units.FPS})
