"""`BatchOwner`: the base class of the single env, the vector env and the SB3 env."""

from typing import Any

import numpy as np
import psutil
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from ..core.batch import Batch
from ..core.episode import EPISODE
from ..core.step import Flags
from ..engine.checks import InputError, check_integer
from ..engine.rules import Rules
from ..planning.states import States, save_states
from ..render.screen import Frame, Screen
from ..unpickling import Restorable
from .spec import SerialisableSpec


class BatchOwner(Restorable):
    """An env that owns a `Batch`. Assigning to one of these attributes either takes effect or raises."""

    _batch: Batch
    _screen = Screen()  # An env that can draw in a notebook has its own.
    render_mode: str | None
    _started = False  # whether the env has been reset
    _spec: EnvSpec | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def rules(self) -> Rules:
        """The rules of the env's games."""
        return self._batch.rules

    @property
    def moves(self) -> tuple[Any, ...]:
        """The `Move` of each action.

        With the full action table, this is one constant tuple for all games. With the menu observation, there
        is one tuple for each game, and it changes with every step.
        """
        if not self._batch.options.menu_size:
            return self._batch.moves
        self._require_reset()
        return self._batch.menus()

    @property
    def states(self) -> States:
        """Copies of the games with their histories, for a `Simulator` or a later reset."""
        self._require_reset()
        return save_states(self._batch)

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that `gym.make` or `gym.make_vec` assigned, or None."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Storing it in `vars(self)` would make every attribute access of this env slower, in CPython 3.11.
        self._spec = SerialisableSpec.of(spec) if type(spec) is EnvSpec else spec

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's random generator. Assigning a generator also seeds the sequence of deal numbers."""
        return super().np_random  # type: ignore[misc, no-any-return]

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        seeds = generator.integers(2**63, size=len(self._batch)).tolist()
        self._batch.seed(dict(enumerate(seeds)))
        self._np_random = generator
        self._np_random_seed = -1

    def action_masks(self) -> Flags:
        """Return the current action masks, as a bool array of shape (num_envs, number of actions)."""
        self._require_reset()
        return self._batch.masks()

    def _render_game(self, slot: int, mode: str | None) -> Frame | None:
        self._require_reset()
        return self._screen.render(mode, self._batch.game(slot), self._batch.last_move(slot))

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no game yet; call reset() first")


def check_batch_size(num_envs: Any) -> int:
    """Return `num_envs`. Raise unless that many games fit in this machine's memory."""
    size = check_integer("num_envs", num_envs, 1)
    needed = size * EPISODE.itemsize
    installed = psutil.virtual_memory().total
    if needed > installed:
        raise InputError(
            f"{size:,} games need at least {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{installed / 1e9:,.0f} GB; lower num_envs"
        )
    return size
