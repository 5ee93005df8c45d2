"""`net`: a neural network that flies from inputs in the frame of its own ship."""
