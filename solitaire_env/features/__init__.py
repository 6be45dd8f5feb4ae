"""Numbers that describe positions and moves, for the observations, the policies and the searches.

Stored weights depend on every number here. A new feature needs a new kind of network beside the old.
"""
