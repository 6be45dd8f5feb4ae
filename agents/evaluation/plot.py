"""The picture of a comparison."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..storage.runs import read_curve
from ..terminal import printable
from .summary import Evaluation


def draw_comparison(title: str, results: Mapping[str, Evaluation], runs: Mapping[str, Path]) -> Figure:
    figure = Figure(figsize=(11 if runs else 6.5, max(3.6, 0.4 * len(results) + 1.2)), layout="constrained")
    panels = figure.subplots(1, 2 if runs else 1, squeeze=False)[0]
    colours = {name: f"C{index % 10}" for index, name in enumerate(results)}
    _draw_win_rates(panels[0], results, colours)
    if runs:
        _draw_curves(panels[1], runs, colours)
    figure.suptitle(title)
    return figure


def _draw_win_rates(axes: Axes, results: Mapping[str, Evaluation], colours: Mapping[str, str]) -> None:
    for row, (name, result) in enumerate(results.items()):
        axes.plot(result.ci95, [row, row], "|-", color=colours[name], clip_on=False)
        axes.plot(result.win_rate, row, "o", color=colours[name], clip_on=False)
    axes.set_yticks(range(len(results)), list(map(printable, results)), parse_math=False)
    axes.set(xlabel="win rate, with its 95% interval", xlim=(0, None), ylim=(len(results) - 0.5, -0.5))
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
