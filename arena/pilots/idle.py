"""Does nothing: a floor for comparisons."""

from arena.pilot import Action, Senses, Stream, compiled

RULES = ("idle",)


@compiled
def fly(senses: Senses, genes: object, memory: object, chance: Stream) -> Action:
    return Action(0.0, False, False, 0)
