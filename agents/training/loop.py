"""The training loop: iterations of learning, with validation, checkpoints and logs between them."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from math import inf
from pathlib import Path

import numpy as np
import torch

from solitaire_env import VALIDATION_DEALS, Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS
from solitaire_env.engine.checks import InputError
from solitaire_env.envs.devices import check_device

from ..evaluation.games import play_games
from ..storage.config import Config
from ..storage.logs import Point, RunLog
from ..storage.results import EnvConfig
from ..storage.runs import START, Recipe, RunState
from ..storage.weights import BEST, LAST, load_weights
from ..terminal import progress_bar
from ..workers import Pool
from .learner import Iteration, Learner, RecentGames
from .ppo import PpoLearner
from .stock import MlpLearner
from .value import ValueLearner

_VALIDATION_BATCH = 1000


def build_learner(rules: Rules, config: Config, resumes: int = 0, pool: Pool | None = None) -> Learner:
    """A learner with new weights, whose self-play runs on `pool`. Raises if torch cannot use the device."""
    device = check_device(config.device)
    # Games are seeded seed + i, so neighbouring seeds are spread apart. A resumed run gets fresh deals.
    seed = int(np.random.SeedSequence([config.seed, resumes]).generate_state(1, np.uint64)[0]) // 2
    if config.value:
        return ValueLearner(rules, config.value, seed, config.device, pool or Pool())
    assert config.ppo
    if config.ppo.policy == "mlp":
        return MlpLearner(rules, config.ppo, seed, config.device)
    ppo = config.ppo.model_copy(update={"boost_steps": 0}) if config.start_from else config.ppo
    return PpoLearner(rules, ppo, seed, device, config.threads)


def dry_run(recipe: Recipe, *, train: bool) -> None:
    """Raise any error that would prevent a run from starting or, with `train`, from reaching a checkpoint."""
    with _torch_threads(recipe.config.threads):
        learner = build_learner(recipe.rules, recipe.config)
        if recipe.start:
            learner.restore(recipe.start)
        if train:
            if not _learn(learner, recipe.config, RunState()).metrics:  # A new value only plays at first.
                _learn(learner, recipe.config, RunState())
            _compile_kernels(learner)


def run_training(
    run: tuple[Path, Recipe],
    stop: Path,
    show_progress: bool,
    callback: Callable[[int, Point], object],
    pool: Pool | None = None,
) -> None:
    """Train a run from its last checkpoint, if it has one, until it ends or is told to stop.

    It stops when the file `stop` appears, or `callback`, given the seed and a point, returns False or raises.
    A value's self-play runs on `pool`, if one is given.
    """
    folder, (rules, config, start) = run
    last = load_weights(folder / LAST) if (folder / LAST).is_file() else None
    state = RunState(**last.notes) if last else RunState()
    if state.progress(config) == 1 or stop.exists():
        return
    recent = RecentGames(config.ppo.games if config.ppo else 1)
    if last:
        state.resumes += 1
        time.sleep(1)  # TensorBoard orders logs by the second in which they began, so this needs a later one.

    with (
        _torch_threads(config.threads),
        closing(RunLog(folder, state.steps)) as log,
        progress_bar(folder.name, show_progress) as show,
    ):
        learner = build_learner(rules, config, state.resumes, pool)
        if weights := last or start:
            learner.restore(weights)
        _compile_kernels(learner)
        learner.warm_up()
        started = time.monotonic() - state.seconds
        saved = -inf  # The first iteration is saved at once, since the run may have replaced another.
        stopping = False
        while not stopping:
            progress = state.progress(config)
            result = _learn(learner, config, state)
            recent.add(result.episodes, state.steps)
            state.steps += result.steps
            state.seconds = time.monotonic() - started
            point: Point = {"steps": state.steps, "seconds": round(state.seconds, 2)}
            if (win_rate := recent.win_rate(state.steps)) is not None:
                point["win_rate"] = win_rate
            stages = config.validation.times
            validated = int(state.progress(config) * stages) > int(progress * stages)
            if validated:
                point["validation_win_rate"] = _validate(learner, config, state, folder)

            speed = state.steps / state.seconds
            log.add(point, result.metrics | recent.metrics() | {"steps_per_second": speed})
            won = "" if win_rate is None else f", won {win_rate:.1%} of the last {len(recent):,}"
            show(state.progress(config), f"{state.steps:,} steps, {speed:,.0f} steps/s{won}")

            stopping = True  # It stays True if the callback raises.
            try:
                answer = callback(config.seed, dict(point))
                stopping = (
                    answer is False or answer is np.False_ or stop.exists() or state.progress(config) == 1
                )
            finally:
                if stopping:
                    learner.finish(folder)
                if stopping or validated or time.monotonic() - saved >= config.checkpoint_seconds:
                    _save_checkpoint(learner, log, state, folder)
                    saved = time.monotonic()


def _save_checkpoint(learner: Learner, log: RunLog, state: RunState, folder: Path) -> None:
    log.save()
    weights = learner.weights(with_optimiser=True)
    dataclasses.replace(weights, notes=dataclasses.asdict(state)).save(folder / LAST)
    (folder / START).unlink(missing_ok=True)


def _compile_kernels(learner: Learner) -> None:
    """Play one move before the clock starts, so that compiling does not count towards a timed run."""
    play_games(EnvConfig(learner.rules, learner.options, 1), learner.agent(), VALIDATION_DEALS[:1])


def _validate(learner: Learner, config: Config, state: RunState, folder: Path) -> float:
    """Play the validation deals, keep the weights if they are the best yet, and return the win rate."""
    env = EnvConfig(learner.rules, learner.options, MAX_EPISODE_STEPS)
    deals = VALIDATION_DEALS[: config.validation.deals]
    wins = 0
    for start in range(0, len(deals), _VALIDATION_BATCH):
        records = play_games(env, learner.agent(), deals[start : start + _VALIDATION_BATCH])
        wins += sum(record.outcome == "won" for record in records)
    if not (folder / BEST).is_file() or wins >= load_weights(folder / BEST).notes["validation_wins"]:
        notes = {"steps": state.steps, "validation_deals": len(deals), "validation_wins": wins}
        dataclasses.replace(learner.weights(), notes=notes).save(folder / BEST)
    return wins / len(deals)


def _learn(learner: Learner, config: Config, state: RunState) -> Iteration:
    """Run one iteration, and raise if it fails. The last checkpoint then stays as it is."""
    try:
        result = learner.learn(state.steps, state.progress(config))
    except torch.OutOfMemoryError:
        settings = f"{config.algorithm}.batch_size or {config.algorithm}.games"
        raise InputError(f"{config.device} ran out of memory; lower {settings}") from None
    if not learner.is_finite():
        raise InputError(
            f"the weights stopped being finite after {state.steps:,} steps, and were not saved; "
            f"lower {config.algorithm}.learning_rate"
        )
    return result


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
