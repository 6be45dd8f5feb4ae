"""How a planner spends its nodes. A learned value predicts the results of one strategy, and plays with it."""

from typing import NamedTuple

from ..storage.weights import StrategyName


class TrialConfig(NamedTuple):
    """The settings of a trial, which is a short search from a position just after a deal."""

    pruned: bool
    nodes: int
    endgame_nodes: int
    shortlist: int
    """The number of afterstates that the value rates."""


class StageConfig(NamedTuple):
    """The settings for choosing the position to deal from, at one stage of the game."""

    shortlist: int
    """The number of afterstates that the value rates."""
    finalists: int
    """How many of the best of those get trials."""
    budgets: int
    """The nodes to spend, in multiples of the planner's budget."""
    prior_rows: int
    """The value has the weight of this many trials."""
    settled: float
    """If the best logit is further than this from zero, the game is considered decided and gets no trials."""


class Strategy(NamedTuple):
    trial: TrialConfig
    stages: tuple[StageConfig, ...]
    """For the last deal, the one before it, and so on. The final entry serves all earlier deals."""

    def stage(self, rows_left: int) -> StageConfig:
        return self.stages[min(rows_left, len(self.stages)) - 1]


STRATEGIES: dict[StrategyName, Strategy] = {
    # The weights of release 1.0.0 play with this strategy, so it must not change.
    "unpruned": Strategy(
        TrialConfig(pruned=False, nodes=300, endgame_nodes=3000, shortlist=40),
        (
            StageConfig(shortlist=40, finalists=16, budgets=8, prior_rows=8, settled=2.7),
            StageConfig(shortlist=40, finalists=8, budgets=1, prior_rows=8, settled=2.7),
        ),
    ),
    # Late in a game, positions differ in tactics that the value does not capture, so they get more trials.
    "pruned": Strategy(
        TrialConfig(pruned=True, nodes=300, endgame_nodes=1000, shortlist=12),
        (
            StageConfig(shortlist=128, finalists=64, budgets=6, prior_rows=2, settled=6.0),
            StageConfig(shortlist=96, finalists=32, budgets=6, prior_rows=4, settled=4.0),
            StageConfig(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.5),
            StageConfig(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
            StageConfig(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
        ),
    ),
}

# Agents that release 1.1.0 pickled use these names.
Trial = TrialConfig
Contest = StageConfig
