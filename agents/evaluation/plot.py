"""The picture of a comparison."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..storage.runs import read_curve
from ..terminal import printable
from .statistics import Interval
from .summary import Evaluation


class _Row(NamedTuple):
    name: str
    rate: float
    ci95: Interval
    is_group: bool = False


def draw_comparison(
    title: str,
    results: Mapping[str, Evaluation],
    groups: Sequence[Mapping[str, Any]],
    runs: Mapping[str, Path],
) -> Figure:
    """A seed group's mean stands above its agents, which share its colour."""
    group_of = {name: group for group in groups for name in group["agents"]}
    methods: dict[str, list[_Row]] = {}
    for name, result in results.items():
        group = group_of.get(name)
        head = [_Row(group["name"], group["mean"], group["ci95"], is_group=True)] if group else []
        methods.setdefault(group["name"] if group else name, head).append(
            _Row(name, result.win_rate, result.ci95)
        )
    colours = {row.name: f"C{index % 10}" for index, rows in enumerate(methods.values()) for row in rows}
    figure = Figure(figsize=(11 if runs else 6.5, max(3.6, 0.4 * len(colours) + 1.2)), layout="constrained")
    panels = figure.subplots(1, 2 if runs else 1, squeeze=False)[0]
    _draw_win_rates(panels[0], list(chain(*methods.values())), colours)
    if runs:
        _draw_curves(panels[1], runs, colours)
    figure.suptitle(title, wrap=True)
    return figure


def _draw_win_rates(axes: Axes, rows: Sequence[_Row], colours: Mapping[str, str]) -> None:
    axes.set_yticks(range(len(rows)), [printable(row.name) for row in rows], parse_math=False)
    for place, (row, label) in enumerate(zip(rows, axes.get_yticklabels(), strict=True)):
        marker, width, weight = ("D", 3, "bold") if row.is_group else ("o", 1.5, "normal")
        axes.plot(row.ci95, [place, place], "|-", color=colours[row.name], linewidth=width, clip_on=False)
        axes.plot(row.rate, place, marker, color=colours[row.name], clip_on=False)
        label.set(fontweight=weight)
    axes.set(xlabel="win rate, with its 95% interval", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)


def _draw_curves(axes: Axes, runs: Mapping[str, Path], colours: Mapping[str, str]) -> None:
    """Each run has the colour of its win rate, so the names on the left are the legend."""
    for name, folder in runs.items():
        points = read_curve(folder)
        for key, style in (("win_rate", "-"), ("validation_win_rate", "o")):
            known = [point for point in points if key in point]
            axes.plot(
                [point["steps"] for point in known],
                [point[key] for point in known],
                style,
                color=colours[name],
            )
    axes.set(xlabel="training steps", ylabel="won: training —, validation •", ylim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
