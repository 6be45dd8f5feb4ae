"""Seed groups: agents in a comparison that come from one method, trained with several seeds.

A group is either a list that the user gave, or the training runs that have the same `method` digest.
"""

import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from ..storage.results import WRAPPERS
from .summary import Evaluation, played_games

Group = tuple[str | None, list[str]]
"""The name that the user gave to a group, if any, and the names of its agents."""


def unique_name(name: str, taken: Container[str]) -> str:
    """Append primes (') to `name` until it is not in `taken`."""
    while name in taken:
        name += "'"
    return name


def find_methods(results: Mapping[str, Evaluation], given: Sequence[Group]) -> dict[str, list[str]]:
    """Return each method's agents, in the order of `results`. An agent in no group is a method by itself."""
    grouped = {name for _, names in given for name in names}
    rest = {name: result for name, result in results.items() if name not in grouped}
    groups = [*given, *_groups_by_method_digest(rest)]
    group_of = {name: (title, names) for title, names in groups for name in names}
    methods: dict[str, list[str]] = {}
    for name in results:
        title, names = group_of.get(name, (None, [name]))
        if len(names) == 1:
            methods[name] = names
        elif name == names[0]:
            title = unique_name(title or _common_name(names), [*results, *methods])
            methods[title] = names
    return methods


def notes_on_seeds(results: Mapping[str, Evaluation], groups: Mapping[str, list[str]]) -> list[str]:
    """Return notes on unfinished training runs, and on seeds that may have been counted twice."""
    group_of = {name: group for group, names in groups.items() for name in names}
    notes = []
    for name, result in results.items():
        if (percent := played_games(result).training_percent) is not None:
            counted = f", and still counts in the mean of {group_of[name]}" if name in group_of else ""
            notes.append(f"{name} is unfinished: it had trained for {percent}% of its run{counted}.")
    for names in groups.values():
        for first, second in _identical_pairs(results, names):
            notes.append(
                f"{second} has the results of {first} on every deal, and still counts as a separate seed."
            )
    return notes


def _identical_pairs(results: Mapping[str, Evaluation], names: Sequence[str]) -> list[tuple[str, str]]:
    """Return the pairs of agents that have the same outcome, foundation cards and length in every game."""
    games = {name: played_games(results[name]).packed for name in names}
    return [(a, b) for a, b in combinations(names, 2) if games[a] and games[a] == games[b]]


def _groups_by_method_digest(results: Mapping[str, Evaluation]) -> list[Group]:
    """Group runs that have the same method and evaluation conditions, and different training seeds."""
    runs = {
        name: played_games(result).header
        for name, result in results.items()
        if "method" in played_games(result).header.details
    }
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, header in runs.items():
        conditions = (header.env, header.details.get("nodes"), header.details.get(WRAPPERS))
        key = f"{header.details['method']} {conditions}"
        groups[key].setdefault(str(header.details.get("training_seed")), name)
    return [(None, list(group.values())) for group in groups.values()]


def _common_name(names: Sequence[str]) -> str:
    """Name a group: `runs/a` for `runs/a/seed-0` and `runs/a/seed-1`, and otherwise the common prefix."""
    folders = {re.sub(r"[/\\]seed-\d+$", "", name) for name in names}
    if len(folders) == 1:
        return folders.pop()
    prefix = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return f"{prefix}*" if prefix else "group"
