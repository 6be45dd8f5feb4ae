"""Training runs: the loop, its checkpoints, and the two learners that it drives."""
