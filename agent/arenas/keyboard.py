"""The pilot of a person's ship. Its genes are the keys that are down."""

from arena.pilot import Action, Rng, Senses, Struct, compiled, gene
from arena.units import DEGREES_PER_HEADING


class Genes:
    turn: float = gene(-1, 1, default=0)  # positive to the left
    thrust: float = gene(0, 1, default=0)
    fire: float = gene(0, 1, default=0)


class Memory(Struct):
    turn: float
    frames_held: int


@compiled
def fly(senses: Senses, genes: Genes, memory: Memory, rng: Rng) -> Action:
    """A tap turns by one heading, for aiming; a held key gathers speed up to the ship's limit."""
    memory.frames_held = memory.frames_held + 1 if genes.turn == memory.turn else 1
    memory.turn = genes.turn
    turn = genes.turn * memory.frames_held * DEGREES_PER_HEADING
    return Action(turn, genes.thrust > 0, genes.fire > 0, 0)
