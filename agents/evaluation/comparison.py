"""`Comparison`: the win rates of several agents on the same deals, as data and as tables."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from solitaire_env.engine.rules import describe_rules

from ..extras import require_extra
from ..storage.files import StrPath, naming_in_errors
from ..terminal import format_table, printable
from .groups import Group, ListedGroup, find_methods, notes_on_seeds, unique_name
from .selection import list_options, unusual_options
from .statistics import (
    Difference,
    GroupDifference,
    Interval,
    Wins,
    format_interval,
    group_difference,
    group_interval,
    paired_difference,
)
from .summary import Evaluation, played_games

_HEADINGS = ["agent", "wins", "win rate", "95% interval", "difference", "95% interval", "McNemar p"]
_GROUP_HEADINGS = ["method", "seeds", "mean", "95% interval", "difference", "95% interval", "std", "range"]


class Comparison:
    """The results of several agents on the same deals, as returned by `compare_agents`.

    Printing it gives a table of the agents, and a second table if any agents form a seed group (one method,
    trained with several seeds). With `adjust_for_luck=True`, the comparison also has `analyses`, each agent's
    `Analysis` by name, and the method `adjusted_difference(agent, baseline)`.

    Attributes:
        results: Each agent's `Evaluation` by name. The first is the baseline.
    """

    _given_groups: Sequence[Group] = ()  # Pickles from release 1.0.0 lack this attribute.

    def __init__(
        self,
        rows: Sequence[tuple[str, Evaluation]],
        runs: Sequence[Path | None],
        groups: Sequence[ListedGroup] = (),
    ) -> None:
        self.results: dict[str, Evaluation] = {}
        for name, result in rows:
            self.results[unique_name(name, self.results)] = result
        self._runs = {name: run for name, run in zip(self.results, runs, strict=True) if run}
        self._given_groups = [(name, list(self.results)[indices]) for name, indices in groups]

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

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as `solitaire compare --json` prints it.

        Returns:
            A dict with the keys `agents`, `pairs` (the difference for every pair of agents), `seed_groups`,
                `group_pairs` (the differences that involve a seed group) and `notes`.
        """
        return {
            "agents": [{"name": name} | result.to_dict() for name, result in self.results.items()],
            "pairs": [self._pair(*names) for names in combinations(self.results, 2)],
            "seed_groups": list(map(self._method_statistics, self._groups)),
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

        Args:
            path: An image file to save the figure to. An existing file is replaced.

        Returns:
            The Matplotlib `Figure`.

        Raises:
            ImportError: The `plot` extra is not installed.
        """
        require_extra("plot", "plotting")
        from .plot import draw_comparison

        groups = list(map(self._method_statistics, self._groups))
        figure = draw_comparison(self._title(), self.results, groups, self._runs)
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
        return {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()

    def _tables(self) -> list[list[list[str]]]:
        return [self._agent_table(), self._group_table()] if self._groups else [self._agent_table()]

    def _agent_table(self) -> list[list[str]]:
        baseline = next(iter(self.results))
        rows = [_HEADINGS]
        for name, result in self.results.items():
            row = [printable(name), f"{result.wins:,}", *rate_cells(result.win_rate, result.ci95)]
            if name == baseline:
                row += ["baseline", "", ""]
            else:
                paired = paired_difference(result.won, self.results[baseline].won)
                p_value = f"{paired.mcnemar_p:.2g}" if paired.mcnemar_p >= 1e-300 else "<1e-300"
                row += [*difference_cells(paired), p_value]
            rows.append(row)
        return rows

    def _group_table(self) -> list[list[str]]:
        baseline = next(iter(self._methods))
        rows = [_GROUP_HEADINGS]
        for name, agents in self._methods.items():
            stats = self._method_statistics(name)
            row = [printable(name), str(len(agents)), *rate_cells(stats["mean"], stats["ci95"])]
            if name == baseline:
                row += ["baseline", ""]
            else:
                row += difference_cells(self.difference(name, baseline))
            if len(agents) > 1:
                row += [f"{stats['std']:.1%}", format_interval((stats["min"], stats["max"]))]
            else:
                row += ["", ""]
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

    def _method_statistics(self, method: str) -> dict[str, Any]:
        agents = self._methods[method]
        rates = [self.results[name].win_rate for name in agents]
        if len(agents) == 1:
            return {"mean": rates[0], "ci95": self.results[method].ci95}
        return {
            "name": method,
            "agents": list(agents),
            "mean": mean(rates),
            "ci95": group_interval(self._wins(method)),
            "std": stdev(rates),
            "min": min(rates),
            "max": max(rates),
        }

    def _notes(self) -> list[str]:
        notes = _notes_on_agents(self.results) + notes_on_seeds(self.results, self._groups)
        distinct = dict.fromkeys(
            note for result in self.results.values() for note in played_games(result).caveats
        )
        return notes + [f"Note: {note}." for note in distinct]


def rate_cells(rate: float, ci95: Interval) -> list[str]:
    """Format a win rate and its interval as two table cells."""
    return [f"{rate:.1%}", format_interval(ci95)]


def difference_cells(difference: Difference | GroupDifference) -> list[str]:
    """Format a difference and its interval as two table cells."""
    return [f"{difference.difference:+z.1%}", format_interval(difference.ci95, "+")]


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


def _markdown_table(table: list[list[str]]) -> str:
    heading, *rows = ([_escape(row[0]), *row[1:]] for row in table)
    lines = [heading, ["---", *["---:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]~&$#])", r"\\\1", printable(text))
