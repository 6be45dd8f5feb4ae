"""The logs in a run's folder: the learning curve, and the CSV file that SB3's tools read."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError

from .files import read_json, write_atomically
from .lines import read_lines

FORMAT = "solitaire-run/1"
CURVE = "curve.json"
PROGRESS = "progress.csv"


def read_curve(folder: Path) -> list[dict[str, Any]]:
    """The learning curve: `steps`, `seconds`, and at some points `win_rate` and `validation_win_rate`."""
    path = folder / CURVE
    points: list[dict[str, Any]] = read_json(path).get("points", []) if path.is_file() else []
    return points


def write_curve(folder: Path, points: list[dict[str, Any]]) -> None:
    write_atomically(folder / CURVE, json.dumps({"format": FORMAT, "points": points}).encode())


def read_progress(folder: Path) -> list[dict[str, str]]:
    """The rows of `progress.csv`, the training log that SB3's tools read."""
    path = folder / PROGRESS
    try:
        return list(csv.DictReader(line for _, line in read_lines(path))) if path.is_file() else []
    except csv.Error as error:
        raise InputError(f"{path} is damaged: {error}") from None


def write_progress(folder: Path, rows: list[dict[str, str]]) -> None:
    columns = dict.fromkeys(name for row in rows for name in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(folder / PROGRESS, text.getvalue().encode())
