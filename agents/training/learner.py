"""What the training loop needs of an algorithm: its finished games, its weights and its checkpoints."""

from abc import ABC, abstractmethod
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

from ..players.agent import Agent
from ..players.networks import policy_agent
from ..storage.weights import OPTIMISER, Network, Tensors, Weights

_RECENT_GAMES = 500
_MAX_AGE = 0.25
"""A win rate is reported only if its games were, on average, played in this last part of the run so far."""
_GAME = np.dtype([("won", float), ("total_reward", float), ("length", float), ("played_at", float)])


class Episode(NamedTuple):
    """A finished training game. A slot is an index in the batch, where games follow each other."""

    won: bool
    slot: int = 0
    total_reward: float = 0.0
    length: int = 0


class EpisodeCounter:
    """Counts the total reward and the length of the game in each slot of a batch."""

    def __init__(self, slots: int) -> None:
        self._rewards = np.zeros(slots)
        self._lengths = np.zeros(slots, np.int64)

    def add(
        self, played: NDArray[Any], rewards: NDArray[Any], ended: NDArray[Any], won: NDArray[Any]
    ) -> list[Episode]:
        """Count a rollout, and return the games that ended in it. Each array has shape (steps, slots)."""
        episodes: list[Episode] = []
        for step in range(len(rewards)):
            self._rewards += rewards[step]
            self._lengths += played[step]
            slots = np.flatnonzero(ended[step])
            columns = (won[step, slots], slots, self._rewards[slots], self._lengths[slots])
            episodes += map(Episode, *(column.tolist() for column in columns))
            self._rewards[slots] = self._lengths[slots] = 0
        return episodes


class RecentGames:
    """The latest games of each slot.

    Short games end first, so a plain mean of the games that have ended favours them early in a run. The mean
    of each slot's own mean has no such bias, once every slot has finished a game.
    """

    def __init__(self, slots: int) -> None:
        self._games = np.zeros((slots, ceil(_RECENT_GAMES / slots)), _GAME)
        self._counts = np.zeros(slots, np.int64)

    def __len__(self) -> int:
        return int(self._kept().sum())

    def add(self, episodes: list[Episode], steps: int) -> None:
        """Record the games that ended in the iteration that began after `steps` steps of the run."""
        slots, depth = self._games.shape
        for won, slot, total_reward, length in episodes:
            middle = max(steps - length * slots / 2, 0)
            self._games[slot, self._counts[slot] % depth] = (won, total_reward, length, middle)
            self._counts[slot] += 1

    def win_rate(self, steps: int) -> float | None:
        """An estimate for the policy after `steps` steps, or None if the games are too old to give one.

        A game lasts for many updates, so early in a run it shows a much weaker policy than the current one.
        """
        is_current = self._counts.all() and self._mean("played_at") >= (1 - _MAX_AGE) * steps
        return self._mean("won") if is_current else None

    def metrics(self) -> dict[str, float]:
        """The mean total reward and the mean length under SB3's names, if the learner reports them."""
        if not (self._counts.all() and self._mean("length")):
            return {}
        return {
            "rollout/ep_rew_mean": self._mean("total_reward"),
            "rollout/ep_len_mean": self._mean("length"),
        }

    def _kept(self) -> NDArray[np.int64]:
        return np.minimum(self._counts, self._games.shape[1])

    def _mean(self, name: str) -> float:
        return float(np.mean(self._games[name].sum(axis=1) / self._kept()))


class Iteration(NamedTuple):
    """What one iteration of playing and learning did."""

    steps: int
    metrics: dict[str, float]
    episodes: list[Episode]
    """The games that ended."""


class Learner(ABC):
    network: Network
    rules: Rules
    options: EnvOptions
    module: torch.nn.Module
    optimisers: list[torch.optim.Optimizer]
    """Each parameter of `module` belongs to one of them."""

    @abstractmethod
    def learn(self, steps: int, progress: float) -> Iteration:
        """Play and learn for one iteration, after `steps` steps and a fraction `progress` of the run."""

    def agent(self) -> Agent:
        """An agent that plays with the present weights."""
        return policy_agent(self.rules, self.options, self.weights())

    def warm_up(self) -> None:  # noqa: B027 (optional)
        """Do any slow preparation before the run's clock starts. It must not change what is learned."""

    def finish(self, folder: Path) -> None:  # noqa: B027 (optional)
        """Write any further files into the folder of a run that has ended or stopped."""

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        tensors = dict(self.module.state_dict())
        if with_optimiser:
            for index, (_, state) in enumerate(self._optimiser_states()):
                tensors |= {f"{OPTIMISER}{index}.{name}": value for name, value in state.items()}
        arrays: Tensors = {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
        return Weights(self.network, self.rules, self.options, arrays)

    def restore(self, weights: Weights) -> None:
        """Load `weights`, with the optimiser's state if they have it."""
        tensors = {name: torch.tensor(array) for name, array in weights.tensors.items()}
        own = {name: tensor for name, tensor in tensors.items() if not name.startswith(OPTIMISER)}
        if _shapes(own) != _shapes(self.module.state_dict()):
            raise InputError("the weights to start from are for another network, or other layer sizes")
        self.module.load_state_dict(own)
        for index, (parameter, state) in enumerate(self._optimiser_states()):
            prefix = f"{OPTIMISER}{index}."
            for name in tensors:
                if name.startswith(prefix):
                    state[name.removeprefix(prefix)] = tensors[name].to(parameter.device)

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.isfinite().all() for tensor in self.module.parameters()]).all())

    def _optimiser_states(self) -> list[tuple[torch.Tensor, dict[str, torch.Tensor]]]:
        """Each parameter with its optimiser's state for it, which is empty before the first step."""
        states = {
            parameter: optimiser.state[parameter]
            for optimiser in self.optimisers
            for group in optimiser.param_groups
            for parameter in group["params"]
        }
        return [(parameter, states[parameter]) for parameter in self.module.parameters()]


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
