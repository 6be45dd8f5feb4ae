"""Seed groups: the agents of a comparison that are one method, trained several times."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations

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
    groups = {name: group for group in [*given, *_same_config(rest)] for name in group[1]}
    methods: dict[str, list[str]] = {}
    for name in results:
        title, names = groups.get(name, (None, [name]))
        if len(names) == 1:
            methods[name] = names
        elif name == names[0]:
            methods[unique_name(title or _common_name(names), [*results, *methods])] = names
    return methods


def twins(results: Mapping[str, Evaluation], names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of agents that no game's outcome, foundation cards or length tells apart."""
    games = {name: results[name]._games for name in names}
    return [(a, b) for a, b in combinations(names, 2) if games[a] and games[a] == games[b]]


def _same_config(results: Mapping[str, Evaluation]) -> list[Group]:
    """Runs that differ only in their training seed, and were evaluated alike."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, result in results.items():
        header = result._header
        if "config" in header.details:
            alike = f"{header.details['config']} {header.details.get('nodes')} {header.env}"
            groups[alike].setdefault(str(header.details.get("training_seed")), name)
    return [(None, list(group.values())) for group in groups.values()]


def _common_name(names: Sequence[str]) -> str:
    """The folder of `runs/a/seed-0` and `runs/a/seed-1`; for other names, how they begin."""
    folders = {re.sub(r"[/\\]seed-\d+$", "", name) for name in names}
    start = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return folders.pop() if len(folders) == 1 else f"{start}*" if start else "group"
