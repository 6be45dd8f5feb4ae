"""`Comparison`: the win rates of several agents on the same deals, as data and as tables."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import mean, stdev
from typing import Any, Protocol

import numpy as np

from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..extras import require_extra
from ..storage.files import StrPath, naming_in_errors
from ..storage.upgrade import with_added_attributes
from ..terminal import format_table, printable
from .adjustment import adjusted_difference
from .groups import Group, find_methods, notes_on_seeds
from .selection import list_options, unusual_options
from .statistics import (
    Difference,
    GroupDifference,
    Interval,
    Numbers,
    Wins,
    format_interval,
    group_difference,
    group_interval,
    paired_difference,
)
from .summary import Evaluation, played_games

_HEADINGS = ["agent", "wins", "win rate", "95% interval", "difference", "95% interval", "McNemar p"]
_METHOD_HEADINGS = ["95% interval", "difference", "95% interval"]
_BASELINE = ["baseline", ""]
# Adjusted results all have distinct values, so a bootstrap draw costs more than it does for plain results.
_ADJUSTED_DRAWS = 10_000

Table = list[list[str]]
Rate = tuple[float, Interval]


class Analysed(Protocol):
    """What a comparison uses of an `Analysis`."""

    withheld: str | None
    adjusted_win_rate: float | None
    adjusted_ci95: Interval | None
    coefficient: float | None

    def records(self) -> list[dict[str, Any]]: ...
    def to_dict(self) -> dict[str, Any]: ...


class Comparison:
    """The results of several agents on the same deals, as returned by `compare_agents`.

    Printing it gives a table of the agents, a second table if any agents form a seed group (one method,
    trained with several seeds), and a third with `adjust_for_luck=True`.

    Attributes:
        results: Each agent's `Evaluation` by name. The first is the baseline.
        analyses: With `adjust_for_luck=True`, each agent's `Analysis` by name. Otherwise it is empty.
    """

    def __init__(
        self,
        results: dict[str, Evaluation],
        runs: Mapping[str, Path],
        groups: Sequence[Group],
        analyses: Mapping[str, Analysed],
    ) -> None:
        self.results = results
        self.analyses = analyses
        self._runs = runs
        self._given_groups = groups

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_added_attributes("Comparison", state))

    def difference(self, agent: str, baseline: str) -> Difference | GroupDifference:
        """Return one agent's win rate minus another's.

        Args:
            agent: The name of an agent in `results`, or of a seed group.
            baseline: The name of the agent or seed group whose win rate is subtracted.

        Returns:
            A named tuple of `difference`, its paired 95% interval `ci95`, the counts `only_agent_won` and
                `only_baseline_won`, and `mcnemar_p`, the p-value of McNemar's exact test. If either name is a
                seed group, the tuple has only `difference` and `ci95`, which then includes the variation
                between seeds.

        Raises:
            KeyError: No agent or seed group has one of the names.
        """
        if agent in self._groups or baseline in self._groups:
            return group_difference(self._wins(agent), self._wins(baseline))
        return paired_difference(self.results[agent].won, self.results[baseline].won)

    def adjusted_difference(self, agent: str, baseline: str) -> GroupDifference | None:
        """Return one agent's luck-adjusted win rate minus another's.

        Args:
            agent: The name of an agent in `results`, or of a seed group.
            baseline: The name of the agent or seed group whose win rate is subtracted.

        Returns:
            A named tuple of `difference` and its 95% interval `ci95`, or None if either adjusted win rate is
                withheld.

        Raises:
            ValueError: The comparison was made without `adjust_for_luck=True`.
        """
        if not self.analyses:
            raise InputError("this comparison was made without `adjust_for_luck=True`")
        ours, theirs = self._adjusted_wins(agent), self._adjusted_wins(baseline)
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

        Returns:
            A dict with the keys `agents`, `pairs` (the difference for every pair of agents), `seed_groups`,
                `group_pairs` (the differences that involve a seed group) and `notes`. With `adjust_for_luck`,
                each entry also has its adjusted figures.
        """
        return {
            "agents": [
                {"name": name} | result.to_dict() for name, result in (self.analyses or self.results).items()
            ],
            "pairs": [self._pair(*names) for names in combinations(self.results, 2)],
            "seed_groups": list(map(self._group_statistics, self._groups)),
            "group_pairs": [
                self._pair(*names) for names in combinations(self._methods, 2) if self._groups.keys() & names
            ],
            "notes": self._notes(),
        }

    def to_markdown(self) -> str:
        """Return the title, tables and notes as Markdown."""
        tables = map(_markdown_table, self._tables())
        return "\n\n".join([_escape(self._title()), *tables, *map(_escape, self._notes())])

    def plot(self, path: StrPath | None = None) -> Any:
        """Plot the win rates with their intervals, and the learning curves of any training runs.

        A seed group's curve is the mean of its seeds, in a band that is Student's 95% interval of that mean.

        Args:
            path: An image file to save the figure to. An existing file is replaced.

        Returns:
            The Matplotlib `Figure`.

        Raises:
            ImportError: The `plot` extra is not installed.
        """
        require_extra("plot", "plotting")
        from .plot import Method, draw_comparison

        methods = [
            Method(
                name,
                *self._rate(name),
                [self.results[agent].win_rate for agent in agents],
                [self._runs[agent] for agent in agents if agent in self._runs],
            )
            for name, agents in self._methods.items()
        ]
        figure = draw_comparison(self._title(), methods)
        if path is not None:
            with naming_in_errors(path):
                figure.savefig(path, dpi=150)
        return figure

    def __str__(self) -> str:
        tables = "\n\n".join(format_table(headings, rows) for headings, *rows in self._tables())
        return "\n".join([self._title(), tables, *map(printable, self._notes())])

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _title(self) -> str:
        first = next(iter(self.results.values()))
        deals = played_games(first).selection.description
        return f"{describe_rules(first.rules)}, the same {first.deals:,} deals: {deals}"

    def _pair(self, baseline: str, agent: str) -> dict[str, Any]:
        pair = {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()
        if self.analyses:
            adjusted = self.adjusted_difference(agent, baseline)
            pair["adjusted_difference"], pair["adjusted_ci95"] = adjusted or (None, None)
        return pair

    def _tables(self) -> list[Table]:
        tables = [self._agent_table()]
        if self._groups:
            tables.append(self._group_table())
        if self.analyses:
            tables.append(self._adjusted_table())
        return tables

    def _agent_table(self) -> Table:
        baseline = next(iter(self.results))
        rows = [_HEADINGS]
        for name, result in self.results.items():
            row = [printable(name), f"{result.wins:,}", *_rate_cells((result.win_rate, result.ci95))]
            if name == baseline:
                row += ["baseline", "", ""]
            else:
                paired = paired_difference(result.won, self.results[baseline].won)
                p_value = f"{paired.mcnemar_p:.2g}" if paired.mcnemar_p >= 1e-300 else "<1e-300"
                row += [*_difference_cells(paired), p_value]
            rows.append(row)
        return rows

    def _group_table(self) -> Table:
        baseline = next(iter(self._methods))
        rows = [["method", "seeds", "mean", *_METHOD_HEADINGS, "std", "range"]]
        for name, agents in self._methods.items():
            rates = [self.results[agent].win_rate for agent in agents]
            row = [printable(name), str(len(agents)), *_rate_cells(self._rate(name))]
            row += _BASELINE if name == baseline else _difference_cells(self.difference(name, baseline))
            row += (
                [f"{stdev(rates):.1%}", format_interval((min(rates), max(rates)))] if rates[1:] else ["", ""]
            )
            rows.append(row)
        return rows

    def _adjusted_table(self) -> Table:
        baseline = next(iter(self._methods))
        rows = [["adjusted for luck", "win rate", *_METHOD_HEADINGS]]
        for name in self._methods:
            row = [printable(name), *_rate_cells(self._adjusted_rate(name))]
            row += (
                _BASELINE if name == baseline else _difference_cells(self.adjusted_difference(name, baseline))
            )
            rows.append(row)
        return rows

    @cached_property
    def _methods(self) -> dict[str, list[str]]:
        """The names of each method's agents. A method is a seed group, or an agent that is in no group."""
        return find_methods(self.results, self._given_groups)

    @property
    def _groups(self) -> dict[str, list[str]]:
        return {name: agents for name, agents in self._methods.items() if len(agents) > 1}

    def _wins(self, name: str) -> Wins:
        """Return the wins of an agent or a seed group, with shape (seeds, deals)."""
        return np.array([self.results[agent].won for agent in self._groups.get(name, [name])])

    def _adjusted_wins(self, name: str) -> Numbers | None:
        """The same adjusted for luck, or None if that is withheld for any of the agents."""
        analyses = [self.analyses[agent] for agent in self._groups.get(name, [name])]
        if any(analysis.withheld for analysis in analyses):
            return None
        return np.array([[game["adjusted"] for game in analysis.records()] for analysis in analyses])

    def _rate(self, method: str) -> Rate:
        if method not in self._groups:
            return self.results[method].win_rate, self.results[method].ci95
        rates = [self.results[agent].win_rate for agent in self._groups[method]]
        return mean(rates), group_interval(self._wins(method))

    def _adjusted_rate(self, method: str) -> Rate | None:
        if method not in self._groups:
            rate, ci95 = self.analyses[method].adjusted_win_rate, self.analyses[method].adjusted_ci95
            return None if rate is None or ci95 is None else (rate, ci95)
        wins = self._adjusted_wins(method)
        return (
            None if wins is None else (float(wins.mean().clip(0, 1)), group_interval(wins, _ADJUSTED_DRAWS))
        )

    def _group_statistics(self, group: str) -> dict[str, Any]:
        rates = [self.results[name].win_rate for name in self._groups[group]]
        figures: dict[str, Any] = {"name": group, "agents": list(self._groups[group])}
        figures["mean"], figures["ci95"] = self._rate(group)
        figures |= {"std": stdev(rates), "min": min(rates), "max": max(rates)}
        if self.analyses:
            figures["adjusted_mean"], figures["adjusted_ci95"] = self._adjusted_rate(group) or (None, None)
        return figures

    def _notes(self) -> list[str]:
        notes = _notes_on_agents(self.results) + notes_on_seeds(self.results, self._groups)
        caveats = [note for result in self.results.values() for note in played_games(result).caveats]
        notes += [f"Note: {note}." for note in dict.fromkeys(caveats)]
        withheld = {name: analysis.withheld for name, analysis in self.analyses.items() if analysis.withheld}
        return notes + [
            f"{name} has no adjusted rate, because {reason}." for name, reason in withheld.items()
        ]


def _rate_cells(rate: Rate | None) -> list[str]:
    return [f"{rate[0]:.1%}", format_interval(rate[1])] if rate else ["withheld", ""]


def _difference_cells(difference: Difference | GroupDifference | None) -> list[str]:
    return (
        [f"{difference.difference:+z.1%}", format_interval(difference.ci95, "+")] if difference else ["", ""]
    )


def _notes_on_agents(results: Mapping[str, Evaluation]) -> list[str]:
    """Return notes on options that differ from the baseline's or the defaults, and on identical weights."""
    baseline = next(iter(results))
    baseline_options = played_games(results[baseline]).header.env.keywords
    first_with_weights: dict[str, str] = {}
    notes = []
    for name, result in results.items():
        header = played_games(result).header
        options = header.env.keywords
        changed = {key: value for key, value in options.items() if value != baseline_options.get(key)}
        if changed:
            notes.append(f"{name} played with other env options than {baseline}: {list_options(changed)}.")
        unusual = {key: value for key, value in unusual_options(header).items() if key not in changed}
        if unusual:
            notes.append(f"{name} played with {list_options(unusual)}.")
        weights = header.details.get("weights")
        if weights:
            first = first_with_weights.setdefault(str(weights), name)
            if first != name:
                notes.append(f"{name} has the same weights as {first}.")
    return notes


def _markdown_table(table: Table) -> str:
    heading, *rows = ([_escape(row[0]), *row[1:]] for row in table)
    lines = [heading, ["---", *["---:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]~&$#])", r"\\\1", printable(text))
