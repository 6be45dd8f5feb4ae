"""How a planner spends its budget. Each weights file names the strategy that its value plays with."""

from typing import NamedTuple

from ..storage.weights import StrategyName


class TrialConfig(NamedTuple):
    """The settings of a trial, which is a short search from a position just after a row is dealt."""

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
    """The largest number of those that get trials."""
    budgets: int
    """The nodes to spend, in multiples of the planner's budget."""
    prior_rows: int
    """The value has the weight of this many trials."""
    settled: float
    """If the best logit is further than this from zero, the game is considered decided and gets no trials."""
    widened: bool = False
    """Whether two further searches, one of them unpruned, add more afterstates before the trials."""


class Strategy(NamedTuple):
    trial: TrialConfig
    stages: tuple[StageConfig, ...]
    """For the stock's last row, the one before it, and so on. The final entry serves all earlier rows."""
    adaptive: bool = False
    """Whether the trials use stratified rows, run in batches, and stop once further rows would not help."""

    def stage(self, rows_left: int) -> StageConfig:
        return self.stages[min(rows_left, len(self.stages)) - 1]


_PRUNED_TRIAL = TrialConfig(pruned=True, nodes=300, endgame_nodes=1000, shortlist=12)

# Users' weights play with these strategies, so a released strategy must not change.
STRATEGIES: dict[StrategyName, Strategy] = {
    # Late in a game, positions differ in tactics that the value does not capture, so they get more trials.
    "pruned": Strategy(
        _PRUNED_TRIAL,
        (
            StageConfig(shortlist=128, finalists=64, budgets=6, prior_rows=2, settled=6.0),
            StageConfig(shortlist=96, finalists=32, budgets=6, prior_rows=4, settled=4.0),
            StageConfig(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.5),
            StageConfig(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
            StageConfig(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
        ),
    ),
    # Before the last row the value hardly separates the afterstates, so many more of them get trials. The
    # shortlists equal those of "pruned", so the two play the same moves at a budget without trials.
    # `win_probability` is defined on such a budget.
    "adaptive": Strategy(
        _PRUNED_TRIAL,
        (
            StageConfig(shortlist=128, finalists=1024, budgets=18, prior_rows=2, settled=4.5, widened=True),
            StageConfig(shortlist=96, finalists=64, budgets=8, prior_rows=4, settled=3.5),
            StageConfig(shortlist=64, finalists=32, budgets=5, prior_rows=8, settled=3.2),
            StageConfig(shortlist=64, finalists=16, budgets=3, prior_rows=16, settled=3.0),
            StageConfig(shortlist=64, finalists=16, budgets=2, prior_rows=24, settled=3.0),
            StageConfig(shortlist=64, finalists=8, budgets=1, prior_rows=32, settled=3.0),
        ),
        adaptive=True,
    ),
}

# Agents that release 1.1.0 pickled use these names.
Trial = TrialConfig
Contest = StageConfig
