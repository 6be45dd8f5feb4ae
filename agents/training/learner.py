"""What the training loop needs of an algorithm, and the checkpoints that all of them share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

import torch

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

from ..players.agent import Agent
from ..storage.weights import OPTIMISER, Network, Tensors, Weights


class Round(NamedTuple):
    """What one round of playing and learning did."""

    steps: int
    wins: list[bool]
    """For each game that ended, whether it was won."""
    metrics: dict[str, float]
    slots: list[int] | None = None
    """Each of those games' place in the batch, if other games are still in play when the round ends."""


class Learner(ABC):
    network: Network
    rules: Rules
    options: EnvOptions
    module: torch.nn.Module
    optimiser: torch.optim.Optimizer

    @abstractmethod
    def learn(self, steps: int, progress: float) -> Round:
        """Play and learn for one round, after `steps` steps and a fraction `progress` of the run."""

    @abstractmethod
    def agent(self) -> Agent:
        """An agent that plays with the present weights."""

    def warm_up(self) -> None:  # noqa: B027 (optional)
        """Do any slow preparation before the run's clock starts. It must not change what is learned."""

    def finish(self, folder: Path) -> None:  # noqa: B027 (optional)
        """Write any further files into the folder of a run that has ended or stopped."""

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        tensors = dict(self.module.state_dict())
        if with_optimiser:
            for index, state in self.optimiser.state_dict()["state"].items():
                tensors |= {f"{OPTIMISER}{index}.{name}": value for name, value in state.items()}
        arrays: Tensors = {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
        return Weights(self.network, self.rules, self.options, arrays)

    def restore(self, weights: Weights) -> None:
        """Load `weights`, with the optimiser's state if they have it."""
        own = {}
        state = self.optimiser.state_dict()
        for name, array in weights.tensors.items():
            if name.startswith(OPTIMISER):
                index, key = name.removeprefix(OPTIMISER).split(".")
                state["state"].setdefault(int(index), {})[key] = torch.tensor(array)
            else:
                own[name] = torch.tensor(array)
        if _shapes(own) != _shapes(self.module.state_dict()):
            raise InputError("the weights to start from are for another network, or other layer sizes")
        self.module.load_state_dict(own)
        self.optimiser.load_state_dict(state)


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
