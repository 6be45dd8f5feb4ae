"""Saved states of games, and the simulator that steps them."""
