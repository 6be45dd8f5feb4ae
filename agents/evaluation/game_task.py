"""The task of playing deals into a result file, for an agent or for the solver."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError, check_integer

from ..results.summary import Evaluation, PlayedGames
from ..storage.deals import Deal, Deals
from ..storage.lines import Line, whole_records
from ..storage.results import UNCHECKED, EnvConfig, GameRecord, Header, game_line, header_line, read_results
from ..storage.runs import TRAINING_DETAILS
from ..storage.upgrade import details_not_recorded
from .agent_check import PlayGames, games_to_check, repeats_stored_games
from .conditions import Conditions, finish_deals
from .runner import RunOptions, Task, run_task


def new_header(env: EnvConfig, agent: str | None, details: dict[str, Any], deals: Deals) -> Header:
    return Header(env, agent, details, len(deals), deals.start if isinstance(deals, range) else None)


def agent_header(conditions: Conditions, deals: Deals, seed: int) -> Header:
    spec = conditions.spec
    return new_header(conditions.env, spec.name, spec.details | {"seed": seed}, deals)


def run_agent(conditions: Conditions, deals: Deals, seed: int, run: RunOptions) -> Evaluation:
    """Evaluate an agent whose conditions and deals have already been checked."""
    seed = check_integer("seed", seed, 0)
    play = partial(finish_deals, conditions, seed)
    return run_games(agent_header(conditions, deals, seed), deals, play, conditions.spec.batch_size, run)


def run_games(header: Header, deals: Deals, play: PlayGames, batch_size: int, run: RunOptions) -> Evaluation:
    start = time.monotonic()
    played = PlayedGames(header, deals, None if run.out is None else Path(run.out).absolute())
    task = _GameTask(played, play, batch_size, run.check_agent)
    run_task(task, run)
    if task.has_unchecked_games:  # The report says so even if the file, which gained no game, does not.
        played.header = _marked_unchecked(played.header)
    return Evaluation(played, time.monotonic() - start)


def _marked_unchecked(header: Header) -> Header:
    return replace(header, details=header.details | {UNCHECKED: True})


class _GameTask(Task[GameRecord]):
    def __init__(self, played: PlayedGames, play: PlayGames, batch_size: int, check_agent: bool) -> None:
        self.title = played.header.agent or "solver"
        self.keys = played.deals
        self.batch_size = batch_size
        self.play = play
        self.encode = game_line
        self.has_unchecked_games = False
        self._played = played
        self._check_agent = check_agent

    def header(self) -> Line:
        return header_line(self._played.header)

    def read(self, path: Path) -> tuple[int | None, Iterator[GameRecord]]:
        stored, records = read_results(path)
        requested = self._played.header
        ignored = (*TRAINING_DETAILS, UNCHECKED, *details_not_recorded(stored.details, requested.details))

        def settings(header: Header) -> dict[str, Any]:
            details = {key: item for key, item in header.details.items() if key not in ignored}
            return header.to_dict() | {"details": details, "deals": None}

        old_settings = settings(stored)
        for key, new in settings(requested).items():
            if old_settings[key] != new:
                raise InputError(f"cannot resume {path}: its {key} is {old_settings[key]}, not {new}")
        return stored.deals, records

    def key_of(self, record: GameRecord) -> Deal:
        return record.deal

    def add(self, index: int, record: GameRecord) -> None:
        self._played.add(index, record)

    def status(self) -> str:
        outcomes = self._played.outcomes
        return f"{outcomes.total():,} deals, {outcomes['won'] / outcomes.total():.1%} won"

    def continue_from(self, path: Path, adds_records: bool) -> None:
        old, records = read_results(path)
        is_solver = old.agent is None
        games = [] if is_solver else games_to_check(whole_records(records))
        if games:
            is_confirmed = self._check_agent and repeats_stored_games(path, games, self.play)
            self.has_unchecked_games = not is_confirmed
        header = replace(self._played.header, versions=old.versions)
        if old.details.get(UNCHECKED) or (adds_records and self.has_unchecked_games):
            header = _marked_unchecked(header)
        self._played.header = header
