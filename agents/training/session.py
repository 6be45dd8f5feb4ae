"""One run's learner on one rank. After each iteration, the ranks average the changes to their weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import sqrt
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from solitaire_env.engine.checks import InputError
from solitaire_env.envs.devices import check_device

from ..storage.weights import Weights
from ..workers import Pool
from .build import build_learner
from .devices import is_out_of_memory
from .isolation import Isolation
from .learner import Iteration
from .ranks import Ranks
from .recipe import Recipe


class _Order(NamedTuple):
    """What the ranks agree on before each iteration. Each field is the sum of what they propose."""

    go_on: float = 0
    steps: float = 0
    progress: float = 0
    stop_requests: float = 0


class Session:
    """Rank 0 gets one from `lead`, and calls `learn` for each iteration. The other ranks are in `follow`."""

    def __init__(self, recipe: Recipe, resumes: int, ranks: Ranks, pool: Pool) -> None:
        config = recipe.config
        self._config = config
        self._ranks = ranks
        self.is_asked_to_stop = False
        """Whether another rank has had a signal."""
        device = check_device(ranks.device(config.device))
        # Games are seeded seed + i, so neighbouring seeds are spread apart. A resumed run gets fresh deals.
        entropy = np.random.SeedSequence([config.seed, resumes, ranks.rank])
        seed = int(entropy.generate_state(1, np.uint64)[0]) // 2
        self._isolation = Isolation(seed, device, config.threads)
        with self.isolated():
            self.learner = build_learner(recipe, seed, device, pool)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """The context for any use of the learner."""
        try:
            with self._isolation.entered():
                yield
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            section = self._config.algorithm
            raise InputError(
                f"{self._config.device} ran out of memory; lower {section}.games or {section}.batch_size"
            ) from None

    def learn(self, steps: int, progress: float) -> Iteration:
        """Run one iteration on all ranks. Its games and losses are those of rank 0."""
        order = _Order(*self._ranks.sum(_Order(True, steps, progress)))
        self.is_asked_to_stop = order.stop_requests > 0
        iteration = self._iterate(steps, progress)
        if not self.learner.is_finite():
            raise InputError(
                f"the weights stopped being finite after {steps:,} steps, and were not saved; "
                f"lower {self._config.algorithm}.learning_rate"
            )
        return iteration._replace(steps=iteration.steps * self._ranks.size)

    def learn_as_ordered(self, wants_to_stop: Event) -> None:
        """On a rank other than 0: take the weights of rank 0, and run each iteration that it runs."""
        with self.isolated():
            self.learner.restore(self._ranks.broadcast())
        self._ranks.wait_for_all()
        while True:
            order = _Order(*self._ranks.sum(_Order(stop_requests=wants_to_stop.is_set())))
            if not order.go_on:
                return
            self._iterate(int(order.steps), order.progress)

    def _iterate(self, steps: int, progress: float) -> Iteration:
        with self.isolated():
            if self._ranks.size == 1:
                return self.learner.learn(steps, progress)
            parameters = [one for one in self.learner.module.parameters() if one.requires_grad]
            before = _flatten(parameters)
            iteration = self.learner.learn(steps // self._ranks.size, progress)
            change = self._ranks.mean(_flatten(parameters) - before)
            _assign(parameters, before + _step_scale(self._ranks.size) * change)
            return iteration


def _step_scale(size: int) -> float:
    """The factor on the mean of the ranks' changes. Their noise partly cancels, so the mean can be longer.

    Above 2, a change on which all ranks agree would overshoot by more than it corrects.
    """
    return min(sqrt(size), 2)


@contextmanager
def lead(
    recipe: Recipe, weights: Weights | None, resumes: int, ranks: Ranks, pool: Pool
) -> Iterator[Session]:
    """Start a session on every rank, all with `weights` or else with the initial weights of rank 0."""
    ranks.broadcast((recipe._replace(start=None), resumes))
    session = Session(recipe, resumes, ranks, pool)
    with session.isolated():
        if weights:
            session.learner.restore(weights)
        if ranks.size > 1:
            ranks.broadcast(session.learner.weights(with_optimiser=True))
    ranks.wait_for_all()  # The clock starts only when all ranks are ready.
    yield session
    ranks.sum(_Order(go_on=False))


def follow(ranks: Ranks, wants_to_stop: Event) -> Path:
    """Take part in each session that rank 0 leads, until it sends the folder of its runs."""
    while not isinstance(message := ranks.broadcast(), Path):
        recipe, resumes = message
        Session(recipe, resumes, ranks, Pool()).learn_as_ordered(wants_to_stop)
    return message


@torch.no_grad()
def _flatten(parameters: list[torch.nn.Parameter]) -> Tensor:
    return torch.cat([parameter.flatten().float() for parameter in parameters])


@torch.no_grad()
def _assign(parameters: list[torch.nn.Parameter], flat: Tensor) -> None:
    """Copy in place, because CUDA graphs hold the addresses of the parameters."""
    for parameter, part in zip(parameters, flat.split([one.numel() for one in parameters]), strict=True):
        parameter.copy_(part.view_as(parameter))
