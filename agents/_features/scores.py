"""Weights for the measures."""

from .measures import weights_for

_W = weights_for(founded=1, breaks=-1, break_ranks=0, breaks_over_lower=-0.5, over_lower=-0.1, over_own_suit=-0.2, burial=-0.5, ready_nearness=0.5, empty_columns=1.5, shallowness=1, bottom_ranks=0.5, top_runs=0.0, reserve=-1, foundation_spread=0, moves_up=0.3, moves_forward=0.5, moves_sideways=0.05, moves_emptying=0.5)
GREEDY = {True: _W, False: _W}
DEALING = {True: _W, False: _W}
ENDGAME = {True: weights_for(founded=5.67, breaks=-5.71, break_ranks=0.11, breaks_over_lower=-1.02, over_lower=0.04, over_own_suit=-0.00, burial=-0.13, ready_nearness=1.78, empty_columns=2.05, shallowness=0.28, bottom_ranks=-0.03, top_runs=-0.10, reserve=-0.84, foundation_spread=0.07, moves_up=0.01, moves_forward=1.18, moves_sideways=-0.23, moves_emptying=-0.25), False: _W}
