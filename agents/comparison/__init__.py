"""Comparing agents on the same deals: the entrants, their seed groups, the report and the plot."""
