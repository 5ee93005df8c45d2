"""Methods: what the learner concludes from live trials, and how that corrects fitness."""
