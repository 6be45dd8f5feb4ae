"""The `agents` argument of a comparison: loading result files, and listing the runs in folders."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env.engine.checks import InputError

from ..players.sources import Source, agent_source, runs_under
from ..puzzles.answer_files import FORMAT as ANSWERS_FORMAT
from ..puzzles.answers import PuzzleEvaluation, load_answers
from ..results.summary import Evaluation, load_results
from ..storage.lines import read_objects
from ..storage.weights import BEST, LAST
from .sweeps import split_sweep


class Entrant(NamedTuple):
    """An agent that is to play in a comparison, or the results of one."""

    agent: Any
    name: str | None
    """None if it goes by its own name."""

    @property
    def is_result(self) -> bool:
        return isinstance(self.agent, Evaluation | PuzzleEvaluation)

    @property
    def label(self) -> str:
        """Its name, as far as that is known before it plays. An object without a name has an empty label."""
        if self.name:
            return self.name
        if self.is_result:
            return str(self.agent.name)
        return str(self.agent) if isinstance(self.agent, str | os.PathLike) else ""


class EntrantGroup(NamedTuple):
    """A seed group, or entrants that are not declared to be one."""

    members: list[Entrant]
    is_seed_group: bool = False
    name: str | None = None


class Entrants:
    """The entrants of a comparison.

    Attributes:
        groups: The entrants in their order, in the groups in which they were given.
        notes: A note for each run that was left out.
    """

    def __init__(self, agents: Sequence[Any] | Mapping[str, Any]) -> None:
        if isinstance(agents, str | os.PathLike) or not agents:
            raise InputError("give a list of agents or results to compare")
        self.groups: list[EntrantGroup] = []
        self.notes: list[str] = []
        if isinstance(agents, Mapping):
            for name, agent in agents.items():
                self._add(str(name), agent)
        else:
            for agent in agents:
                self._add(None, agent)

    @property
    def members(self) -> list[Entrant]:
        return [member for group in self.groups for member in group.members]

    @property
    def have_answers(self) -> bool:
        """Whether any entrant is an agent's answers to puzzles."""
        return any(isinstance(member.agent, PuzzleEvaluation) for member in self.members)

    def _add(self, name: str | None, agent: Any) -> None:
        if isinstance(agent, list | tuple):
            self.groups.append(EntrantGroup(self._seeds(name, agent), is_seed_group=True, name=name))
        elif agent_source(agent) is Source.RUNS:
            self.groups += self._folder(name, Path(agent))
        else:
            self.groups.append(EntrantGroup([_load(name, agent)]))

    def _seeds(self, name: str | None, agents: Sequence[Any]) -> list[Entrant]:
        """A named group's members are `name/label`, by their own names or else by their indices."""
        if not agents or any(isinstance(agent, list | tuple) for agent in agents):
            raise InputError(f"{name or 'a seed group'} must be a flat list of one or more agents or results")
        members = []
        for agent in agents:
            if agent_source(agent) is Source.RUNS:
                members += [Entrant(run, None) for run in self._started_runs(Path(agent))]
            else:
                members.append(_load(None, agent))
        if not name:
            return members
        if len(members) == 1:
            return [members[0]._replace(name=name)]
        labels = [member.label for member in members]
        if not all(labels) or len(set(labels)) < len(labels):
            labels = [str(index) for index in range(len(members))]
        return [
            Entrant(member.agent, f"{name}/{label}") for member, label in zip(members, labels, strict=True)
        ]

    def _folder(self, name: str | None, folder: Path) -> list[EntrantGroup]:
        runs = self._started_runs(folder)
        methods, copies = split_sweep(runs)
        if len(methods) == 1:  # The comparison finds the seeds of one method by itself.
            members = [Entrant(run, f"{name}/{run.relative_to(folder)}" if name else None) for run in runs]
            return [EntrantGroup(members)]
        groups = []
        for label, run_of_seed in methods.items():
            title = f"{name}: {label}" if name else label
            members = [
                Entrant(run, f"{title}, seed={seed}" if len(run_of_seed) > 1 else title)
                for seed, run in run_of_seed.items()
            ]
            groups.append(EntrantGroup(members, is_seed_group=True, name=title))
        return groups + [EntrantGroup([Entrant(run, None)], is_seed_group=True) for run in copies]

    def _started_runs(self, folder: Path) -> list[Path]:
        """The runs in a folder that have weights. Training creates all seeds' folders before it begins."""
        started = []
        for run in runs_under(folder):
            if (run / BEST).is_file() or (run / LAST).is_file():
                started.append(run)
            else:
                self.notes.append(f"{run} is left out, because its training has saved no checkpoint.")
        if not started:
            raise InputError(f"no run in {folder} has a checkpoint yet; train them with `resume=True`")
        return started


def _load(name: str | None, agent: Any) -> Entrant:
    if agent_source(agent) is not Source.OTHER_FILE:
        return Entrant(agent, name)
    _, header = next(read_objects(Path(agent)), (0, {}))
    holds_answers = _format_name(header.get("format")) == _format_name(ANSWERS_FORMAT)
    result = load_answers(agent) if holds_answers else load_results(agent)
    return Entrant(result, name or str(agent))


def _format_name(name_and_version: object) -> str:
    return str(name_and_version).partition("/")[0]
