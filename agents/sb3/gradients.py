"""The gradient of PPO's loss. The scorer's and the critic's parts are independent, so threads share them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .feature_buffer import FeatureBuffer
from .policy import MoveScoringPolicy
from .scorer import Scorer, to_array, to_tensor
from .softmax import Floats, Integers, policy_loss_gradient

_POLICY_LOSSES = ("policy_gradient_loss", "entropy_loss", "approx_kl", "clip_fraction")


class Gradient(NamedTuple):
    """One network's gradient and losses, both summed over some steps."""

    vector: Tensor
    """The gradient by all the parameters of the network, concatenated."""
    losses: dict[str, float]
    """The keys are the names that SB3 logs."""


class Loss:
    """PPO's loss on one rollout. Its methods change nothing, so threads can call them at the same time."""

    def __init__(
        self,
        policy: MoveScoringPolicy,
        features: FeatureBuffer,
        clip_range: float,
        entropy_coefficient: float,
        value_coefficient: float,
    ) -> None:
        self._policy = policy
        self._device = policy.device
        self._scorer_parameters = list(policy.scorer.parameters())
        self._critic_parameters = list(policy.critic.parameters())
        self._features = features
        self._clip_range = float(clip_range)
        self._entropy_coefficient = float(entropy_coefficient)
        self._value_coefficient = float(value_coefficient)

    def scorer_gradient(self, steps: Integers, advantages: Floats) -> Gradient:
        """The gradient of the clipped policy loss and of the entropy loss."""
        features, choices = self._features.select(steps)
        scores = Scorer(self._policy.scorer, self._policy.widths)(features)
        by_score = np.empty(len(features.moves), np.float32)
        losses = policy_loss_gradient(
            to_array(scores),
            features.offsets,
            choices,
            advantages,
            self._clip_range,
            self._entropy_coefficient,
            by_score,
        )
        vector = self._backpropagate(scores, by_score, self._scorer_parameters)
        return Gradient(vector, dict(zip(_POLICY_LOSSES, losses, strict=True)))

    def critic_gradient(self, steps: Integers, returns: Floats) -> Gradient:
        """The gradient of the squared error of the values."""
        values = self._policy.critic(to_tensor(self._features.positions.take(steps, axis=0), self._device))
        errors = to_array(values) - returns
        vector = self._backpropagate(values, 2 * self._value_coefficient * errors, self._critic_parameters)
        return Gradient(vector, {"value_loss": float(np.square(errors).sum())})

    def _backpropagate(
        self, outputs: Tensor, by_output: Floats, parameters: list[torch.nn.Parameter]
    ) -> Tensor:
        gradients = torch.autograd.grad(outputs, parameters, to_tensor(by_output[:, None], self._device))
        return torch.cat([gradient.flatten() for gradient in gradients])
