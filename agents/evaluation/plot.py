"""Plotting a comparison."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..storage.logs import read_curve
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
    """Plot the win rates, and beside them the learning curves of `runs`. Each method has one colour."""
    methods = _rows_by_method(results, groups)
    colours = {row.name: f"C{index % 10}" for index, rows in enumerate(methods) for row in rows}
    width = 11 if runs else 6.5
    height = max(3.6, 0.4 * len(colours) + 1.2)
    figure = Figure(figsize=(width, height), layout="constrained")
    panels = figure.subplots(1, 2 if runs else 1, squeeze=False)[0]
    _draw_win_rates(panels[0], list(chain(*methods)), colours)
    if runs:
        _draw_curves(panels[1], runs, colours)
    figure.suptitle(title, wrap=True)
    return figure


def _rows_by_method(
    results: Mapping[str, Evaluation], groups: Sequence[Mapping[str, Any]]
) -> list[list[_Row]]:
    """Return the rows of each method. A seed group has a row for its mean, and then one for each agent."""
    group_of = {name: group for group in groups for name in group["agents"]}
    methods: dict[str, list[_Row]] = {}
    for name, result in results.items():
        row = _Row(name, result.win_rate, result.ci95)
        if name in group_of:
            group = group_of[name]
            mean_row = _Row(group["name"], group["mean"], group["ci95"], is_group=True)
            methods.setdefault(group["name"], [mean_row]).append(row)
        else:
            methods[name] = [row]
    return list(methods.values())


def _draw_win_rates(axes: Axes, rows: Sequence[_Row], colours: Mapping[str, str]) -> None:
    axes.set_yticks(range(len(rows)), [printable(row.name) for row in rows], parse_math=False)
    for y, (row, label) in enumerate(zip(rows, axes.get_yticklabels(), strict=True)):
        marker, width, weight = ("D", 3, "bold") if row.is_group else ("o", 1.5, "normal")
        axes.plot(row.ci95, [y, y], "|-", color=colours[row.name], linewidth=width, clip_on=False)
        axes.plot(row.rate, y, marker, color=colours[row.name], clip_on=False)
        label.set(fontweight=weight)
    axes.set(xlabel="win rate, with its 95% interval", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)


def _draw_curves(axes: Axes, runs: Mapping[str, Path], colours: Mapping[str, str]) -> None:
    """Plot the learning curves. They need no legend, because each has the colour of its run's win rate."""
    for name, folder in runs.items():
        points = read_curve(folder)
        for key, style in (("win_rate", "-"), ("validation_win_rate", "o")):
            steps = [point["steps"] for point in points if key in point]
            rates = [point[key] for point in points if key in point]
            axes.plot(steps, rates, style, color=colours[name])
    axes.set(xlabel="training steps", ylabel="won: training —, validation •", ylim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
