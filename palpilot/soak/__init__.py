"""Measuring the fleet under load and under fire, with real processes and sockets."""
