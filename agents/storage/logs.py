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


def read_curve(folder: Path) -> list[dict[str, Any]]:
    """The learning curve: `steps`, `seconds`, and at some points `win_rate` and `validation_win_rate`."""
    path = folder / CURVE
    points: list[dict[str, Any]] = read_json(path).get("points", []) if path.is_file() else []
    return points


def _read_progress(path: Path) -> list[dict[str, str]]:
    try:
        return list(csv.DictReader(line for _, line in read_lines(path))) if path.is_file() else []
    except csv.Error as error:
        raise InputError(f"{path} is damaged: {error}") from None


class RunLog:
    """The logs of a run that continues from `steps`. Entries after that step are discarded."""

    def __init__(self, folder: Path, steps: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        self._curve = [point for point in read_curve(folder) if point["steps"] <= steps]
        rows = {row.get(_SB3_NAMES["steps"]): row for row in _read_progress(folder / PROGRESS)}
        self._rows = [rows.get(str(point["steps"])) or _row(point) for point in self._curve]
        self._board = SummaryWriter(str(folder / TENSORBOARD), purge_step=steps + 1)

    def add(self, point: Point, metrics: dict[str, float]) -> None:
        self._curve.append(point)
        self._rows.append(_row(point | {"time/iterations": len(self._curve)} | metrics))
        for name, value in (metrics | point).items():
            if name not in ("steps", "seconds"):
                self._board.add_scalar(name, value, point["steps"])

    def save(self) -> None:
        """Windows cannot replace a file that a viewer has open. That must not end the run."""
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
