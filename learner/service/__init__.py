"""The running learner: its loop, sockets, scene relay and metrics."""
