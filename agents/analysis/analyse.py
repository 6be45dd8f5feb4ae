"""`analyse_results`: measuring the luck and the losses of every game in a result file, in parallel."""

import heapq
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from math import ceil
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from solitaire_env import Rules, Simulator
from solitaire_env.engine.checks import InputError, check_integer

from ..results.replay import Replayer, fault_in, new_game
from ..results.statistics import Numbers
from ..results.summary import load_results, played_games
from ..search.boards import Boards
from ..search.probability import MAX_SAMPLES
from ..storage.files import StrPath
from ..storage.results import GameRecord, Header, read_results
from ..terminal import progress_bar
from ..workers import open_pool
from .luck import DEFAULT_SAMPLES, measure_games
from .mistakes import SMALLEST_MISTAKE, Judge
from .report import Analysis, Mistake
from .review import audit_error
from .rounds import split_into_rounds

_GAMES_PER_JOB = 16
_MAX_CANDIDATES = 20
_MIN_CANDIDATES = 3
_GAMES_PER_CANDIDATE = 50
_MISTAKES_LISTED = 10


class _CandidateMistake(NamedTuple):
    """A round whose first, noisy estimate of the loss is large."""

    loss: float
    game_index: int
    round: int
    start: Boards
    end: Boards | None
    seed: int


class _JobResult(NamedTuple):
    luck: Numbers
    losses: Numbers
    candidates: list[_CandidateMistake]


def analyse_results(
    path: StrPath,
    *,
    samples: int = DEFAULT_SAMPLES,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Analysis:
    """Adjust a result file's win rate for luck, and find the rounds in which its agent loses most.

    A round is the play between two deal moves. Luck is the change in win probability that is caused by the
    cards that were dealt. It is subtracted from the results as a control variate, which narrows the
    confidence interval and adds no bias.

    Args:
        path: A result file, which must pass `check_results`.
        samples: The maximum number of alternative rows of cards to sample for each deal move. Fewer are
            sampled if the game is almost certainly won or lost.
        workers: The number of worker processes, or −1 for one on each core. The results do not depend on it.
        ray: The address of a Ray cluster to use instead of `workers`.
        progress: Show progress on stderr.

    Returns:
        The plain and the adjusted win rate, the mean loss of each round, and the largest mistakes.

    Raises:
        ValueError: An argument is invalid, or the file does not pass `check_results`.
    """
    samples = check_integer("samples", samples, 1, MAX_SAMPLES)
    evaluation = load_results(path)
    if fault := played_games(evaluation).selection.fault:
        raise audit_error(path, fault)
    header, records = read_results(Path(path))
    rules = header.env.rules
    luck = np.empty(evaluation.deals)
    losses = np.empty((evaluation.deals, rules.ranks - rules.opening_rows + 1), np.float32)
    max_candidates = min(max(ceil(evaluation.deals / _GAMES_PER_CANDIDATE), _MIN_CANDIDATES), _MAX_CANDIDATES)
    candidates: list[_CandidateMistake] = []
    done = 0
    with open_pool(workers, ray) as pool, progress_bar(f"analysing {evaluation.name}", progress) as show:
        jobs = _jobs(islice(records, evaluation.deals), pool.job_size(evaluation.deals, _GAMES_PER_JOB))
        for found in pool.map(partial(_measure, str(path), header, samples), jobs):
            games = slice(done, done + len(found.luck))
            luck[games] = found.luck
            losses[games] = found.losses
            done = games.stop
            candidates = heapq.nlargest(max_candidates, candidates + found.candidates, key=attrgetter("loss"))
            show(done / evaluation.deals, f"{done:,} games")
        if done < evaluation.deals:
            raise InputError(f"{path} changed while it was being analysed")
        mistakes = [mistake for mistake in pool.map(partial(_confirm, rules), candidates) if mistake]
    mistakes = heapq.nlargest(_MISTAKES_LISTED, mistakes, key=attrgetter("loss"))
    return Analysis(evaluation, luck, losses, mistakes, samples)


def _jobs(records: Iterable[GameRecord], size: int) -> Iterator[list[tuple[int, GameRecord]]]:
    numbered = enumerate(records)
    while job := list(islice(numbered, size)):
        yield job


def _measure(path: str, header: Header, samples: int, job: list[tuple[int, GameRecord]]) -> _JobResult:
    """Check and measure a job's games. Each game's worst round is a candidate if its loss is large enough."""
    rules = header.env.rules
    replayer = Replayer(header.env)
    simulator = Simulator(rules)
    games = []
    for _, record in job:
        if fault := fault_in(header, replayer, record):
            raise audit_error(path, fault)
        games.append(split_into_rounds(simulator, new_game(rules, record.deal), record.moves, record.outcome))
    found = measure_games(rules, games, samples)
    candidates = []
    for (index, _), game, losses in zip(job, games, found.loss[:, :-1], strict=True):
        number = int(losses.argmax())
        if losses[number] >= SMALLEST_MISTAKE:
            end = game.ends[number] if number < len(game.starts) - 1 else None
            candidates.append(
                _CandidateMistake(losses[number], index, number + 1, game.starts[number], end, game.seed)
            )
    return _JobResult(found.luck.sum(axis=1), found.loss, candidates)


def _confirm(rules: Rules, candidate: _CandidateMistake) -> Mistake | None:
    """Measure a loss again on new samples, because the largest of many noisy estimates is biased upwards."""
    start = candidate.start.copy()  # Ray and joblib pass arrays as read-only.
    verdict = Judge(rules).judge(start, candidate.end, candidate.seed)
    return Mistake(candidate.game_index, candidate.round, verdict.loss) if verdict.is_mistake else None
