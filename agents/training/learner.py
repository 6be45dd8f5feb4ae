"""`Learner`: what the training loop needs of an algorithm."""

from abc import ABC, abstractmethod
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import torch

from solitaire_env import EnvOptions, Rules

from ..networks.blueprint import as_array, load_tensors, tensors_of
from ..players.agent import Agent
from ..storage.kinds import kind_of
from ..storage.weights import OPTIMISER, Weights
from .games import FinishedGame


class Iteration(NamedTuple):
    """What one iteration of playing and learning did."""

    steps: int
    metrics: dict[str, float]
    games: list[FinishedGame]


class Learner(ABC):
    """An algorithm with its network.

    Attributes:
        network: The name of the network, as `kind_of` takes it.
        options: The options of the env in which its weights are played.
    """

    def __init__(
        self,
        network: str,
        rules: Rules,
        options: EnvOptions,
        module: torch.nn.Module,
        optimisers: list[torch.optim.Optimizer],
    ) -> None:
        self.network = network
        self.rules = rules
        self.options = options
        self.module = module
        self.optimisers = optimisers

    @abstractmethod
    def learn(self, steps: int, progress: float) -> Iteration:
        """Play and learn for one iteration, after its own `steps` and a fraction `progress` of the run."""

    def agent(self) -> Agent:
        """An agent that plays with the present weights."""
        agent_class = kind_of(self.network).agent_class
        assert agent_class
        agent: Agent = resolve_name(agent_class)(self.rules, self.options, self.weights())
        return agent

    def warm_up(self) -> None:  # noqa: B027 (optional)
        """Do any slow preparation before the run's clock starts. It must not change what is learned."""

    def save_model(self, folder: Path, steps: int) -> None:  # noqa: B027 (optional)
        """Write SB3's zip, if this kind of network has one."""

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        tensors = tensors_of(self.module)
        if with_optimiser:
            for prefix, _, state in self._optimiser_states():
                tensors |= {prefix + name: as_array(tensor) for name, tensor in state.items()}
        return Weights(self.network, self.rules, self.options, tensors)

    def restore(self, weights: Weights) -> None:
        """Load `weights`, with the optimiser's state if they have it."""
        load_tensors(self.module, weights.without_optimiser().tensors)
        for prefix, parameter, state in self._optimiser_states():
            for name, array in weights.tensors.items():
                if name.startswith(prefix):
                    state[name.removeprefix(prefix)] = torch.tensor(array, device=parameter.device)

    @torch.no_grad()
    def is_finite(self) -> bool:
        return bool(torch.nn.utils.get_total_norm(self.module.parameters()).isfinite())

    def _optimiser_states(self) -> list[tuple[str, torch.Tensor, dict[str, torch.Tensor]]]:
        """For each trained parameter: the prefix of its stored state, the parameter, and that state.

        A state is empty before the optimiser's first step.
        """
        states = {
            parameter: optimiser.state[parameter]
            for optimiser in self.optimisers
            for group in optimiser.param_groups
            for parameter in group["params"]
        }
        return [
            (f"{OPTIMISER}{index}.", parameter, states[parameter])
            for index, parameter in enumerate(self.module.parameters())
            if parameter in states
        ]
