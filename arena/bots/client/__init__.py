"""What runs inside a bot's process. It starts for every game, so it imports no NumPy or numba."""
