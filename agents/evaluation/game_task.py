"""The task of playing deals, and the checks that a resumed file was begun by the same agent."""

import json
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from solitaire_env import Move, __version__
from solitaire_env.engine.checks import InputError, check_integer

from ..results.replay import UNFINISHED
from ..results.summary import Evaluation, PlayedGames, load_results, played_games
from ..storage.deals import Deal, Deals
from ..storage.files import digest_of
from ..storage.lines import Line, whole_records
from ..storage.results import UNCHECKED, EnvConfig, GameRecord, Header, game_line, header_line, read_results
from ..storage.runs import TRAINING_DETAILS
from ..storage.upgrade import details_not_recorded
from .conditions import Conditions, finish_deals
from .deals import fingerprint
from .games import Finished
from .runner import RunOptions, Task, run_task

_CHECKED_GAMES = 4
_CHECKED_MOVES = 32
_CHECKED_REPLIES = 4  # A language model's replies cost money, and a whole game may take only ten.

PlayGames = Callable[..., Finished]
"""Takes a batch of deals. For an agent it also takes `stop`, as `finish_deals` does."""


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


class KeptGames:
    """A folder of result files, each named by a hash of all that decides its games."""

    def __init__(self, folder: Path, deals: Deals, seed: int) -> None:
        self._folder = folder
        self._deals = deals
        self._seed = check_integer("seed", seed, 0)
        # Two functions may have the same name, and then only their order tells them apart.
        self._uses: Counter[str] = Counter()

    def evaluate(self, conditions: Conditions, run: RunOptions) -> Evaluation:
        """Evaluate an agent, playing only the games that its file lacks."""
        spec = conditions.spec
        header = new_header(conditions.env, spec.name, spec.details, self._deals).to_dict()
        identity = json.dumps([header, self._seed, fingerprint(self._deals), __version__], sort_keys=True)
        self._uses[identity] += 1
        digest = digest_of([f"{identity}{self._uses[identity]}".encode()])
        label = re.sub(r"[^A-Za-z0-9=.-]+", "_", spec.name)[-60:].strip("._-")
        out = self._folder / f"{label}-{digest}.jsonl.gz".lstrip("-")
        # The hash does not cover a user's code, so such an agent is checked as when a file is resumed.
        if not (spec.is_user_code or conditions.wrapping or "value" in spec.details):
            with suppress(FileNotFoundError, InputError):
                if not played_games(stored := load_results(out)).selection.fault:
                    return stored
        return run_agent(conditions, self._deals, self._seed, run._replace(out=out, resume=True))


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
        games = list(islice(whole_records(records), _CHECKED_GAMES))
        needs_check = header.agent is not None and games
        is_checked = not needs_check or (self._check_agent and _repeats_moves(path, games, self.play))
        is_unchecked = old.details.get(UNCHECKED) or (adds_records and not is_checked)
        details = header.details | ({UNCHECKED: True} if is_unchecked else {})
        self._played.header = replace(header, details=details, versions=old.versions)


def _repeats_moves(path: Path, stored: Sequence[GameRecord], play: PlayGames) -> bool:
    """Raise unless the agent repeats the first stored moves. Return False if it is not reproducible."""
    deals = [record.deal for record in stored]
    stop = _CHECKED_REPLIES if any(record.replies for record in stored) else _CHECKED_MOVES
    together = [record for _, record in sorted(play(deals, stop))]
    if all(map(_matches_stored, together, stored)):
        return True
    alone = (record for deal in deals for _, record in play([deal], stop))
    if all(first == second for first, second in zip(together, alone, strict=True)):
        raise InputError(
            f"cannot resume {path}: this agent plays its first games differently, so it is not the agent "
            "that started the file. To resume anyway, pass `check_agent=False`"
        )
    warnings.warn(
        f"the agent does not repeat its own games, so it cannot be confirmed that it started {path}",
        stacklevel=2,
    )
    return False


def _matches_stored(played: GameRecord, stored: GameRecord) -> bool:
    """Whether `played`, which may have been stopped early, agrees with `stored`."""
    length = len(played.moves) if played.outcome == UNFINISHED else None
    return list(map(Move.parse, played.moves)) == list(map(Move.parse, stored.moves[:length]))
