"""The training loop: rounds of learning, with validation, checkpoints and logs between them."""

import dataclasses
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf
from pathlib import Path

import numpy as np
import torch

from solitaire_env import VALIDATION_DEALS, Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS
from solitaire_env.engine.checks import InputError

from ..evaluation.games import play_games
from ..storage.config import Config
from ..storage.results import EnvConfig
from ..storage.runs import START, Job, RunState
from ..storage.weights import BEST, LAST, load_weights
from ..terminal import progress_bar
from ..workers import Pool
from .learner import Learner
from .log import Point, RunLog
from .ppo import PpoLearner, uses_own_threads
from .value import ValueLearner
from .win_rate import RecentWins

_VALIDATION_BATCH = 1000


def build_learner(rules: Rules, config: Config, resumes: int = 0, pool: Pool | None = None) -> Learner:
    """A learner with new weights, whose self-play runs on `pool`. Raises if torch cannot use the device."""
    try:
        torch.zeros(1, device=config.device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"torch cannot use the device {config.device!r}: {str(error).splitlines()[0]}"
        ) from None
    # Games are seeded seed + i, so neighbouring seeds are spread apart. A resumed run gets fresh deals.
    seed = int(np.random.SeedSequence([config.seed, resumes]).generate_state(1, np.uint64)[0]) // 2
    if config.ppo:
        # Weights to start from have a trained critic, which needs no warm-up.
        ppo = config.ppo.model_copy(update={"gae_warmup_steps": 0}) if config.start_from else config.ppo
        learner: Learner = PpoLearner(rules, ppo, seed, config.device, config.threads)
    else:
        assert config.value
        learner = ValueLearner(rules, config.value, seed, config.device, pool or Pool())
    return learner


def dry_run(job: Job, *, train: bool) -> None:
    """Raise any error that would prevent a run from starting or, with `train`, from reaching a checkpoint."""
    with _torch_settings(job.config):
        learner = build_learner(job.rules, job.config)
        if job.start:
            learner.restore(job.start)
        if train:
            learner.learn(0, 0.0)
            if not learner.optimiser.state:  # A new value takes its first gradient step in its second round.
                learner.learn(0, 0.0)
            _compile_kernels(learner)


def run_training(
    run: tuple[Path, Job],
    stop: Path,
    show_progress: bool,
    callback: Callable[[int, Point], object] | None,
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
    recent = RecentWins(config.ppo.games if config.ppo else 1)
    if last:
        state.resumes += 1
        time.sleep(1)  # TensorBoard orders logs by the second in which they began, so this needs a later one.

    with (
        _torch_settings(config),
        closing(RunLog(folder, state.steps)) as log,
        progress_bar(folder.name, show_progress) as show,
    ):
        learner = build_learner(rules, config, state.resumes, pool)
        if weights := last or start:
            learner.restore(weights)
        _compile_kernels(learner)
        learner.warm_up()
        started = time.monotonic() - state.seconds
        saved = -inf  # The first round is saved at once, since the run may have replaced another.
        stopping = False
        while not stopping:
            progress = state.progress(config)
            result = learner.learn(state.steps, progress)
            state.steps += result.steps
            state.seconds = time.monotonic() - started
            recent.add(result.wins, result.slots)
            point: Point = {"steps": state.steps, "seconds": round(state.seconds, 2)}
            if (win_rate := recent.rate()) is not None:
                point["win_rate"] = win_rate
            stages = config.validation.times
            validated = int(state.progress(config) * stages) > int(progress * stages)
            if validated:
                point["validation_win_rate"] = _validate(learner, config, state, folder)

            speed = state.steps / state.seconds
            log.add(point, result.metrics | {"steps_per_second": speed})
            won = "" if win_rate is None else f", won {win_rate:.1%} of the last {len(recent):,}"
            show(state.progress(config), f"{state.steps:,} steps, {speed:,.0f} steps/s{won}")

            stopping = True  # It stays True if the callback raises.
            try:
                answer = callback(config.seed, dict(point)) if callback else None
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


@contextmanager
def _torch_settings(config: Config) -> Iterator[None]:
    """Set torch's thread count, and on CUDA ask for deterministic kernels. Both are restored afterwards."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        # Torch's idle threads spin, so they would take the cores from a trainer that has its own threads.
        torch.set_num_threads(1 if config.ppo and uses_own_threads(config.ppo) else config.threads)
        if config.device.startswith("cuda") and not torch.are_deterministic_algorithms_enabled():
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS needs this to repeat.
            stack.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=True)
        yield
