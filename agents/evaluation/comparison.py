"""`Comparison`: win rates on the same deals, as figures and as tables."""

import re
from collections.abc import Sequence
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
    group_difference,
    group_interval,
    paired_difference,
)
from .summary import Evaluation

_HEADINGS = ["agent", "wins", "win rate", "95% interval", "difference", "95% interval", "McNemar p"]
_GROUP_HEADINGS = ["method", "seeds", "mean", "95% interval", "difference", "95% interval", "std", "range"]


class Comparison:
    """Agents on the same deals. `print` gives the table, and a second one if any agents form a seed group.

    Attributes:
        results: Each agent's `Evaluation` by name, the baseline first.
    """

    _given_groups: Sequence[Group] = ()  # for one that release 1.0.0 pickled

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
        self._given_groups = [(name, list(self.results)[places]) for name, places in groups]

    def difference(self, agent: str, baseline: str) -> Difference | GroupDifference:
        """One agent's win rate less another's, with its paired interval and McNemar's exact test.

        If either is a seed group, there are only `difference` and `ci95`, which spans the seeds too.
        """
        if agent in self._groups or baseline in self._groups:
            return group_difference(self._wins(agent), self._wins(baseline))
        return paired_difference(self.results[agent].won, self.results[baseline].won)

    def to_dict(self) -> dict[str, Any]:
        """All of it, with every pair of agents, as `--json` prints it."""
        return {
            "agents": [{"name": name} | result.to_dict() for name, result in self.results.items()],
            "pairs": [self._pair(*names) for names in combinations(self.results, 2)],
            "seed_groups": list(map(self._figures, self._groups)),
            "group_pairs": [
                self._pair(*names) for names in combinations(self._methods, 2) if self._groups.keys() & names
            ],
            "notes": self._notes(),
        }

    def to_markdown(self) -> str:
        tables = map(_markdown_table, self._tables())
        return "\n\n".join([_escape(self._title()), *tables, *map(_escape, self._notes())])

    def plot(self, path: StrPath | None = None) -> Any:
        """Draw the win rates, and the runs' learning curves. Returns the figure; needs the `plot` extra."""
        require_extra("plot", "plotting")
        from .plot import draw_comparison

        groups = list(map(self._figures, self._groups))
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
        return (
            f"{describe_rules(first.rules)}, the same {first.deals:,} deals: {first._selection.description}"
        )

    def _pair(self, baseline: str, agent: str) -> dict[str, Any]:
        return {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()

    def _tables(self) -> list[list[list[str]]]:
        return [self._agent_table(), self._group_table()] if self._groups else [self._agent_table()]

    def _agent_table(self) -> list[list[str]]:
        baseline, rows = next(iter(self.results)), [_HEADINGS]
        for name, result in self.results.items():
            row = [printable(name), f"{result.wins:,}", f"{result.win_rate:.1%}", span(result.ci95)]
            gap = paired_difference(result.won, self.results[baseline].won)
            p_value = f"{gap.mcnemar_p:.2g}" if gap.mcnemar_p >= 1e-300 else "<1e-300"
            paired = [f"{gap.difference:+.1%}", span(gap.ci95, "+"), p_value]
            rows.append(row + (["baseline", "", ""] if name == baseline else paired))
        return rows

    def _group_table(self) -> list[list[str]]:
        baseline, rows = next(iter(self._methods)), [_GROUP_HEADINGS]
        for name, agents in self._methods.items():
            figures = self._figures(name)
            spread = (
                [f"{figures['std']:.1%}", span((figures["min"], figures["max"]))] if agents[1:] else ["", ""]
            )
            gap = None if name == baseline else self.difference(name, baseline)
            paired = [f"{gap.difference:+.1%}", span(gap.ci95, "+")] if gap else ["baseline", ""]
            mean_rate = [f"{figures['mean']:.1%}", span(figures["ci95"])]
            rows.append([printable(name), str(len(agents)), *mean_rate, *paired, *spread])
        return rows

    @cached_property
    def _methods(self) -> dict[str, list[str]]:
        return find_methods(self.results, self._given_groups)

    @property
    def _groups(self) -> dict[str, list[str]]:
        return {name: agents for name, agents in self._methods.items() if len(agents) > 1}

    def _wins(self, name: str) -> Wins:
        return np.array([self.results[agent].won for agent in self._groups.get(name, [name])])

    def _figures(self, method: str) -> dict[str, Any]:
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
        options = {name: result._header.env.keywords for name, result in self.results.items()}
        (baseline, usual), notes, owners = next(iter(options.items())), [], dict[str, str]()
        for name, result in self.results.items():
            if changed := {key: value for key, value in options[name].items() if value != usual.get(key)}:
                notes.append(
                    f"{name} played with other env options than {baseline}: {list_options(changed)}."
                )
            unusual = unusual_options(result._header)
            if unusual := {key: value for key, value in unusual.items() if key not in changed}:
                notes.append(f"{name} played with {list_options(unusual)}.")
            weights = result._header.details.get("weights")
            if weights and (owner := owners.setdefault(str(weights), name)) != name:
                notes.append(f"{name} has the same weights as {owner}.")
        notes += notes_on_seeds(self.results, self._groups)
        chosen = dict.fromkeys(note for result in self.results.values() for note in result.notes)
        return notes + [f"Note: {note}." for note in chosen]


def span(interval: Interval, sign: str = "") -> str:
    return " to ".join(f"{limit:{sign}.1%}" for limit in interval)


def _markdown_table(table: list[list[str]]) -> str:
    heading, *rows = ([_escape(row[0]), *row[1:]] for row in table)
    lines = [heading, ["---", *["---:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]~&$#])", r"\\\1", printable(text))
