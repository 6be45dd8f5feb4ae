"""`analyse_results`: measuring the luck and the losses of every game in a result file, in parallel."""

import heapq
from collections.abc import Iterator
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
from ..results.summary import load_results
from ..search.probability import MAX_SAMPLES
from ..storage.files import StrPath
from ..storage.results import GameRecord, Header, read_results
from ..terminal import progress_bar
from ..workers import open_pool
from .judge import SMALLEST_MISTAKE, Judge
from .luck import DEFAULT_SAMPLES, Measurements, measure_games
from .report import Analysis, Mistake
from .review import audit_error
from .rounds import Rounds, split_into_rounds

_GAMES_PER_JOB = 16
_MAX_CANDIDATES = 20
_MIN_CANDIDATES = 3
_GAMES_PER_CANDIDATE = 50
_MISTAKES_LISTED = 10


class _Candidate(NamedTuple):
    """A game's worst round, by a first estimate that is noisy."""

    mistake: Mistake
    game: Rounds


def analyse_results(
    path: StrPath,
    *,
    samples: int = DEFAULT_SAMPLES,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Analysis:
    """Adjust a result file's win rate for luck, and find the rounds in which its agent loses most.

    The luck of the dealt cards is subtracted from the results as a control variate, which narrows the
    confidence interval and adds no bias. `workers`, `ray` and `progress` are as in `evaluate_agent`. The
    results do not depend on them.

    Args:
        path: A result file, which must pass `check_results`.
        samples: The maximum number of alternative rows of cards to sample for each deal move. Fewer are
            sampled if the game is almost certainly won or lost.
    """
    samples = check_integer("samples", samples, 1, MAX_SAMPLES)
    evaluation = load_results(path)
    if fault := evaluation.fault:
        raise audit_error(path, fault)
    header, records = read_results(Path(path))
    deals = evaluation.deals
    max_candidates = min(max(ceil(deals / _GAMES_PER_CANDIDATE), _MIN_CANDIDATES), _MAX_CANDIDATES)
    candidates: list[_Candidate] = []
    luck: list[float] = []
    losses = []
    with open_pool(workers, ray) as pool, progress_bar(f"analysing {evaluation.name}", progress) as show:
        jobs = _in_lists(islice(records, deals), pool.job_size(deals, _GAMES_PER_JOB))
        for games, found in pool.map(partial(_measure, path, header, samples), jobs):
            for game, game_luck, loss in zip(games, found.luck.sum(axis=1), found.loss, strict=True):
                worst = int(loss[:-1].argmax())  # The report lists the endgames separately.
                if loss[worst] >= SMALLEST_MISTAKE:
                    mistake = Mistake(game_index=len(luck), round=worst + 1, loss=loss[worst])
                    candidates.append(_Candidate(mistake, game))
                luck.append(game_luck)
                losses.append(loss)
            candidates = heapq.nlargest(max_candidates, candidates, key=attrgetter("mistake.loss"))
            show(len(luck) / deals, f"{len(luck):,} games")
        if len(luck) < deals:
            raise InputError(f"{path} changed while it was being analysed")
        judged = pool.map(partial(_confirm, header.env.rules), candidates)
        confirmed = [mistake for mistake in judged if mistake is not None]
    mistakes = heapq.nlargest(_MISTAKES_LISTED, confirmed, key=attrgetter("loss"))
    return Analysis(evaluation, np.array(luck), np.array(losses, np.float32), mistakes, samples)


def _in_lists(records: Iterator[GameRecord], size: int) -> Iterator[list[GameRecord]]:
    while part := list(islice(records, size)):
        yield part


def _measure(
    path: StrPath, header: Header, samples: int, records: list[GameRecord]
) -> tuple[list[Rounds], Measurements]:
    """Audit and measure some games."""
    rules = header.env.rules
    replayer = Replayer(header.env)
    simulator = Simulator(rules)
    games = []
    for record in records:
        if fault := fault_in(header, replayer, record):
            raise audit_error(path, fault)
        games.append(split_into_rounds(simulator, new_game(rules, record.deal), record.moves, record.outcome))
    return games, measure_games(rules, games, samples)


def _confirm(rules: Rules, candidate: _Candidate) -> Mistake | None:
    """Measure a loss again on new samples, because the largest of many noisy estimates is biased upwards."""
    mistake, game = candidate
    verdict = Judge(rules).judge(game, mistake.round - 1)
    return mistake._replace(loss=verdict.loss) if verdict.is_mistake else None
