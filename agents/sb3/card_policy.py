"""`CardPolicy`, which connects `CardNetwork` to SB3."""

from typing import Any

import torch
from gymnasium import spaces
from numpy.typing import ArrayLike
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.candidates import find_candidates
from solitaire_env.board.checks import check_boards, check_boards_on_device
from solitaire_env.board.masks import check_masks
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import action_moves

from ..networks.cards import CardNetwork
from .boards import BOARD_SPACES, group_by_ranks, rules_for
from .menu_policy import MUON_SETTINGS


class CardPolicy(MaskableActorCriticPolicy):
    """A MaskablePPO policy that learns the full action table from the cards alone, with `CardNetwork`.

    It needs the `"board"` observation: `MaskablePPO(CardPolicy, env)`. The algorithm passes the first three
    arguments. You can set the others in `policy_kwargs`.

    Args:
        rules: Needed only for custom rules, because the five variants are recognised by their actions. One
            policy plays any `ranks`.
        optimizer_class: The default is `torch.optim.Muon`, scaled to take the learning rates of Adam.
        optimizer_kwargs: The keywords of the optimiser.
        **sizes: The keywords of `CardNetwork`, in place of `net_arch`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        rules: str | Rules | None = None,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Muon,
        optimizer_kwargs: dict[str, Any] | None = None,
        **sizes: int,
    ) -> None:
        if observation_space not in BOARD_SPACES:
            raise InputError("CardPolicy needs the 'board' observation, with no wrapper that changes it")
        if optimizer_class is torch.optim.Muon:
            optimizer_kwargs = MUON_SETTINGS | (optimizer_kwargs or {})
        self.rules = rules_for(action_space, rules)
        self.sizes = sizes
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: ArrayLike | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Choose actions. Return them (n,), the values (n, 1) and the actions' log-probabilities (n,)."""
        if action_masks is not None:
            self._check_rules(obs, action_masks)
        distribution, values = self._run(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: ArrayLike | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return the values (n, 1), the log-probabilities of `actions` (n,) and the entropies (n,)."""
        distribution, values = self._run(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(
        self, obs: PyTorchObs, action_masks: ArrayLike | None = None
    ) -> MaskableDistribution:
        """The distribution over the actions that the masks allow."""
        return self._run(obs, action_masks)[0]

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        """The critic's values, of shape (n, 1). They do not depend on the masks."""
        return self._run(obs, None)[1]

    def _run(self, obs: Any, action_masks: ArrayLike | None) -> tuple[MaskableDistribution, Tensor]:
        boards = check_boards_on_device(obs)
        shape = (boards.shape[0], len(action_moves(self.rules)))
        if action_masks is None:
            masks = boards.new_ones(shape, dtype=torch.bool)
        else:
            masks = torch.as_tensor(action_masks, dtype=torch.bool, device=boards.device).reshape(shape)
        logits, values = self.network(boards, masks)
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(masks)
        return distribution, values[:, None]

    def _check_rules(self, obs: Tensor, action_masks: ArrayLike) -> None:
        """Raise if a mask allows a move that the policy's rules do not, or if the boards were scaled."""
        boards = check_boards(obs)
        masks = check_masks(self.rules, action_masks, len(boards))
        for rules, rows in group_by_ranks(self.rules, boards):
            find_candidates(rules, boards[rows], masks[rows])

    def _build(self, lr_schedule: Schedule) -> None:
        self.network = CardNetwork(self.rules, EnvOptions(), **self.sizes)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "rules": self.rules,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
            **self.sizes,
        }
