"""The logs in a run's folder: the learning curve, SB3's `progress.csv` and TensorBoard's events."""

import csv
import io
import json
import warnings
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError

from .files import read_json, write_atomically
from .lines import read_lines

FORMAT = "solitaire-run/1"
METADATA = "run.json"
CURVE = "curve.json"
PROGRESS = "progress.csv"
TENSORBOARD = "tensorboard"

Point = dict[str, Any]

_SB3_NAMES = {
    "steps": "time/total_timesteps",
    "seconds": "time/time_elapsed",
    "steps_per_second": "time/fps",
    "win_rate": "rollout/success_rate",
    "validation_win_rate": "eval/success_rate",
}


def read_curve(folder: Path) -> list[Point]:
    """The learning curve: `steps`, `seconds`, and at some points `win_rate` and `validation_win_rate`."""
    path = folder / CURVE
    if not path.is_file():
        return []
    points: list[Point] = read_json(path).get("points", [])
    return points


def _read_progress(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        return []
    try:
        return list(csv.DictReader(line for _, line in read_lines(path)))
    except csv.Error as error:
        raise InputError(f"{path} is damaged: {error}") from None


class RunLog:
    """The logs of a run that continues from `steps`. Entries after that step are discarded."""

    def __init__(self, folder: Path, steps: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        self._curve = [point for point in read_curve(folder) if point["steps"] <= steps]
        # A stored row also has the losses. If it is missing, the row is made again from the curve.
        row_at_step = {row.get(_SB3_NAMES["steps"]): row for row in _read_progress(folder / PROGRESS)}
        self._rows = [row_at_step.get(str(point["steps"])) or _row(point) for point in self._curve]
        self._board = SummaryWriter(str(folder / TENSORBOARD), purge_step=steps + 1)

    def add(self, point: Point, metrics: dict[str, float]) -> None:
        self._curve.append(point)
        self._rows.append(_row(point | {"time/iterations": len(self._curve)} | metrics))
        for name, value in (metrics | point).items():
            if name not in ("steps", "seconds"):
                self._board.add_scalar(name, value, point["steps"])

    def save(self) -> None:
        """Write the logs. Windows cannot replace a file that a viewer has open, so that only warns."""
        table = io.StringIO()
        columns = dict.fromkeys(name for row in self._rows for name in row)
        writer = csv.DictWriter(table, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self._rows)
        curve = json.dumps({"format": FORMAT, "points": self._curve})
        for name, text in ((CURVE, curve), (PROGRESS, table.getvalue())):
            try:
                write_atomically(self._folder / name, text.encode())
            except PermissionError as error:
                warnings.warn(f"a log was not updated at this checkpoint: {error}", stacklevel=1)

    def close(self) -> None:
        self._board.close()


def _row(numbers: Point) -> dict[str, str]:
    return {
        _SB3_NAMES.get(name, name): str(value) if isinstance(value, int) else f"{value:.7g}"
        for name, value in numbers.items()
    }
