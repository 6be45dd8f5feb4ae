"""Training runs: configs, the run folder, the loop, and the two learners that it drives."""
