"""Ask-and-tell optimisers. They know nothing of rounds, biases or games."""
