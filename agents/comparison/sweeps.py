"""Grouping the runs of a sweep, and naming each group by the settings in which it differs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..storage.runs import method_settings, open_run

Settings = dict[str, Any]


class Sweep(NamedTuple):
    methods: dict[str, dict[int, Path]]
    """For the label of each method, the run of each of its seeds."""
    copies: list[Path]
    """The runs that have the settings and the seed of an earlier run, and so are not further seeds."""


def split_sweep(runs: Sequence[Path]) -> Sweep:
    all_settings = [method_settings(run) for run in runs]
    sweep = Sweep({}, [])
    for run, settings in zip(runs, all_settings, strict=True):
        run_of_seed = sweep.methods.setdefault(_label(settings, all_settings), {})
        _, config = open_run(run)
        if config.seed in run_of_seed:
            sweep.copies.append(run)
        else:
            run_of_seed[config.seed] = run
    return sweep


def _label(own: Settings, all_settings: Sequence[Settings]) -> str:
    """List the settings that another run of the same algorithm does not share."""
    alike = [other for other in all_settings if other["algorithm"] == own["algorithm"]]
    keys = [key for key in own if any(other.get(key) != own[key] for other in alike)]
    if len(alike) < len(all_settings):
        keys.insert(0, "algorithm")
    if not keys:  # The others differ only in settings that this run leaves unset, such as `start_from`.
        unset = dict.fromkeys(key for other in alike for key in other if key not in own)
        return ", ".join(f"no {key}" for key in unset)
    label = ", ".join(f"{key}={_as_text(own[key])}" for key in keys)
    # All the runs play the comparison's rules, so a label must not read as the rules that were played.
    names_rules = any(key.startswith("rules.") for key in keys)
    return f"trained with {label}" if names_rules else label


def _as_text(setting: Any) -> str:
    """Write a setting as `--set` takes it. A schedule whose two ends are equal is one number."""
    match setting:
        case [float(start), end] if start == end:
            return json.dumps(start)
        case str() if setting:
            return setting
    return json.dumps(setting, separators=(",", ":"))
