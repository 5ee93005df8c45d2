"""What learner and agents say to each other, and the links that carry it."""
