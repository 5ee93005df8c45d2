def fitness(counts):
    return counts.frames_alive + 500 * counts.kills
