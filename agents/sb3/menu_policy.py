"""`MenuPolicy`, which connects the menu's network to SB3."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from solitaire_env.engine.checks import InputError

from ..networks.menu import CONTEXT_WIDTH, ROW_WIDTH, MenuNetwork
from .net_arch import hidden_widths

MUON_SETTINGS = {"adjust_lr_fn": "match_rms_adamw", "weight_decay": 0.0}


class MenuPolicy(MaskableActorCriticPolicy):
    """A policy for PPO, A2C and MaskablePPO that scores every row of the menu with the same network.

    It needs the `"menu"` observation, with any `menu_size` and any rules: `PPO(MenuPolicy, env)`. The
    algorithm passes the first three arguments and `use_sde`. You can set the others in `policy_kwargs`.

    A row that equals an earlier row gets no probability. No weight depends on the number of rows, so
    `load_state_dict` can copy the weights to a policy for another `menu_size`.

    Args:
        net_arch: The widths of the hidden layers, as `{"pi": [...], "vf": [...]}` or as one list for both.
            The default is `{"pi": [64, 32], "vf": [128, 64]}`. `"pi"` needs at least one layer.
        activation_fn: The activation after each hidden layer.
        use_sde: Must be False, because state-dependent exploration is for continuous actions.
        **kwargs: SB3's `ortho_init`, `optimizer_class` and `optimizer_kwargs`, but no features extractor.
            The default optimiser is `torch.optim.Muon`, scaled so that it takes the learning rates of Adam.
            It learns in fewer steps than `torch.optim.Adam`, but its updates take longer, so use large
            minibatches. `A2C` chooses RMSprop unless you pass an `optimizer_class`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        use_sde: bool = False,
        **kwargs: Any,
    ) -> None:
        if not _is_menu(observation_space, action_space):
            raise InputError(
                f"MenuPolicy needs the 'menu' observation, and this env has observations of shape "
                f"{observation_space.shape} and the actions {action_space}. Pass observation='menu' or use "
                "an id such as solitaire/TitanMenu-v0, and use no wrapper that changes the spaces"
            )
        if use_sde or kwargs.get("features_extractor_class", FlattenExtractor) is not FlattenExtractor:
            raise InputError("MenuPolicy supports neither use_sde nor a features extractor")
        self._layers = hidden_widths(net_arch)
        if not self._layers["pi"]:
            raise InputError("MenuPolicy needs at least one hidden layer for the actor ('pi') in net_arch")
        if "optimizer_class" not in kwargs:
            kwargs["optimizer_class"] = torch.optim.Muon
            kwargs["optimizer_kwargs"] = MUON_SETTINGS | (kwargs.get("optimizer_kwargs") or {})
        super().__init__(observation_space, action_space, lr_schedule, self._layers, activation_fn, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        network = MenuNetwork(self._layers["pi"], self._layers["vf"], self.activation_fn)
        if self.ortho_init:
            network.apply(lambda layer: self.init_weights(layer, gain=2**0.5))
            self.init_weights(network.logit_layer, gain=0.01)
            self.init_weights(network.critic[-1], gain=0.1)
        self.mlp_extractor = network  # type: ignore[assignment]
        # SB3 applies these two last layers, but the network already returns logits and values.
        self.action_net = nn.Identity()
        self.value_net = nn.Identity()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]


def _is_menu(observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> bool:
    """Whether the observation has one row for each action, followed by the context."""
    if not isinstance(action_space, spaces.Discrete):
        return False
    return observation_space.shape == (int(action_space.n) * ROW_WIDTH + CONTEXT_WIDTH,)
