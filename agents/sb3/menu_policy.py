"""A policy that scores every row of the menu with one network.

`MenuNetwork` is plain torch, so you can copy it for another library. `MenuPolicy` connects it to SB3.
"""

from itertools import pairwise
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from solitaire_env import split_menu
from solitaire_env.engine.checks import InputError, check_choice

ROW_WIDTH = 20
CONTEXT_WIDTH = 17
SUMMARY_WIDTH = CONTEXT_WIDTH + ROW_WIDTH + 1
# A repeated row gets no probability. Its logit is still above the -1e8 that MaskablePPO gives a masked
# action, so a mask that allows only a repeated row is respected.
REPEATED_LOGIT = -1e4
MUON_SETTINGS = {"adjust_lr_fn": "match_rms_adamw", "weight_decay": 0.0}


class MenuNetwork(nn.Module):
    """An actor and a critic for the menu. No weight depends on the number of rows or on their order.

    The Muon optimiser accepts only matrices, so the layers have no biases. A constant input replaces them.
    """

    def __init__(
        self, actor_layers: list[int], critic_layers: list[int], activation: type[nn.Module]
    ) -> None:
        super().__init__()
        # Together, these two are one linear layer over a row and the summary. The summary's part is the same
        # for all rows, so it is computed once.
        self.row_layer = nn.Linear(ROW_WIDTH, actor_layers[0], bias=False)
        self.summary_layer = nn.Linear(SUMMARY_WIDTH, actor_layers[0], bias=False)
        self.encoder = nn.Sequential(activation(), *hidden_layers(actor_layers, activation))
        self.logit_layer = nn.Linear(actor_layers[-1], 1, bias=False)
        widths = [SUMMARY_WIDTH + actor_layers[-1], *critic_layers]
        self.critic = nn.Sequential(*hidden_layers(widths, activation), nn.Linear(widths[-1], 1, bias=False))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, of shape (batch, menu_size), and the values, of shape (batch, 1)."""
        menu = split_menu(observations)
        rows = menu.rows / 2  # The observation's numbers are 2 and 3 times their natural size.
        context = menu.context / 3

        # A short menu repeats its rows. Only the first copy counts, so that no move has extra weight.
        repeated = (torch.cdist(rows, rows, p=1) == 0).tril(-1).any(dim=2)
        row_sum = (rows * ~repeated[..., None]).sum(dim=1)
        summary = torch.cat([context, row_sum / 4, torch.ones_like(context[:, :1])], dim=1)

        encoded = self.encoder(self.row_layer(rows) + self.summary_layer(summary)[:, None])
        logits = self.logit_layer(encoded)[..., 0].masked_fill(repeated, REPEATED_LOGIT)

        # A position's value depends on the move that will be played, so the critic also sees the encoded
        # rows, weighted by their probabilities. The value loss does not train the actor's layers.
        expected_row = (logits.softmax(dim=1)[:, None] @ encoded)[:, 0].detach()
        return logits, self.critic(torch.cat([summary, 0.3 * expected_row], dim=1))

    def forward_actor(self, observations: Tensor) -> Tensor:
        """Return only the logits. SB3 calls this method."""
        return self.forward(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        """Return only the values. SB3 calls this method."""
        return self.forward(observations)[1]


def hidden_layers(widths: list[int], activation: type[nn.Module]) -> list[nn.Module]:
    """Return a linear layer and an activation for each step from one width to the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs, bias=False), activation()]
    return layers


class MenuPolicy(MaskableActorCriticPolicy):
    """A policy for PPO, A2C and MaskablePPO that scores every row of the menu with the same network.

    It needs the `"menu"` observation, with any `menu_size` and any rules: `PPO(MenuPolicy, env)`. The
    algorithm passes the first three arguments and `use_sde`. You can set the others in `policy_kwargs`.

    Args:
        observation_space: The menu's `Box`, of shape (20 × menu_size + 17,).
        action_space: `Discrete(menu_size)`.
        lr_schedule: The learning rate, as a function of the remaining fraction of training.
        net_arch: The widths of the hidden layers, as `{"pi": [...], "vf": [...]}` or as one list for both.
            The default is `{"pi": [64, 32], "vf": [128, 64]}`. `"pi"` needs at least one layer.
        activation_fn: The activation after each hidden layer.
        use_sde: Must be False, because state-dependent exploration is for continuous actions.
        **kwargs: SB3's `ortho_init`, `optimizer_class` and `optimizer_kwargs`. The default optimiser is
            `torch.optim.Muon`, scaled so that it takes the same learning rates as Adam.

    Raises:
        ValueError: If the spaces are not those of a menu, if `net_arch` gives the actor no hidden layer, or
            if `use_sde` or a features extractor is set.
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
        _check_spaces(observation_space, action_space)
        if use_sde or kwargs.get("features_extractor_class", FlattenExtractor) is not FlattenExtractor:
            raise InputError("MenuPolicy supports neither use_sde nor a features extractor")
        self._layers = _layers_of(net_arch)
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


def _check_spaces(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    if isinstance(actions, spaces.Discrete) and observations.shape == (
        actions.n * ROW_WIDTH + CONTEXT_WIDTH,
    ):
        return
    raise InputError(
        f"MenuPolicy needs the 'menu' observation: {ROW_WIDTH} numbers for each action, and {CONTEXT_WIDTH} "
        f"more. This env has a {type(observations).__name__} observation of shape {observations.shape} and "
        f"the actions {actions}. Pass observation='menu' or use an id such as solitaire/TitanMenu-v0, and "
        "use no wrapper that changes the spaces"
    )


def _layers_of(net_arch: list[int] | dict[str, list[int]] | None) -> dict[str, list[int]]:
    """Return `net_arch` with both of its keys. As in SB3, a missing key means no hidden layer."""
    if net_arch is None:
        return {"pi": [64, 32], "vf": [128, 64]}
    if not isinstance(net_arch, dict):
        net_arch = {"pi": net_arch, "vf": net_arch}
    for key in net_arch:
        check_choice("net_arch key", key, ("pi", "vf"))
    if not net_arch.get("pi"):
        raise InputError("MenuPolicy needs at least one hidden layer for the actor ('pi') in net_arch")
    return {"vf": [], **net_arch}
