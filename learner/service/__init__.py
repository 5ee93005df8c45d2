"""The running learner: its work, reports, scene relay and metrics."""
