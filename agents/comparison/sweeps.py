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
    settings_of_runs = [method_settings(run) for run in runs]
    methods: list[Settings] = []
    for settings in settings_of_runs:
        if settings not in methods:
            methods.append(settings)
    labels = _labels(methods)
    sweep = Sweep({}, [])
    for run, settings in zip(runs, settings_of_runs, strict=True):
        run_of_seed = sweep.methods.setdefault(labels[methods.index(settings)], {})
        _, config = open_run(run)
        if config.seed in run_of_seed:
            sweep.copies.append(run)
        else:
            run_of_seed[config.seed] = run
    return sweep


def _labels(methods: Sequence[Settings]) -> list[str]:
    """Name each method by its main keys. Where those do not tell methods apart, add the others that do."""
    all_keys = dict.fromkeys(key for method in methods for key in method)
    main_labels = [_label(method, _main_keys(method, methods)) for method in methods]
    labels = []
    for own, main_label in zip(methods, main_labels, strict=True):
        namesakes = [other for other, label in zip(methods, main_labels, strict=True) if label == main_label]
        rivals = namesakes if main_label else methods
        further_keys = [key for key in all_keys if _differs(key, own, rivals)]
        labels.append(_label(own, _main_keys(own, methods) + further_keys))
    return labels


def _main_keys(own: Settings, methods: Sequence[Settings]) -> list[str]:
    """The settings that another method of the same algorithm does not share, without the hashes of code."""
    same_algorithm = [other for other in methods if other["algorithm"] == own["algorithm"]]
    same_policy = [other for other in same_algorithm if other.get("ppo.policy") == own.get("ppo.policy")]
    keys = ["algorithm"] if len(same_algorithm) < len(methods) else []
    for key in own:
        others = same_policy if key == "ppo.policy_options" else same_algorithm
        if not key.startswith("code.") and _differs(key, own, others):
            keys.append(key)
    return keys


def _differs(key: str, own: Settings, others: Sequence[Settings]) -> bool:
    return any(other.get(key) != own.get(key) for other in others)


def _label(own: Settings, keys: Sequence[str]) -> str:
    label = ", ".join(f"{key}={_as_text(own.get(key))}" for key in keys)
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
