"""Seed groups: the agents of a comparison that are one method, trained several times."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations
from math import floor

from .summary import Evaluation

Group = tuple[str | None, list[str]]
"""The name that the user gave it, if any, and the names of its agents."""


def unique_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "'"
    return name


def find_methods(results: Mapping[str, Evaluation], given: Sequence[Group]) -> dict[str, list[str]]:
    """Each method's agents, in the order of `results`. An agent in no group is a method by itself."""
    grouped = {name for _, names in given for name in names}
    rest = {name: result for name, result in results.items() if name not in grouped}
    groups = {name: group for group in [*given, *_same_method(rest)] for name in group[1]}
    methods: dict[str, list[str]] = {}
    for name in results:
        title, names = groups.get(name, (None, [name]))
        if len(names) == 1:
            methods[name] = names
        elif name == names[0]:
            methods[unique_name(title or _common_name(names), [*results, *methods])] = names
    return methods


def notes_on_seeds(results: Mapping[str, Evaluation], groups: Mapping[str, list[str]]) -> list[str]:
    """What a reader must know of unfinished runs, and of seeds that may be counted twice."""
    group_of = {name: group for group, names in groups.items() for name in names}
    notes = []
    for name, result in results.items():
        progress = result._header.details.get("training_progress")
        if isinstance(progress, float) and 0 <= progress < 1:
            counted = f", and still counts in the mean of {group_of[name]}" if name in group_of else ""
            notes.append(
                f"{name} is unfinished: it had trained for {floor(100 * progress)}% of its run{counted}."
            )
    return notes + [
        f"{second} has the results of {first} on every deal, and still counts as a seed of its own."
        for names in groups.values()
        for first, second in _twins(results, names)
    ]


def _twins(results: Mapping[str, Evaluation], names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of agents that no game's outcome, foundation cards or length tells apart."""
    games = {name: results[name]._games for name in names}
    return [(a, b) for a, b in combinations(names, 2) if games[a] and games[a] == games[b]]


def _same_method(results: Mapping[str, Evaluation]) -> list[Group]:
    """Runs of one method with different training seeds, which were evaluated alike."""
    runs = {name: result._header for name, result in results.items() if "config" in result._header.details}
    # Result files of 1.0.0 and 1.1.0 have no `method`. They take that of a newer result with their `config`.
    method_of = {
        str(header.details["config"]): header.details["method"]
        for header in runs.values()
        if "method" in header.details
    }
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, header in runs.items():
        config = str(header.details["config"])
        alike = f"{method_of.get(config, config)} {header.details.get('nodes')} {header.env}"
        groups[alike].setdefault(str(header.details.get("training_seed")), name)
    return [(None, list(group.values())) for group in groups.values()]


def _common_name(names: Sequence[str]) -> str:
    """The folder of `runs/a/seed-0` and `runs/a/seed-1`; for other names, how they begin."""
    folders = {re.sub(r"[/\\]seed-\d+$", "", name) for name in names}
    start = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return folders.pop() if len(folders) == 1 else f"{start}*" if start else "group"
