"""Boards and masks: the byte layout, its checks, the candidate moves and the symmetries."""
