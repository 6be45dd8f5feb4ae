"""`Comparison`: win rates on the same deals, as figures and as tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from solitaire_env.engine.rules import describe_rules

from ..extras import require_extra
from ..storage.files import StrPath, naming_in_errors
from ..terminal import format_table, printable
from .selection import list_options, unusual_options
from .statistics import Difference, paired_difference
from .summary import Evaluation

_HEADINGS = ["agent", "wins", "win rate", "95% interval", "difference", "95% interval", "McNemar p"]


class Comparison:
    """Agents on the same deals. `print` gives the table.

    Attributes:
        results: Each agent's `Evaluation` by name, the baseline first.
    """

    def __init__(self, rows: Sequence[tuple[str, Evaluation]], runs: Sequence[Path | None]) -> None:
        self.results: dict[str, Evaluation] = {}
        for name, result in rows:
            while name in self.results:
                name += "'"
            self.results[name] = result
        self._runs = {name: run for name, run in zip(self.results, runs, strict=True) if run}

    def difference(self, agent: str, baseline: str) -> Difference:
        """One agent's win rate less another's, with its paired interval and McNemar's exact test."""
        return paired_difference(self.results[agent].won, self.results[baseline].won)

    def to_dict(self) -> dict[str, Any]:
        """All of it, with every pair of agents, as `--json` prints it."""
        return {
            "agents": [{"name": name} | result.to_dict() for name, result in self.results.items()],
            "pairs": [
                {"agent": agent, "baseline": baseline} | self.difference(agent, baseline)._asdict()
                for baseline, agent in combinations(self.results, 2)
            ],
            "seed_groups": self._seed_groups(),
            "notes": self._notes(),
        }

    def to_markdown(self) -> str:
        heading, *rows = ([_escape(row[0]), *row[1:]] for row in self._table())
        lines = [heading, ["---", *["---:"] * (len(heading) - 1)], *rows]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([_escape(self._title()), table, *map(_escape, self._remarks())])

    def plot(self, path: StrPath | None = None) -> Any:
        """Draw the win rates, and the runs' learning curves. Returns the figure; needs the `plot` extra."""
        require_extra("plot", "plotting")
        from .plot import draw_comparison

        figure = draw_comparison(self._title(), self.results, self._runs)
        if path is not None:
            with naming_in_errors(path):
                figure.savefig(path, dpi=150)
        return figure

    def __str__(self) -> str:
        headings, *rows = self._table()
        return "\n".join([self._title(), format_table(headings, rows), *map(printable, self._remarks())])

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _title(self) -> str:
        first = next(iter(self.results.values()))
        return (
            f"{describe_rules(first.rules)}, the same {first.deals:,} deals: {first._selection.description}"
        )

    def _table(self) -> list[list[str]]:
        baseline, rows = next(iter(self.results)), [_HEADINGS]
        for name, result in self.results.items():
            row = [
                printable(name),
                f"{result.wins:,}",
                f"{result.win_rate:.1%}",
                "{:.1%} to {:.1%}".format(*result.ci95),
            ]
            gap = self.difference(name, baseline)
            p_value = f"{gap.mcnemar_p:.2g}" if gap.mcnemar_p >= 1e-300 else "<1e-300"
            paired = [f"{gap.difference:+.1%}", "{:+.1%} to {:+.1%}".format(*gap.ci95), p_value]
            rows.append(row + (["baseline", "", ""] if name == baseline else paired))
        return rows

    def _remarks(self) -> list[str]:
        spread = "mean {mean:.1%}, standard deviation {std:.1%}, range {min:.1%} to {max:.1%}"
        groups = [
            f"One config over {len(group['agents'])} training seeds ({', '.join(group['agents'])}): "
            f"{spread.format(**group)}."
            for group in self._seed_groups()
        ]
        return groups + self._notes()

    def _seed_groups(self) -> list[dict[str, Any]]:
        """Runs that differ only in their training seed, and were evaluated alike."""
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for name, result in self.results.items():
            header = result._header
            if "config" in header.details:
                alike = f"{header.details['config']} {header.details.get('nodes')} {header.env}"
                groups[alike].setdefault(str(header.details.get("training_seed")), name)
        summaries = []
        for names in (list(group.values()) for group in groups.values() if len(group) > 1):
            rates = [self.results[name].win_rate for name in names]
            summaries.append(
                {
                    "agents": names,
                    "mean": mean(rates),
                    "std": stdev(rates),
                    "min": min(rates),
                    "max": max(rates),
                }
            )
        return summaries

    def _notes(self) -> list[str]:
        options = {name: result._header.env.keywords for name, result in self.results.items()}
        (baseline, usual), notes, owners = next(iter(options.items())), [], dict[str, str]()
        for name, result in self.results.items():
            if changed := {key: value for key, value in options[name].items() if value != usual[key]}:
                notes.append(
                    f"{name} played with other env options than {baseline}: {list_options(changed)}."
                )
            unusual = unusual_options(result._header)
            if unusual := {key: value for key, value in unusual.items() if key not in changed}:
                notes.append(f"{name} played with {list_options(unusual)}.")
            weights = result._header.details.get("weights")
            if weights and (owner := owners.setdefault(str(weights), name)) != name:
                notes.append(f"{name} has the same weights as {owner}.")
        chosen = dict.fromkeys(note for result in self.results.values() for note in result.notes)
        return notes + [f"Note: {note}." for note in chosen]


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]~&$#])", r"\\\1", printable(text))
