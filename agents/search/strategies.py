"""How a planner spends its nodes. A learned value predicts the results of one strategy, and plays with it."""

from typing import NamedTuple

from ..storage.weights import StrategyName


class Trial(NamedTuple):
    """A short search from a position just dealt to."""

    pruned: bool
    nodes: int
    endgame_nodes: int
    shortlist: int
    """Positions that the value rates."""


class Contest(NamedTuple):
    """The choice of a position to deal from."""

    shortlist: int
    """Positions that the value rates."""
    finalists: int
    """The best of those, which get trials."""
    budgets: int
    """The nodes to spend, in multiples of the planner's."""
    prior_rows: int
    """The value counts for as much as this many trials."""
    settled: float
    """Beyond this logit, either way, a game is not worth trials."""


class Strategy(NamedTuple):
    trial: Trial
    contests: tuple[Contest, ...]
    """For the last deal, the one before, and so on. The final entry serves all earlier deals."""


STRATEGIES: dict[StrategyName, Strategy] = {
    # That of release 1.0.0, which its weights play with. Never change it.
    "unpruned": Strategy(
        Trial(pruned=False, nodes=300, endgame_nodes=3000, shortlist=40),
        (
            Contest(shortlist=40, finalists=16, budgets=8, prior_rows=8, settled=2.7),
            Contest(shortlist=40, finalists=8, budgets=1, prior_rows=8, settled=2.7),
        ),
    ),
    # Late in a game, positions differ in tactics that the value cannot see, so the trials go there.
    "pruned": Strategy(
        Trial(pruned=True, nodes=300, endgame_nodes=1000, shortlist=12),
        (
            Contest(shortlist=128, finalists=64, budgets=6, prior_rows=2, settled=6.0),
            Contest(shortlist=96, finalists=32, budgets=6, prior_rows=4, settled=4.0),
            Contest(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.5),
            Contest(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
            Contest(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
        ),
    ),
}
