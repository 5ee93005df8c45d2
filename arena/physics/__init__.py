"""Xpilot 4.5.5 with guns and shields, to the click. `step.step` plays one frame.

Arithmetic is 32-bit wherever the server's is, and in the server's order. `setup.new_state` makes a
game's state and loads the separate kernels that its map and its number of ships call for.
"""
