"""What the training loop needs of an algorithm, and the checkpoints that all of them share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

import torch

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

from ..players.agent import Agent
from ..storage.weights import OPTIMISER, Network, Tensors, Weights
from .episodes import Episode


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
