"""Stepping games: episodes, observations and batches. This package does not use Gymnasium."""
