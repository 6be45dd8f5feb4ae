"""Puzzles: single rounds as tasks with a graded score."""
