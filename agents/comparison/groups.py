"""The seed groups of a comparison, and the notes on its agents.

A group is a list that the user gave, or the runs that have the same `method` digest and the same conditions.
"""

import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from ..results.summary import Evaluation
from ..results.unusual_options import list_options, unusual_options
from ..storage.results import WRAPPERS

Group = tuple[str | None, list[str]]
"""The name that the user gave to a group, if any, and the names of its agents."""


def unique_name(name: str, taken: Container[str]) -> str:
    """Append primes (') to `name` until it is not in `taken`."""
    while name in taken:
        name += "'"
    return name


def find_methods(results: Mapping[str, Evaluation], given: Sequence[Group]) -> dict[str, list[str]]:
    """Return each method's agents, in the order of `results`. An agent in no group is a method by itself."""
    groups: list[Group] = []
    for title, names in given:
        copies = _copies(results, names)
        groups.append((title, [name for name in names if name not in copies]))
    grouped = {name for _, names in given for name in names}
    others = {name: result for name, result in results.items() if name not in grouped}
    groups += [(None, names) for names in _seeds_by_method(others)]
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


def _seeds_by_method(results: Mapping[str, Evaluation]) -> list[list[str]]:
    """Group the training runs that have the same method and conditions. Each training seed counts once."""
    name_of_seed: dict[str, dict[str, str]] = defaultdict(dict)
    for name, result in results.items():
        details = result.header.details
        if "method" in details:
            method = str([result.header.env, details["method"], details.get("nodes"), details.get(WRAPPERS)])
            name_of_seed[method].setdefault(str(details.get("training_seed")), name)
    return [list(names.values()) for names in name_of_seed.values()]


def _copies(results: Mapping[str, Evaluation], names: Sequence[str]) -> dict[str, str]:
    """Map each member of a group that repeats an earlier member to that member. It is no further seed."""
    original_of: dict[str, str] = {}
    for first, second in combinations(names, 2):
        if _is_same_evaluation(results[first], results[second]):
            original_of.setdefault(second, first)
    return original_of


def _is_same_evaluation(first: Evaluation, second: Evaluation) -> bool:
    details = first.header.details
    is_same_agent = first.header.agent == second.header.agent or "weights" in details
    return is_same_agent and details == second.header.details and first.has_results_of(second)


def notes_on_seeds(
    results: Mapping[str, Evaluation], given: Sequence[Group], groups: Mapping[str, list[str]]
) -> list[str]:
    """Return notes on unfinished training runs, and on seeds that have the same results."""
    group_of = {name: group for group, names in groups.items() for name in names}
    notes = []
    for name, result in results.items():
        if result.training_percent is not None:
            note = f"{name} is unfinished: it had trained for {result.training_percent}% of its run"
            if name in group_of:
                note += f", and still counts in the mean of {group_of[name]}"
            notes.append(f"{note}.")
    for _, names in given:
        for copy, original in _copies(results, names).items():
            notes.append(f"{copy} has the results of {original} on every deal, and is not a further seed.")
    for names in groups.values():
        for first, second in combinations(names, 2):
            if results[second].has_results_of(results[first]):
                notes.append(
                    f"{second} has the results of {first} on every deal, and still counts as a separate seed."
                )
    return notes


def notes_on_agents(results: Mapping[str, Evaluation]) -> list[str]:
    """Return notes on options that differ from the baseline's or the defaults, and on identical weights."""
    headers = {name: result.header for name, result in results.items()}
    baseline, first_header = next(iter(headers.items()))
    baseline_options = first_header.env.keywords
    common = unusual_options(first_header)
    is_common = all(unusual_options(header) == common for header in headers.values())
    notes = []
    if common and is_common:
        notes.append(f"Every agent played with {list_options(common)}.")
    first_with_weights: dict[str, str] = {}
    for name, header in headers.items():
        options = header.env.keywords
        changed = {key: value for key, value in options.items() if value != baseline_options.get(key)}
        if changed:
            notes.append(f"{name} played with other env options than {baseline}: {list_options(changed)}.")
        unusual = {key: value for key, value in unusual_options(header).items() if key not in changed}
        if unusual and not is_common:
            notes.append(f"{name} played with {list_options(unusual)}.")
        if weights := header.details.get("weights"):
            first = first_with_weights.setdefault(str(weights), name)
            if first != name:
                notes.append(f"{name} has the same weights as {first}.")
    return notes


def _common_name(names: Sequence[str]) -> str:
    """Name a group: `runs/a` for `runs/a/seed-0` and `runs/a/seed-1`, and otherwise the common prefix."""
    folders = {re.sub(r"[/\\]seed-\d+$", "", name) for name in names}
    if len(folders) == 1:
        return folders.pop()
    prefix = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return f"{prefix}*" if prefix else "group"
