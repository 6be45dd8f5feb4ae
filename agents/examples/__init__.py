"""Single-file examples to copy and change. Each imports only public names, and finally prints a win rate."""
