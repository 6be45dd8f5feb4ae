"""`Comparison`: the win rates of several agents on the same deals, as data and as tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine.checks import InputError, require_extra
from solitaire_env.engine.rules import describe_rules

from ..results.adjustment import adjusted_difference
from ..results.bootstrap import Wins, group_difference, group_interval
from ..results.differences import Difference, GroupDifference, paired_difference
from ..results.intervals import Interval, Numbers, format_interval
from ..results.selection import deal_keys
from ..results.summary import Evaluation
from ..storage.files import StrPath
from ..storage.upgrade import HasAddedAttributes
from .groups import Group, find_methods, notes_on_agents, notes_on_seeds
from .tables import ReportText, Table

# Adjusted results all have distinct values, so a bootstrap draw costs more than it does for plain results.
_ADJUSTED_DRAWS = 10_000
Rate = tuple[float, Interval]


class Comparison(HasAddedAttributes):
    """The results of several agents on the same deals, as returned by `compare_agents`.

    Printing it gives a table of the agents, a second table if any agents form a seed group (one method,
    trained with several seeds), and a third with `adjust_for_luck=True`.

    Attributes:
        results: Each agent's `Evaluation` by name. The first is the baseline.
        analyses: With `adjust_for_luck=True`, each agent's `Analysis` by name. Otherwise it is empty.
    """

    _given_notes: Sequence[str] = ()  # A pickle of an earlier release has none.

    def __init__(
        self,
        results: dict[str, Evaluation],
        runs: Mapping[str, Path],
        groups: Sequence[Group],
        analyses: Mapping[str, Any],
        notes: Sequence[str],
    ) -> None:
        self.results = results
        self.analyses = analyses
        self._runs = runs
        self._given_groups = groups
        self._given_notes = notes

    def difference(self, agent: str, baseline: str) -> Difference | GroupDifference:
        """Return the win rate of `agent` minus that of `baseline`. Each names an agent or a seed group.

        For two agents it is a `Difference`, with McNemar's test. With a seed group it is a `GroupDifference`,
        whose interval includes the variation between seeds. An unknown name raises `KeyError`.
        """
        if agent in self._groups or baseline in self._groups:
            return group_difference(self._wins(agent), self._wins(baseline))
        return paired_difference(self._won(agent), self._won(baseline))

    def adjusted_difference(self, agent: str, baseline: str) -> GroupDifference | None:
        """Like `difference`, for the rates of `adjust_for_luck=True`. It is None if either is withheld."""
        if not self.analyses:
            raise InputError("this comparison was made without `adjust_for_luck=True`")
        ours = self._adjusted_wins(agent)
        theirs = self._adjusted_wins(baseline)
        if ours is None or theirs is None:
            return None
        if len(ours) > 1 or len(theirs) > 1:
            return group_difference(ours, theirs, _ADJUSTED_DRAWS)
        if self.analyses[agent].coefficient or self.analyses[baseline].coefficient:
            return GroupDifference(*adjusted_difference(ours[0], theirs[0]))
        plain = self.difference(agent, baseline)  # Neither agent's results were changed by the adjustment.
        return GroupDifference(plain.difference, plain.ci95)

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as `solitaire compare --json` prints it.

        The keys are `agents`, `pairs` (the difference for every pair of agents), `seed_groups`, `group_pairs`
        (the differences that involve a seed group) and `notes`. With `adjust_for_luck`, each entry also has
        its adjusted figures.
        """
        reports = self.analyses or self.results
        method_pairs = combinations(self._methods, 2)
        group_pairs = [pair for pair in method_pairs if any(name in self._groups for name in pair)]
        return {
            "agents": [{"name": name} | report.to_dict() for name, report in reports.items()],
            "pairs": [self._pair(*names) for names in combinations(self.results, 2)],
            "seed_groups": list(map(self._group_statistics, self._groups)),
            "group_pairs": [self._pair(*names) for names in group_pairs],
            "notes": self._notes(),
        }

    def to_markdown(self) -> str:
        """Return the title, tables and notes as Markdown."""
        return self._text().to_markdown()

    def plot(self, path: StrPath | None = None) -> Any:
        """Return a Matplotlib `Figure` of the win rates, and of the learning curves of any training runs.

        A seed group's curve is the mean of its seeds at each step, with Student's 95% interval.
        With `path`, the figure is also saved, and replaces any file there. It needs the `plot` extra.
        """
        require_extra("plot", "plotting")
        from .plot import Method, draw_comparison, save_figure

        methods = []
        for name, agents in self._methods.items():
            runs = [self._runs[agent] for agent in agents if agent in self._runs]
            methods.append(Method(name, *self._rate(name), self._seed_rates(name), runs))
        figure = draw_comparison(self._title(), methods)
        if path is not None:
            save_figure(figure, path)
        return figure

    def __str__(self) -> str:
        return self._text().to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _text(self) -> ReportText:
        return ReportText(self._title(), self._tables(), self._notes())

    def _title(self) -> str:
        first = next(iter(self.results.values()))
        deals = first.deal_description
        return f"{describe_rules(first.rules)}, the same {first.deals:,} deals: {deals}"

    def _pair(self, baseline: str, agent: str) -> dict[str, Any]:
        pair = {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()
        if self.analyses:
            adjusted = self.adjusted_difference(agent, baseline)
            pair["adjusted_difference"], pair["adjusted_ci95"] = adjusted or (None, None)
        return pair

    def _tables(self) -> list[Table]:
        figures = ["95% interval", "difference", "95% interval"]
        headings = ["agent", "wins", "win rate", *figures, "McNemar p"]
        tables = [[headings, *map(self._agent_row, self.results)]]
        if self._groups:
            headings = ["method", "seeds", "mean", *figures, "std", "range"]
            tables.append([headings, *map(self._method_row, self._methods)])
        if self.analyses:
            headings = ["adjusted for luck", "win rate", *figures]
            tables.append([headings, *map(self._adjusted_row, self._methods)])
        return tables

    def _agent_row(self, name: str) -> list[str]:
        result = self.results[name]
        baseline = next(iter(self.results))
        row = [name, f"{result.wins:,}", *_rate_cells(self._rate(name))]
        if name == baseline:
            return [*row, "baseline", "", ""]
        paired = paired_difference(self._won(name), self._won(baseline))
        p_value = f"{paired.mcnemar_p:.2g}" if paired.mcnemar_p >= 1e-300 else "<1e-300"
        return [*row, *_difference_cells(paired), p_value]

    def _method_row(self, name: str) -> list[str]:
        rates = self._seed_rates(name)
        spread = ["", ""]
        if len(rates) > 1:
            spread = [f"{stdev(rates):.1%}", format_interval((min(rates), max(rates)))]
        figures = _rate_cells(self._rate(name)) + self._against_first(name, self.difference)
        return [name, str(len(rates)), *figures, *spread]

    def _adjusted_row(self, name: str) -> list[str]:
        rate = _rate_cells(self._adjusted_rate(name))
        return [name, *rate, *self._against_first(name, self.adjusted_difference)]

    def _against_first(self, method: str, difference: Callable[[str, str], Any]) -> list[str]:
        baseline = next(iter(self._methods))
        return ["baseline", ""] if method == baseline else _difference_cells(difference(method, baseline))

    @cached_property
    def _methods(self) -> dict[str, list[str]]:
        """The names of each method's agents. A method is a seed group, or an agent that is in no group."""
        return find_methods(self.results, self._given_groups)

    @property
    def _groups(self) -> dict[str, list[str]]:
        return {name: agents for name, agents in self._methods.items() if len(agents) > 1}

    def _members(self, name: str) -> list[str]:
        """The agents of a seed group, or the agent itself."""
        return self._groups.get(name, [name])

    @cached_property
    def _deal_order(self) -> dict[str, NDArray[np.intp]]:
        """For each agent, the indices that sort its games by deal. Games are paired only in this order."""
        return {name: np.argsort(deal_keys(result.played_deals)) for name, result in self.results.items()}

    def _won(self, agent: str) -> NDArray[np.bool_]:
        return self.results[agent].won[self._deal_order[agent]]

    def _wins(self, name: str) -> Wins:
        """Return the wins of an agent or a seed group, with shape (seeds, deals)."""
        return np.array([self._won(agent) for agent in self._members(name)])

    def _adjusted_wins(self, name: str) -> Numbers | None:
        """The same adjusted for luck, or None if that is withheld for any of the agents."""
        rows = []
        for agent in self._members(name):
            analysis = self.analyses[agent]
            if analysis.withheld:
                return None
            adjusted = np.array([game["adjusted"] for game in analysis.records()])
            rows.append(adjusted[self._deal_order[agent]])
        return np.array(rows)

    def _seed_rates(self, name: str) -> list[float]:
        return [self.results[agent].win_rate for agent in self._members(name)]

    def _rate(self, name: str) -> Rate:
        ci95 = group_interval(self._wins(name)) if name in self._groups else self.results[name].ci95
        return mean(self._seed_rates(name)), ci95

    def _adjusted_rate(self, name: str) -> Rate | None:
        wins = self._adjusted_wins(name)
        if wins is None:
            return None
        if name in self._groups:
            return float(wins.mean().clip(0, 1)), group_interval(wins, _ADJUSTED_DRAWS)
        return self.analyses[name].adjusted_win_rate, self.analyses[name].adjusted_ci95

    def _group_statistics(self, group: str) -> dict[str, Any]:
        rates = self._seed_rates(group)
        figures: dict[str, Any] = {"name": group, "agents": list(self._groups[group])}
        figures["mean"], figures["ci95"] = self._rate(group)
        figures |= {"std": stdev(rates), "min": min(rates), "max": max(rates)}
        if self.analyses:
            figures["adjusted_mean"], figures["adjusted_ci95"] = self._adjusted_rate(group) or (None, None)
        return figures

    def _notes(self) -> list[str]:
        notes = [*self._given_notes, *notes_on_agents(self.results)]
        notes += notes_on_seeds(self.results, self._given_groups, self._groups)
        caveats = [note for result in self.results.values() for note in result.caveats]
        notes += [f"Note: {note}." for note in dict.fromkeys(caveats)]
        for name, analysis in self.analyses.items():
            if analysis.withheld:
                notes.append(f"{name} has no adjusted rate, because {analysis.withheld}.")
        return notes


def _rate_cells(rate: Rate | None) -> list[str]:
    return [f"{rate[0]:.1%}", format_interval(rate[1])] if rate else ["withheld", ""]


def _difference_cells(gap: Difference | GroupDifference | None) -> list[str]:
    return [f"{gap.difference:+z.1%}", format_interval(gap.ci95, "+")] if gap else ["", ""]
