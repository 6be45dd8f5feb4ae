"""Plotting a comparison: the win rates, and the learning curves of its training runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from ..results.intervals import Interval, Numbers, mean_interval
from ..storage.files import StrPath, naming_in_errors
from ..storage.logs import read_curve
from ..terminal import printable

_CURVE_POINTS = 300
_COLOURS = 10  # Matplotlib has this many. Further methods repeat them with another line style.
_LINE_STYLES = ("-", "--", ":", "-.")

Curve = dict[int, float]
"""The win rate at each logged step."""


class Method(NamedTuple):
    """A seed group, or an agent that is in none."""

    name: str
    mean: float
    ci95: Interval
    seed_rates: list[float]
    runs: list[Path]


def save_figure(figure: Figure, path: StrPath) -> None:
    with naming_in_errors(path):
        figure.savefig(path, dpi=150)


def draw_comparison(title: str, methods: Sequence[Method]) -> Figure:
    """A method has the same colour in both panels, so the labels of the first also name the curves."""
    labels = [printable(method.name).replace(", ", ",\n") for method in methods]
    lines = max(label.count("\n") + 1 for label in labels)
    has_curves = any(method.runs for method in methods)
    height = max(4.0, (0.2 + 0.18 * lines) * len(methods) + 1.2)
    width, width_ratios = (11, [2, 3]) if has_curves else (6.5, [1])
    figure = Figure(figsize=(width, height), layout="constrained")
    panels = figure.subplots(1, len(width_ratios), squeeze=False, width_ratios=width_ratios)[0]
    panels[0].set_yticks(range(len(methods)), labels, parse_math=False)
    for index, method in enumerate(methods):
        colour = f"C{index % _COLOURS}"
        _draw_mean(panels[0], index, method, colour)
        if method.runs:
            logs = list(map(read_curve, method.runs))
            line_style = _LINE_STYLES[index // _COLOURS % len(_LINE_STYLES)]
            _draw_training(panels[1], _series(logs, "win_rate"), colour, line_style)
            _draw_validations(panels[1], _series(logs, "validation_win_rate"), colour)
    seed_marks = " (× one seed)" if any(len(method.seed_rates) > 1 for method in methods) else ""
    panels[0].set(xlabel=f"win rate and 95% interval{seed_marks}", ylim=(len(methods) - 0.5, -0.5))
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    panels[0].grid(axis="x", alpha=0.3)
    if has_curves:
        _label_curves(panels[1], has_groups=any(len(method.runs) > 1 for method in methods))
    figure.suptitle(title, wrap=True)
    return figure


def draw_scores(title: str, methods: Sequence[Method]) -> Figure:
    """Draw mean scores on puzzles."""
    figure = Figure(figsize=(6.5, max(4.0, 0.4 * len(methods) + 1.2)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(methods)), [printable(method.name) for method in methods], parse_math=False)
    for index, method in enumerate(methods):
        _draw_mean(axes, index, method, f"C{index % _COLOURS}")
    axes.set(xlabel="mean score and 95% interval", ylim=(len(methods) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle(title, wrap=True)
    return figure


def _draw_mean(axes: Axes, row: int, method: Method, colour: str) -> None:
    axes.plot(method.ci95, [row, row], "|-", color=colour, linewidth=2, clip_on=False)
    axes.plot(method.mean, row, "o", color=colour, clip_on=False)
    if len(method.seed_rates) > 1:
        rows = [row + 0.2] * len(method.seed_rates)
        axes.plot(method.seed_rates, rows, "x", color=colour, markersize=4, clip_on=False)


def _draw_training(axes: Axes, curves: Sequence[Curve], colour: str, line_style: str) -> None:
    """Draw the mean of the seeds, which are interpolated within the range of steps that all of them cover."""
    if not all(curves):
        return
    first = max(min(curve) for curve in curves)
    last = min(max(curve) for curve in curves)
    if first > last:
        return
    steps = np.linspace(first, last, _CURVE_POINTS)
    rates = np.array([np.interp(steps, list(curve), list(curve.values())) for curve in curves])
    axes.plot(steps, rates.mean(axis=0), color=colour, linestyle=line_style)
    axes.fill_between(steps, *_intervals(rates), color=colour, alpha=0.2, linewidth=0)


def _draw_validations(axes: Axes, curves: Sequence[Curve], colour: str) -> None:
    """Draw the mean at each step at which every seed was validated, and any other validation by itself."""
    common_steps = [step for step in curves[0] if all(step in curve for curve in curves)]
    if common_steps:
        rates = np.array([[curve[step] for step in common_steps] for curve in curves])
        axes.plot(common_steps, rates.mean(axis=0), "o", color=colour, markersize=5, clip_on=False)
        axes.vlines(common_steps, *_intervals(rates), color=colour, alpha=0.6, linewidth=1)
    others = [(step, rate) for curve in curves for step, rate in curve.items() if step not in common_steps]
    if others:
        axes.plot(*np.array(others).T, "x", color=colour, markersize=4, clip_on=False)


def _series(logs: list[list[dict[str, Any]]], key: str) -> list[Curve]:
    """For each run, the points of its log that have this rate."""
    return [{point["steps"]: point[key] for point in log if point.get(key) is not None} for log in logs]


def _intervals(rates: Numbers) -> Numbers:
    """The lower and the upper limits of the mean of each column. Those of a single seed are its rates."""
    limits = [mean_interval(column) or (column[0], column[0]) for column in rates.T]
    return np.array(limits).reshape(-1, 2).clip(0, 1).T


def _label_curves(axes: Axes, has_groups: bool) -> None:
    axes.plot([], [], color="grey", label="training games")
    axes.plot([], [], "o", color="grey", markersize=5, label="validation")
    if has_groups:
        axes.plot([], [], "x", color="grey", markersize=4, label="one seed's validation")
        axes.fill_between([], [], color="grey", alpha=0.2, linewidth=0, label="95% interval over seeds")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize="small")
    axes.set(xlabel="training steps", ylabel="mean win rate", xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
