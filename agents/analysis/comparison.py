"""`AdjustedComparison`: a comparison that reports luck-adjusted win rates beside the plain ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.comparison import Comparison, difference_cells, rate_cells
from ..evaluation.statistics import GroupDifference, Interval, group_difference, group_interval
from ..terminal import printable
from .adjustment import Numbers, adjusted_difference
from .report import Analysis

_HEADINGS = ["adjusted for luck", "win rate", "95% interval", "difference", "95% interval"]
# Adjusted results all have distinct values, so a bootstrap draw costs more than it does for plain results.
_BOOTSTRAP_DRAWS = 10_000


class AdjustedComparison(Comparison):
    """The `Comparison` that `compare_agents` returns with `adjust_for_luck=True`.

    Attributes:
        analyses: Each agent's `Analysis` by name.
    """

    def __init__(
        self,
        rows: Sequence[tuple[str, Analysis]],
        runs: Sequence[Path | None],
        groups: Sequence[tuple[str | None, slice]],
    ) -> None:
        super().__init__([(name, analysis.evaluation) for name, analysis in rows], runs, groups)
        self.analyses = {name: analysis for name, (_, analysis) in zip(self.results, rows, strict=True)}

    def adjusted_difference(self, agent: str, baseline: str) -> GroupDifference | None:
        """Return one agent's luck-adjusted win rate minus another's.

        Args:
            agent: The name of an agent in `results`, or of a seed group.
            baseline: The name of the agent or seed group whose win rate is subtracted.

        Returns:
            A named tuple of `difference` and its 95% interval `ci95`, or None if either adjusted win rate is
                withheld.
        """
        agent_results = self._adjusted_results(agent)
        baseline_results = self._adjusted_results(baseline)
        if agent_results is None or baseline_results is None:
            return None
        if len(agent_results) > 1 or len(baseline_results) > 1:
            return group_difference(agent_results, baseline_results, _BOOTSTRAP_DRAWS)
        if self.analyses[agent].coefficient or self.analyses[baseline].coefficient:
            return GroupDifference(*adjusted_difference(agent_results[0], baseline_results[0]))
        plain = self.difference(agent, baseline)  # Neither agent's results were changed by the adjustment.
        return GroupDifference(plain.difference, plain.ci95)

    def to_dict(self) -> dict[str, Any]:
        """Return the dict of `Comparison.to_dict`, with the adjusted statistics added to each entry."""
        data = super().to_dict()
        for agent, analysis in zip(data["agents"], self.analyses.values(), strict=True):
            agent.update(analysis.to_dict())
        for pair in data["pairs"] + data["group_pairs"]:
            difference = self.adjusted_difference(pair["agent"], pair["baseline"])
            pair["adjusted_difference"], pair["adjusted_ci95"] = difference or (None, None)
        for group in data["seed_groups"]:
            rate = self._adjusted_rate(group["name"])
            group["adjusted_mean"], group["adjusted_ci95"] = rate or (None, None)
        return data

    def _tables(self) -> list[list[list[str]]]:
        baseline = next(iter(self._methods))
        rows = [_HEADINGS]
        for name in self._methods:
            rate = self._adjusted_rate(name)
            row = [printable(name)]
            row += rate_cells(*rate) if rate else ["withheld", ""]
            if name == baseline:
                row += ["baseline", ""]
            elif difference := self.adjusted_difference(name, baseline):
                row += difference_cells(difference)
            else:
                row += ["", ""]
            rows.append(row)
        return [*super()._tables(), rows]

    def _notes(self) -> list[str]:
        return super()._notes() + [
            f"{name} has no adjusted rate, because {analysis.withheld}."
            for name, analysis in self.analyses.items()
            if analysis.withheld
        ]

    def _adjusted_results(self, name: str) -> Numbers | None:
        """Return the adjusted results of an agent or a seed group, with shape (seeds, deals)."""
        adjustments = [self.analyses[agent]._adjustment for agent in self._groups.get(name, [name])]
        results = [adjustment.results for adjustment in adjustments if adjustment]
        return np.array(results) if len(results) == len(adjustments) else None

    def _adjusted_rate(self, name: str) -> tuple[float, Interval] | None:
        if name not in self._groups:
            adjustment = self.analyses[name]._adjustment
            return (adjustment.win_rate, adjustment.ci95) if adjustment else None
        results = self._adjusted_results(name)
        if results is None:
            return None
        return float(results.mean().clip(0, 1)), group_interval(results, _BOOTSTRAP_DRAWS)
