from arena.pilot import Action, compiled, gene, lead_aim, turn_between


class Genes:
    aim_error = gene(0, 30)
    speed = gene(0, 6)


@compiled
def fly(senses, genes, memory, chance):
    turn = turn_between(senses.heading, lead_aim(senses))
    return Action(turn, senses.speed < genes.speed, abs(turn) < genes.aim_error)
