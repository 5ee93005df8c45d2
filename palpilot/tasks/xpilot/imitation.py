"""The weights from which `net` starts: fitted to the games of another pilot, or random."""

import numpy as np

from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.jit.rng import Rng
from arena.pilots.loading import Entrant, Pilot, load_entrant
from arena.pilots.net.imitation import Examples, fitted_weights, random_weights
from protocol.common.errors import InputError
from protocol.common.genes import Values

USUAL_TEACHER, NO_TEACHER = "expert", "none"
_GAMES, _FRAMES_APART = 32, 4  # frames that follow each other are too alike to teach much
_PROMPT = {"lag": 0, "jitter": 0, "every": 1, "drop": 0}  # the papers' pilots fly badly otherwise


def load_teacher(name: str | None) -> Entrant | None:
    if name is not None and name.lower() == NO_TEACHER:
        return None
    try:
        teacher = load_entrant(name or USUAL_TEACHER)
    except InputError as error:
        raise InputError(f"setting imitate: {error}") from None
    if teacher.pilot.fly is None:
        raise InputError(f"setting imitate: {name} is not a compiled pilot")
    return teacher


def start_weights(
    net: Pilot, teacher: Entrant | None, conditions: Conditions, rng: np.random.Generator
) -> Values:
    count = len(net.genes.defaults)
    if teacher is None:
        return random_weights(count, rng)
    return fitted_weights(count, _watch(net, teacher, conditions.changed(_PROMPT), rng), rng)


def _watch(
    net: Pilot, teacher: Entrant, conditions: Conditions, rng: np.random.Generator
) -> Examples:
    """Play the teacher's games, and show the network each moment to get its inputs."""
    games = Games(Setup(teacher.pilot, conditions, Rules()).lineup(teacher.values), _GAMES)
    games.reset(np.arange(_GAMES), rng.integers(1 << 62, size=_GAMES))
    genes, memory = (np.zeros(1, layout)[0] for layout in net.layouts)
    _, unused_rng, rows = net.address, Rng.new(), []  # asking for the address compiles it
    while not games.over.all():
        for game in np.flatnonzero(~games.over).tolist():
            state = games.pilot(game, 0)
            if state.has_seen:
                net.fly(state.senses, genes, memory, unused_rng)
                did = state.decision
                rows.append((memory.inputs.copy(), did.turn, did.thrust, did.fire))
        games.step(_FRAMES_APART)
    return Examples(*map(np.array, zip(*rows, strict=True)))
