"""A fitness of one's own: `palpilot run --set fitness=examples/cautious_fitness.py`."""


def fitness(counts):
    """A death costs three kills, and a crash into a wall costs two more."""
    return counts.kills - 3 * counts.deaths - 2 * counts.wall_deaths
