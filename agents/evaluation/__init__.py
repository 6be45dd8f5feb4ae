"""Evaluating agents, and checking, comparing and exporting the results."""
