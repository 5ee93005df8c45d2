from palpilot.task import gene, knob


class Genes:
    push = gene(0.0, 7.0)


class Conditions:
    friction = knob(0.2, low=0.0, high=1.0)


LIVE = {"friction": 0.5}


def simulate(genes, conditions, seed):
    slide = genes.push * (1 - conditions.friction) + seed % 7 / 70
    return {"fitness": -abs(slide - 3), "slide": slide}


live_trial = simulate
