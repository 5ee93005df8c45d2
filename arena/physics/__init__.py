"""The gun-only duel of Xpilot 4.5.5, to the click. `frame.step` plays one frame."""
