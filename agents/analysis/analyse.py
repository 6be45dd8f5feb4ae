"""`analyse_results`: measuring every game of a result file, on any number of workers."""

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from solitaire_env import Rules, Simulator
from solitaire_env.engine.checks import InputError, check_integer

from ..evaluation.games import new_game
from ..evaluation.replay import Replayer, fault_in
from ..evaluation.summary import load_results
from ..search.boards import Boards
from ..search.probability import MAX_SAMPLES
from ..storage.files import StrPath
from ..storage.results import GameRecord, Header, read_results
from ..terminal import progress_bar
from ..workers import open_pool
from .adjustment import Numbers
from .luck import DEFAULT_SAMPLES, measure_games
from .mistakes import SMALLEST_MISTAKE, Judge
from .report import Analysis, Mistake
from .review import audit_error
from .rounds import split_into_rounds

_GAMES_IN_A_JOB = 16
_MOST_SUSPECTS = 20
_FEWEST_SUSPECTS = 3
_GAMES_FOR_A_SUSPECT = 50
_MISTAKES_LISTED = 10


class _Suspect(NamedTuple):
    """A round whose first, noisy estimate of the loss is large."""

    loss: float
    place: int
    round: int
    start: Boards
    end: Boards | None
    seed: int


class _Findings(NamedTuple):
    luck: Numbers
    losses: Numbers
    suspects: list[_Suspect]


def analyse_results(
    path: StrPath,
    *,
    samples: int = DEFAULT_SAMPLES,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Analysis:
    """Take the luck out of a result file's win rate, and find where its agent loses.

    Args:
        path: A result file, which must pass the audit.
        samples: The most rows of cards to sample for each deal. Games that look decided get fewer.
        workers: Processes to work in; −1 is one for each core. The results do not depend on it.
        ray: In place of `workers`, the address of a Ray cluster.
        progress: Show progress on stderr.
    """
    samples = check_integer("samples", samples, 1, MAX_SAMPLES)
    evaluation = load_results(path)
    if fault := evaluation._selection.fault:
        raise audit_error(path, fault)
    header, records = read_results(Path(path))
    rules = header.env.rules
    luck = np.empty(evaluation.deals)
    losses = np.empty((evaluation.deals, rules.ranks - rules.opening_rows + 1), np.float32)
    most_suspects = min(max(ceil(evaluation.deals / _GAMES_FOR_A_SUSPECT), _FEWEST_SUSPECTS), _MOST_SUSPECTS)
    suspects: list[_Suspect] = []
    done = 0
    with open_pool(workers, ray) as pool, progress_bar(f"analysing {evaluation.name}", progress) as show:
        jobs = _jobs(islice(records, evaluation.deals), pool.job_size(evaluation.deals, _GAMES_IN_A_JOB))
        for found in pool.map(partial(_measure, str(path), header, samples), jobs):
            places = slice(done, done := done + len(found.luck))
            luck[places] = found.luck
            losses[places] = found.losses
            suspects = heapq.nlargest(most_suspects, suspects + found.suspects, key=lambda one: one.loss)
            show(done / evaluation.deals, f"{done:,} games")
        if done < evaluation.deals:
            raise InputError(f"{path} changed while it was being analysed")
        mistakes = [mistake for mistake in pool.map(partial(_confirm, rules), suspects) if mistake]
    mistakes = heapq.nlargest(_MISTAKES_LISTED, mistakes, key=lambda mistake: mistake.loss)
    return Analysis(evaluation, luck, losses, mistakes, samples)


def _jobs(records: Iterable[GameRecord], size: int) -> Iterator[list[tuple[int, GameRecord]]]:
    numbered = enumerate(records)
    return iter(lambda: list(islice(numbered, size)), [])


def _measure(path: str, header: Header, samples: int, job: list[tuple[int, GameRecord]]) -> _Findings:
    rules = header.env.rules
    replayer = Replayer(header.env)
    simulator = Simulator(rules)
    games = []
    for _, record in job:
        if fault := fault_in(header, replayer, record):
            raise audit_error(path, fault)
        games.append(split_into_rounds(simulator, new_game(rules, record.deal), record.moves))
    found = measure_games(rules, games, samples)
    suspects = []
    for (place, _), game, losses in zip(job, games, found.loss[:, :-1], strict=True):
        number = int(losses.argmax())
        if losses[number] >= SMALLEST_MISTAKE:
            end = game.ends[number] if number < len(game.starts) - 1 else None
            suspects.append(_Suspect(losses[number], place, number + 1, game.starts[number], end, game.seed))
    return _Findings(found.luck.sum(axis=1), found.loss, suspects)


def _confirm(rules: Rules, suspect: _Suspect) -> Mistake | None:
    """Measure a loss again on new samples, because the largest of many noisy estimates is too large."""
    start = suspect.start.copy()  # Ray and joblib pass arrays as read-only.
    verdict = Judge(rules).judge(start, suspect.end, suspect.seed)
    return Mistake(suspect.place, suspect.round, verdict.loss) if verdict.is_mistake else None
