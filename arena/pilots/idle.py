"""Does nothing: a floor for comparisons."""

from arena.pilot import Action, Rng, Senses, compiled

RULES = ("idle",)


@compiled
def fly(senses: Senses, genes: object, memory: object, rng: Rng) -> Action:
    return Action(0.0, False, False, 0)
