"""`PuzzleComparison`: the scores of several agents on the same puzzles, and their paired differences."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.engine.checks import require_extra
from solitaire_env.engine.rules import describe_rules

from ..puzzles.answers import PuzzleEvaluation
from ..puzzles.puzzle import HIGHEST_SCORE, LOWEST_SCORE
from ..results.intervals import Interval, Numbers, mean_interval
from ..storage.files import StrPath
from .tables import ReportText

_WIDEST_GAP = float(HIGHEST_SCORE - LOWEST_SCORE)
_HEADINGS = ["agent", "mean score", "95% interval", "difference", "95% interval", "higher", "lower"]


class ScoreDifference(NamedTuple):
    """An agent's mean score minus a baseline's, on the same puzzles.

    Attributes:
        difference: The mean of the puzzles' differences in score.
        ci95: Student's 95% interval for paired samples.
        agent_higher: The number of puzzles on which the agent scored more than the baseline.
        baseline_higher: The number of puzzles on which the baseline scored more than the agent.
    """

    difference: float
    ci95: Interval
    agent_higher: int
    baseline_higher: int


class PuzzleComparison:
    """The scores of several agents on the same puzzles. `compare_agents` returns one if it is given answers.

    Attributes:
        results: Each agent's `PuzzleEvaluation` by name. The first is the baseline.
        set_name: The name of the puzzles' set.
    """

    def __init__(self, results: dict[str, PuzzleEvaluation], notes: Sequence[str]) -> None:
        self.results = results
        self._baseline = next(iter(results))
        self.set_name: str = results[self._baseline].set_name
        self._notes = [*notes]
        for name, result in results.items():
            self._notes += [f"{name}: {note}." for note in result.notes]

    def difference(self, agent: str, baseline: str) -> ScoreDifference:
        """Return the mean score of `agent` minus that of `baseline`. An unknown name raises `KeyError`."""
        gaps = _scores_by_position(self.results[agent]) - _scores_by_position(self.results[baseline])
        low, high = mean_interval(gaps) or (-_WIDEST_GAP, _WIDEST_GAP)
        ci95 = (max(low, -_WIDEST_GAP), min(high, _WIDEST_GAP))
        return ScoreDifference(float(gaps.mean()), ci95, int((gaps > 0).sum()), int((gaps < 0).sum()))

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as `solitaire compare --json` prints it.

        The keys are `rules`, `set`, `digest`, `puzzles` (their number), `agents`, `pairs` (the difference for
        every pair of agents) and `notes`.
        """
        first = self.results[self._baseline]
        return {
            "rules": dataclasses.asdict(first.rules),
            "set": self.set_name,
            "digest": first.digest,
            "puzzles": len(first.puzzles),
            "agents": [{"name": name} | result.to_dict() for name, result in self.results.items()],
            "pairs": [
                {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()
                for baseline, agent in combinations(self.results, 2)
            ],
            "notes": list(self._notes),
        }

    def to_markdown(self) -> str:
        """Return the title, table and notes as Markdown."""
        return self._text().to_markdown()

    def plot(self, path: StrPath | None = None) -> Any:
        """Return a Matplotlib `Figure` of the mean scores, and save it as `Comparison.plot` does."""
        require_extra("plot", "plotting")
        from .plot import Method, draw_scores, save_figure

        methods = [Method(name, one.mean_score, one.ci95, [], []) for name, one in self.results.items()]
        figure = draw_scores(self._text().title, methods)
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        return self._text().to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _text(self) -> ReportText:
        first = self.results[self._baseline]
        title = f"{describe_rules(first.rules)}, the same {describe_puzzles(first)}"
        return ReportText(title, [[_HEADINGS, *map(self._row, self.results)]], self._notes)

    def _row(self, name: str) -> list[str]:
        result = self.results[name]
        row = [name, f"{result.mean_score:z.2f}", "{:z.2f} to {:z.2f}".format(*result.ci95)]
        if name == self._baseline:
            return [*row, "baseline", "", "", ""]
        gap = self.difference(name, self._baseline)
        row += [f"{gap.difference:+z.2f}", "{:+z.2f} to {:+z.2f}".format(*gap.ci95)]
        return [*row, f"{gap.agent_higher:,}", f"{gap.baseline_higher:,}"]


def describe_puzzles(result: PuzzleEvaluation) -> str:
    return f"{len(result.scores):,} {result.set_name} puzzles (digest {result.digest})"


def _scores_by_position(result: PuzzleEvaluation) -> Numbers:
    """The scores in an order that depends only on the puzzles, whose positions all differ."""
    positions = [puzzle.board_bytes for puzzle in result.puzzles]
    return np.array([score for _, score in sorted(zip(positions, result.scores, strict=True))])
