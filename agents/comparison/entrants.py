"""The agents of a comparison: reading result files, listing the runs in folders, and naming seed groups."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env.engine.checks import InputError

from ..players.sources import Source, agent_source, runs_under
from ..results.summary import Evaluation, load_results
from ..storage.runs import method_settings, open_run


class Entrant(NamedTuple):
    """An agent or an `Evaluation` in a comparison."""

    agent: Any
    name: str | None
    """None if it goes by its own name."""


class EntrantGroup(NamedTuple):
    """A seed group, or entrants that are not declared to be one."""

    members: list[Entrant]
    is_seed_group: bool = False
    name: str | None = None


def gather_entrants(agents: Sequence[Any] | Mapping[str, Any]) -> list[EntrantGroup]:
    """Resolve the `agents` argument of `compare_agents`."""
    if isinstance(agents, str | os.PathLike) or not agents:
        raise InputError("give a list of agents or results to compare")
    names = list(map(str, agents)) if isinstance(agents, Mapping) else [None] * len(agents)
    groups = []
    for name, agent in zip(names, agents.values() if isinstance(agents, Mapping) else agents, strict=True):
        if isinstance(agent, list | tuple):
            groups.append(_listed_group(name, agent))
        elif agent_source(agent) is Source.RUNS and (methods := _sweep(name, Path(agent))):
            groups += methods
        else:
            groups.append(EntrantGroup(_expand(name, agent)))
    return groups


def _expand(name: str | None, agent: Any) -> list[Entrant]:
    """Load a result file, or list the runs in a folder."""
    source = agent_source(agent)
    if source is Source.OTHER_FILE:
        return [Entrant(load_results(agent), name or str(agent))]
    if source is Source.RUNS:
        runs = runs_under(Path(agent))
        return [Entrant(run, f"{name}/{run.relative_to(agent)}" if name else None) for run in runs]
    return [Entrant(agent, name)]


def _listed_group(name: str | None, agents: Sequence[Any]) -> EntrantGroup:
    """A named group's members are `name/label`, by their own names or else by their indices."""
    if not agents or any(isinstance(member, list | tuple) for member in agents):
        raise InputError(f"{name or 'a seed group'} must be a flat list of one or more agents or results")
    members = [member for agent in agents for member in _expand(None, agent)]
    if name:
        labels = [member.name or _own_name(member.agent) for member in members]
        if not all(labels) or len(set(labels)) < len(labels):
            labels = list(map(str, range(len(labels))))
        names = [f"{name}/{label}" for label in labels] if len(members) > 1 else [name]
        members = [Entrant(member.agent, name) for member, name in zip(members, names, strict=True)]
    return EntrantGroup(members, True, name)


def _own_name(agent: Any) -> str:
    if isinstance(agent, Evaluation):
        return agent.name
    return str(agent) if isinstance(agent, str | os.PathLike) else ""


def _sweep(name: str | None, folder: Path) -> list[EntrantGroup]:
    """Group a folder's runs by the settings in which they differ. There are no groups if none differs."""
    settings = {run: method_settings(run) for run in runs_under(folder)}
    methods: dict[str, dict[int, Path]] = defaultdict(dict)
    copies = []  # A run with the settings and the seed of another is not a further seed.
    for run, own in settings.items():
        alike = [other for other in settings.values() if other["algorithm"] == own["algorithm"]]
        keys = [key for key in own if any(other.get(key) != own[key] for other in alike)]
        if len(alike) < len(settings):
            keys.insert(0, "algorithm")
        label = ", ".join(f"{key}={_as_text(own[key])}" for key in keys)
        if methods[label].setdefault(open_run(run)[1].seed, run) != run:
            copies.append(EntrantGroup([Entrant(run, None)], True))
    groups = []
    for label, runs in methods.items():
        title = f"{name}: {label}" if name else label
        members = [
            Entrant(run, f"{title}, seed={seed}" if len(runs) > 1 else title) for seed, run in runs.items()
        ]
        groups.append(EntrantGroup(members, True, title))
    return groups + copies if len(methods) > 1 else []


def _as_text(setting: Any) -> str:
    """Write a setting as `--set` takes it. A schedule whose two ends are equal is one number."""
    match setting:
        case [float(start), end] if start == end:
            setting = start
    return setting if setting and isinstance(setting, str) else json.dumps(setting, separators=(",", ":"))
