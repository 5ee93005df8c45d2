"""Xpilot 4.5.5 with guns and shields, to the click. `step.step` plays one frame.

Arithmetic is 32-bit wherever the server's is, and in the server's order.
"""
