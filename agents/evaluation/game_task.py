"""The task of playing deals into a result file, for an agent or for the solver."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError, check_integer

from ..results.summary import Evaluation, PlayedGames
from ..storage.deals import Deal, Deals
from ..storage.lines import Line, whole_records
from ..storage.results import UNCHECKED, EnvConfig, GameRecord, Header, game_line, header_line, read_results
from ..storage.runs import TRAINING_DETAILS
from ..storage.upgrade import details_not_recorded
from .agent_check import CHECKED_GAMES, PlayGames, repeats_stored_games
from .conditions import Conditions, finish_deals
from .runner import RunOptions, Task, run_task


def new_header(env: EnvConfig, agent: str | None, details: dict[str, Any], deals: Deals) -> Header:
    return Header(env, agent, details, len(deals), deals.start if isinstance(deals, range) else None)


def run_agent(conditions: Conditions, deals: Deals, seed: int, run: RunOptions) -> Evaluation:
    """Evaluate an agent whose conditions and deals have already been checked."""
    seed = check_integer("seed", seed, 0)
    spec = conditions.spec
    header = new_header(conditions.env, spec.name, spec.details | {"seed": seed}, deals)
    return run_games(header, deals, partial(finish_deals, conditions, seed), spec.batch_size, run)


def run_games(header: Header, deals: Deals, play: PlayGames, batch_size: int, run: RunOptions) -> Evaluation:
    start = time.monotonic()
    played = PlayedGames(header, deals, None if run.out is None else Path(run.out).absolute())
    run_task(_GameTask(played, play, batch_size, run.check_agent), run)
    return Evaluation(played, time.monotonic() - start)


class _GameTask(Task[GameRecord]):
    def __init__(self, played: PlayedGames, play: PlayGames, batch_size: int, check_agent: bool) -> None:
        self.title = played.header.agent or "solver"
        self.keys = played.deals
        self.batch_size = batch_size
        self.play = play
        self.encode = game_line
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

        for (key, old), new in zip(settings(stored).items(), settings(requested).values(), strict=True):
            if old != new:
                raise InputError(f"cannot resume {path}: its {key} is {old}, not {new}")
        return stored.deals, records

    def key_of(self, record: GameRecord) -> Deal:
        return record.deal

    def add(self, index: int, record: GameRecord) -> None:
        self._played.add(index, record)

    def status(self) -> str:
        outcomes = self._played.outcomes
        return f"{outcomes.total():,} deals, {outcomes['won'] / outcomes.total():.1%} won"

    def continue_from(self, path: Path, adds_records: bool) -> None:
        header = self._played.header
        old, records = read_results(path)
        games = list(islice(whole_records(records), CHECKED_GAMES))
        needs_check = header.agent is not None and games
        is_checked = not needs_check or (self._check_agent and repeats_stored_games(path, games, self.play))
        is_unchecked = old.details.get(UNCHECKED) or (adds_records and not is_checked)
        details = header.details | ({UNCHECKED: True} if is_unchecked else {})
        self._played.header = replace(header, details=details, versions=old.versions)
