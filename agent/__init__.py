"""Live play: the frame clock, live trials and the places to fly in."""
