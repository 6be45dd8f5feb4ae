"""What the players look at: compiled descriptions of positions and moves.

Stored weights depend on every number here. A new feature needs a new kind of network beside the old.
"""
