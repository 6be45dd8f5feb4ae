"""`Isolation`: a run has global generators and torch settings of its own, and its caller keeps theirs."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from ..networks.defaults import torch_defaults

_LOCK = threading.RLock()  # The state belongs to the process, so runs in several threads take turns.


class _State(NamedTuple):
    python: Any
    numpy: Any
    cpu: torch.Tensor
    accelerator: torch.Tensor | None
    threads: int


class Isolation:
    """Dropout, SB3 and users' code draw from the global generators, so those are seeded for the run."""

    def __init__(self, seed: int, device: torch.device, threads: int) -> None:
        self._device = device
        accelerator = None if device.type == "cpu" else torch.Generator(device).manual_seed(seed).get_state()
        self._state = _State(
            random.Random(seed).getstate(),
            np.random.RandomState(seed % 2**32).get_state(),
            torch.Generator("cpu").manual_seed(seed).get_state(),
            accelerator,
            threads,
        )

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Continue with the run's state, and restore the caller's afterwards."""
        with _LOCK, torch_defaults():
            callers = self._swap(self._state)
            try:
                yield
            finally:
                self._state = self._swap(callers)

    def _swap(self, new: _State) -> _State:
        backend = torch.get_device_module(self._device)
        accelerator = None if new.accelerator is None else backend.get_rng_state(self._device)
        old = _State(
            random.getstate(),
            np.random.get_state(),
            torch.get_rng_state(),
            accelerator,
            torch.get_num_threads(),
        )
        random.setstate(new.python)
        np.random.set_state(new.numpy)
        torch.set_rng_state(new.cpu)
        if new.accelerator is not None:
            backend.set_rng_state(new.accelerator, self._device)
        if new.threads != old.threads:
            torch.set_num_threads(new.threads)
        return old
