"""`palpilot soak`: the fleet under load, with real processes and sockets."""
