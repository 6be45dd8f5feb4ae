"""The table of what each kind of network needs to be trained, stored and played.

It gives classes by their `module:name`, so that only the networks that need torch import it.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, unknown

from . import layers


class NetworkKind(NamedTuple):
    """The defaults describe a `PolicyNetwork` that is played by its own `forward`."""

    learner: Literal["ppo", "sb3", "value"] = "ppo"
    """What trains it: this package's PPO, sb3-contrib's MaskablePPO, or the search's self-play."""
    network_class: str | None = None
    """Its `PolicyNetwork`, if it has one that is built in."""
    size_settings: tuple[str, ...] = ()
    """The settings in `[ppo]` that give its size, in place of `policy_options`."""
    read_sizes: Callable[[Mapping[str, Any]], layers.Architecture] | None = None
    """Reads those settings from its tensors."""
    saves_model: bool = False
    """Whether its runs have a `model.zip`."""
    agent_class: str | None = None
    """The agent that plays its policy without torch."""
    plays_on: str | None = None
    """The observation on which it is played, if that is not simply the one of its training."""
    read_layers: Callable[[Mapping[str, Any]], tuple[layers.Layers, layers.Layers]] | None = None
    """Reads the layers of that agent's policy and critic."""
    check_tensors: Callable[[layers.Tensors, Rules, EnvOptions], None] | None = None
    """Raises unless the tensors have the right shapes, which the kernels that play it do not check."""


KINDS = {
    "move-scoring": NetworkKind(
        network_class="solitaire_agents.networks.move_scoring:MoveScoringNetwork",
        size_settings=layers.Architecture._fields,
        read_sizes=layers.architecture_of,
        saves_model=True,
        agent_class="solitaire_agents.players.move_scoring:MoveScoringAgent",
        plays_on="board",
        read_layers=layers.move_scoring_layers,
        check_tensors=layers.check_move_scoring,
    ),
    "cards": NetworkKind(network_class="solitaire_agents.networks.cards:CardNetwork"),
    "mlp": NetworkKind(
        learner="sb3",
        size_settings=("policy_layers", "value_layers"),
        saves_model=True,
        agent_class="solitaire_agents.players.mlp:MlpAgent",
        plays_on="onehot",
        read_layers=layers.mlp_layers,
        check_tensors=layers.check_mlp,
    ),
    "value": NetworkKind(learner="value", plays_on="board", check_tensors=layers.check_value),
}
USER_CLASS = NetworkKind()
"""The kind of every network that is named as `module:name`."""


def kind_of(network: str) -> NetworkKind:
    if ":" in network:
        return USER_CLASS
    if network not in KINDS:
        raise InputError(f"{unknown('network', network, KINDS)}, or give a class as module:name")
    return KINDS[network]
