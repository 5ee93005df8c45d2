"""The method `adaptive`: fit the simulator to live results."""
