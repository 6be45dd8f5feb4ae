"""What a run records after each iteration: its curve, SB3's `progress.csv` and TensorBoard's events."""

import warnings
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from ..storage.logs import read_curve, read_progress, write_curve, write_progress
from ..storage.runs import TENSORBOARD

Point = dict[str, Any]

_SB3_NAMES = {
    "steps": "time/total_timesteps",
    "seconds": "time/time_elapsed",
    "steps_per_second": "time/fps",
    "win_rate": "rollout/success_rate",
    "validation_win_rate": "eval/success_rate",
}


class RunLog:
    """The logs of a run that continues from `steps`. Entries after that step are discarded."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder = folder
        self._curve = [point for point in read_curve(folder) if point["steps"] <= steps]
        rows = {row.get(_SB3_NAMES["steps"]): row for row in read_progress(folder)}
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
        for write, entries in ((write_curve, self._curve), (write_progress, self._rows)):
            try:
                write(self._folder, entries)
            except PermissionError as error:
                warnings.warn(f"a log was not updated at this checkpoint: {error}", stacklevel=1)

    def close(self) -> None:
        self._board.close()


def _row(numbers: Point) -> dict[str, str]:
    return {
        _SB3_NAMES.get(name, name): str(value) if isinstance(value, int) else f"{value:.7g}"
        for name, value in numbers.items()
    }
