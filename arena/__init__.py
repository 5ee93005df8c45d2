"""The game: physics, maps, senses, pilots and trials."""
