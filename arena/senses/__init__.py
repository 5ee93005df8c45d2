"""What a pilot sees of the game, and the questions that it may ask."""
