"""The training loop of rank 0: iterations of learning, with validation, checkpoints and logs between them."""

import dataclasses
import signal
import time
from contextlib import closing
from math import inf

from ..storage.kinds import kind_of
from ..storage.logs import Point, RunLog
from ..storage.runs import START, RunState, last_checkpoint
from ..storage.weights import LAST
from ..terminal import progress_bar
from ..workers import Pool
from .games import RecentGames
from .ranks import Ranks
from .recipe import Recipe
from .run import Callback, Run, is_false
from .session import Session, lead
from .validation import compile_kernels, count_wins, validate

# Early in a run, its own games give no win rate. It is then estimated on a few validation deals.
_ESTIMATES = 4
_ESTIMATE_DEALS = 100
_MIN_STEPS_FOR_ESTIMATES = 80_000


def try_out(recipe: Recipe, replaces_a_run: bool, ranks: Ranks) -> None:
    """Build the learner. If it replaces a run or has a user's code, take a gradient step with it too."""
    with lead(recipe, recipe.start, 0, ranks, Pool()) as session:
        if replaces_a_run or any(code is not None for code in recipe.code):
            if not session.learn(0, 0).metrics:  # A new value only plays in its first iteration.
                session.learn(0, 0)
            with session.isolated():
                compile_kernels(session.learner)


def train_run(run: Run, callback: Callback | None, ranks: Ranks, pool: Pool, show_progress: bool) -> None:
    """Train a run from its last checkpoint, if it has one, until it ends or is told to stop."""
    last = last_checkpoint(run.folder)
    state = RunState(**last.notes) if last else RunState()
    if state.progress(run.recipe.config) == 1 or run.stop.exists():
        return
    if last:
        state.resumes += 1
        time.sleep(1)  # TensorBoard orders logs by the second in which they began, so this needs a later one.
    with (
        closing(RunLog(run.folder, state.steps)) as log,
        progress_bar(run.folder.name, show_progress) as show,
        lead(run.recipe, last or run.recipe.start, state.resumes, ranks, pool) as session,
    ):
        loop = _Loop(run, session, state, log, ranks.size)
        while not loop.is_stopping:
            loop.iterate(callback)
            show(state.progress(run.recipe.config), loop.status())


class _Loop:
    def __init__(self, run: Run, session: Session, state: RunState, log: RunLog, rank_count: int) -> None:
        self.is_stopping = False
        self._run = run
        self._config = config = run.recipe.config
        self._session = session
        self._state = state
        self._log = log
        self._recent = RecentGames(config.ppo.games if config.ppo else 1, rank_count)
        with session.isolated():
            compile_kernels(session.learner)
            session.learner.warm_up()
        self._started = time.monotonic() - state.seconds
        self._saved = -inf  # The first iteration is saved at once, since the run may have replaced another.

    def iterate(self, callback: Callback | None) -> None:
        """Learn, report and save. If the learning itself fails, the last checkpoint stays as it is."""
        state, config = self._state, self._config
        progress_before = state.progress(config)
        iteration = self._session.learn(state.steps, progress_before)
        self._recent.add(iteration.games, state.steps)
        state.steps += iteration.steps
        state.seconds = time.monotonic() - self._started

        self.is_stopping = True  # It stays True if the validation or the callback raises.
        point: Point = {"steps": state.steps, "seconds": round(state.seconds, 2)}
        try:
            point |= self._win_rates(progress_before)
            metrics = iteration.metrics | self._recent.metrics()
            metrics["steps_per_second"] = state.steps / state.seconds
            self._log.add(point, metrics)
            seed = {"seed": config.seed} if self._run.is_one_of_seeds else {}
            answer = callback(metrics | point | seed) if callback else None
            if self._session.is_asked_to_stop:
                signal.raise_signal(signal.SIGTERM)  # This process then stops as the other one was told to.
            self.is_stopping = is_false(answer) or self._run.stop.exists() or state.progress(config) == 1
        finally:
            is_due = time.monotonic() - self._saved >= config.checkpoint_seconds
            if self.is_stopping or is_due or "validation_win_rate" in point:
                self._save()

    def status(self) -> str:
        steps = self._state.steps
        text = f"{steps:,} steps, {steps / self._state.seconds:,.0f} steps/s"
        win_rate = self._recent.win_rate(steps)
        return text if win_rate is None else f"{text}, won {win_rate:.1%} of the last {len(self._recent):,}"

    def _win_rates(self, progress_before: float) -> Point:
        state, config, learner = self._state, self._config, self._session.learner

        def has_ended_one_of(parts: int) -> bool:
            return int(state.progress(config) * parts) > int(progress_before * parts)

        rates = {}
        if (recent := self._recent.win_rate(state.steps)) is not None:
            rates["win_rate"] = recent
        if has_ended_one_of(config.validation.times):
            with self._session.isolated():
                rate = validate(learner, config.validation.deals, state.steps, self._run.folder)
            rates["validation_win_rate"] = rate
        needs_estimates = config.ppo and (config.steps or 0) >= _MIN_STEPS_FOR_ESTIMATES
        if needs_estimates and recent is None and has_ended_one_of(_ESTIMATES):
            validated = rates.get("validation_win_rate")
            rates["win_rate"] = self._estimate_win_rate() if validated is None else validated
        return rates

    def _estimate_win_rate(self) -> float:
        """This does not count towards the run's seconds."""
        began = time.monotonic()
        deals = min(self._config.validation.deals, _ESTIMATE_DEALS)
        with self._session.isolated():
            wins = count_wins(self._session.learner, deals)
        self._started += time.monotonic() - began
        return wins / deals

    def _save(self) -> None:
        """Write the checkpoint even if a log cannot be written, and before any optional file."""
        folder, learner = self._run.folder, self._session.learner
        with self._session.isolated():
            try:
                self._log.save()  # Resuming drops the later points of a log, but cannot add missing ones.
            finally:
                weights = learner.weights(with_optimiser=True)
                dataclasses.replace(weights, notes=dataclasses.asdict(self._state)).save(folder / LAST)
            (folder / START).unlink(missing_ok=True)
            if self.is_stopping and kind_of(learner.network).saves_model:
                learner.save_model(folder, self._state.steps)
        self._saved = time.monotonic()
