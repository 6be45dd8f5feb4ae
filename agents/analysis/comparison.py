"""`AdjustedComparison`: a comparison with the luck-adjusted figures beside the plain ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..evaluation.comparison import Comparison, span
from ..evaluation.statistics import GroupDifference, Interval, group_difference, group_interval
from ..terminal import printable
from .adjustment import Numbers, adjusted_difference
from .report import Analysis

_HEADINGS = ["adjusted for luck", "win rate", "95% interval", "difference", "95% interval"]
_DRAWS = 10_000  # Adjusted results all differ, so a bootstrap draw costs more than it does for plain ones.


class AdjustedComparison(Comparison):
    """What `compare_agents` returns with `adjust_for_luck`.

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
        """One agent's or seed group's adjusted win rate less another's, or None if either is withheld."""
        ours = self._adjusted_results(agent)
        theirs = self._adjusted_results(baseline)
        if ours is None or theirs is None:
            return None
        if len(ours) > 1 or len(theirs) > 1:
            return group_difference(ours, theirs, _DRAWS)
        if self.analyses[agent].coefficient or self.analyses[baseline].coefficient:
            return GroupDifference(*adjusted_difference(ours[0], theirs[0]))
        return GroupDifference(*self.difference(agent, baseline)[:2])

    def to_dict(self) -> dict[str, Any]:
        figures = super().to_dict()
        for agent, analysis in zip(figures["agents"], self.analyses.values(), strict=True):
            agent |= analysis.to_dict()
        for pair in figures["pairs"] + figures["group_pairs"]:
            gap = self.adjusted_difference(pair["agent"], pair["baseline"])
            pair["adjusted_difference"], pair["adjusted_ci95"] = gap or (None, None)
        for group in figures["seed_groups"]:
            group["adjusted_mean"], group["adjusted_ci95"] = self._adjusted_rate(group["name"]) or (
                None,
                None,
            )
        return figures

    def _tables(self) -> list[list[list[str]]]:
        baseline = next(iter(self._methods))
        rows = [_HEADINGS]
        for name in self._methods:
            rate = self._adjusted_rate(name)
            row = [printable(name), *((f"{rate[0]:.1%}", span(rate[1])) if rate else ("withheld", ""))]
            if name == baseline:
                row += ["baseline", ""]
            elif gap := self.adjusted_difference(name, baseline):
                row += [f"{gap.difference:+.1%}", span(gap.ci95, "+")]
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
        """The adjusted results of an agent or a seed group, with a row for each seed."""
        adjustments = [self.analyses[agent]._adjustment for agent in self._groups.get(name, [name])]
        results = [adjustment.results for adjustment in adjustments if adjustment]
        return np.array(results) if len(results) == len(adjustments) else None

    def _adjusted_rate(self, name: str) -> tuple[float, Interval] | None:
        if name not in self._groups:
            adjustment = self.analyses[name]._adjustment
            return adjustment and (adjustment.win_rate, adjustment.ci95)
        results = self._adjusted_results(name)
        return (
            None if results is None else (float(results.mean().clip(0, 1)), group_interval(results, _DRAWS))
        )
