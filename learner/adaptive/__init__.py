"""The method `adaptive`: fit the simulator to live results, and trust what the evidence bears."""
