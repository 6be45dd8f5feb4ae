"""Plotting a comparison: the win rates, and the learning curves of its training runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..storage.logs import read_curve
from ..terminal import printable
from .statistics import Interval, Numbers, mean_interval

_CURVE_POINTS = 300
_COLOURS = 10  # Matplotlib has this many. Further methods repeat them with another line style.
_LINE_STYLES = ("-", "--", ":", "-.")


class Method(NamedTuple):
    """A seed group, or an agent that is in none."""

    name: str
    rate: float
    ci95: Interval
    seed_rates: list[float]
    runs: list[Path]


def draw_comparison(title: str, methods: Sequence[Method]) -> Figure:
    """A method has the same colour in both panels, so the labels of the first also name the curves."""
    labels = [printable(method.name).replace(", ", ",\n") for method in methods]
    lines = max(label.count("\n") + 1 for label in labels)
    has_curves = any(method.runs for method in methods)
    height = max(4.0, (0.2 + 0.18 * lines) * len(methods) + 1.2)
    figure = Figure(figsize=(11 if has_curves else 6.5, height), layout="constrained")
    panels = figure.subplots(1, 1 + has_curves, squeeze=False, width_ratios=[2, 3][: 1 + has_curves])[0]
    panels[0].set_yticks(range(len(methods)), labels, parse_math=False)
    for index, method in enumerate(methods):
        colour = f"C{index % _COLOURS}"
        _draw_win_rate(panels[0], index, method, colour)
        if method.runs:
            _draw_curves(panels[1], method.runs, colour, _LINE_STYLES[index // _COLOURS % len(_LINE_STYLES)])
    panels[0].set(xlabel="win rate, with its 95% interval", xlim=(0, None), ylim=(len(methods) - 0.5, -0.5))
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].grid(axis="x", alpha=0.3)
    if has_curves:
        _label_curves(panels[1], has_groups=any(method.runs[1:] for method in methods))
    figure.suptitle(title, wrap=True)
    return figure


def _at_common_steps(curves: Sequence[Numbers]) -> tuple[Numbers, Numbers]:
    """Interpolate curves of (steps, rate) rows at common steps, within the range that all of them cover.

    Returns:
        The steps, and the rates with a row for each curve.
    """
    first = max(curve[0, 0] for curve in curves)
    last = min(curve[-1, 0] for curve in curves)
    steps = np.linspace(first, last, _CURVE_POINTS if first <= last else 0)
    return steps, np.array([np.interp(steps, *curve.T) for curve in curves])


def _draw_win_rate(axes: Axes, row: int, method: Method, colour: str) -> None:
    axes.plot(method.ci95, [row, row], "|-", color=colour, linewidth=2, clip_on=False)
    axes.plot(method.rate, row, "o", color=colour, clip_on=False)
    if method.seed_rates[1:]:
        rows = [row + 0.2] * len(method.seed_rates)
        axes.plot(method.seed_rates, rows, "x", color=colour, markersize=4, clip_on=False)


def _draw_curves(axes: Axes, runs: Sequence[Path], colour: str, line_style: str) -> None:
    logs = list(map(read_curve, runs))
    for points in logs:
        axes.plot(*_series(points, "validation_win_rate").T, "o", color=colour, markersize=4)
    if curves := [curve for points in logs if len(curve := _series(points, "win_rate"))]:
        steps, rates = _at_common_steps(curves)
        axes.plot(steps, rates.mean(axis=0), color=colour, linestyle=line_style)
        if len(curves) > 1 and len(steps):
            low, high = np.array([mean_interval(column) for column in rates.T]).clip(0, 1).T
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)


def _series(points: list[dict[str, Any]], key: str) -> Numbers:
    """The (steps, rate) rows of the points that have this rate."""
    rows = [(point["steps"], point[key]) for point in points if point.get(key) is not None]
    return np.array(rows, np.float64).reshape(-1, 2)


def _label_curves(axes: Axes, has_groups: bool) -> None:
    axes.plot([], [], color="grey", label="training games" + ", mean of the seeds" * has_groups)
    if has_groups:
        axes.fill_between([], [], color="grey", alpha=0.2, linewidth=0, label="95% interval of that mean")
    axes.plot([], [], "o", color="grey", markersize=4, label="validation of a run")
    axes.legend(loc="upper left", bbox_to_anchor=(0, 1.08), ncols=3, frameon=False, fontsize="small")
    axes.set(xlabel="training steps", ylabel="win rate", xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
