"""Separating luck from skill: adjusted win rates, the loss of each round, and reviews of single games."""
