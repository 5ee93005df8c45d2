from arena.pilot import Action, compiled, lead_aim, turn_between
from gunner_limits import AIM_ERROR


@compiled
def fly(senses, genes, memory, chance):
    turn = turn_between(senses.heading, lead_aim(senses))
    return Action(turn, False, abs(turn) < AIM_ERROR)
