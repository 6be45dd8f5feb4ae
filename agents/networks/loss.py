"""The loss of PPO, and the minibatch that a loss is given."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from .policy import PolicyNetwork

_MASKED_LOGIT = -1e9
_VALUE_WEIGHT = 0.5


class Minibatch(NamedTuple):
    """The n steps of one gradient step.

    A few of the steps only began a new game. The trainer gives their terms no weight.

    Attributes:
        observations: Shape (n, observation size).
        masks: Bool, of shape (n, actions).
        actions: Shape (n,): the actions that were played.
        log_probs: Shape (n,): their log-probabilities when they were played.
        advantages: Shape (n,): the generalised advantage estimates, normalised over the minibatch.
        returns: Shape (n,): the targets of the values.
        clip_range: The setting `ppo.clip_range`.
        entropy_weight: The current value of the schedule `ppo.entropy`.
        log_barrier_weight: The current value of the schedule `ppo.log_barrier`, or None if it is always 0.
        metrics: An empty dict. Tensors of shape (n,) that a loss puts in it are logged, and not trained on.
    """

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    clip_range: float
    entropy_weight: Tensor
    log_barrier_weight: Tensor | None
    metrics: dict[str, Tensor]


Loss = Callable[[PolicyNetwork, Minibatch], Mapping[str, Tensor]]


def ppo_loss(network: PolicyNetwork, batch: Minibatch) -> dict[str, Tensor]:
    """The terms of PPO's loss, each of shape (n,). The trainer minimises the mean of their sum.

    Their names are `policy_gradient_loss`, `weighted_value_loss` and `weighted_entropy_loss`, and
    `weighted_log_barrier` if `ppo.log_barrier` is set.
    """
    logits, values = network(batch.observations, batch.masks)
    log_probs = masked_log_softmax(logits, batch.masks)
    log_ratio = log_probs.gather(1, batch.actions[:, None])[:, 0] - batch.log_probs
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - batch.clip_range, 1 + batch.clip_range)
    value_loss = (values.float() - batch.returns) ** 2
    entropy_loss = (probabilities(log_probs) * log_probs).sum(dim=1)

    with torch.no_grad():  # These have the names and the meanings that SB3 gives them.
        batch.metrics["value_loss"] = value_loss
        batch.metrics["entropy_loss"] = entropy_loss
        batch.metrics["approx_kl"] = ratio - 1 - log_ratio
        batch.metrics["clip_fraction"] = ratio != clipped_ratio
    terms = {
        "policy_gradient_loss": -torch.min(ratio * batch.advantages, clipped_ratio * batch.advantages),
        "weighted_value_loss": _VALUE_WEIGHT * value_loss,
        "weighted_entropy_loss": batch.entropy_weight * entropy_loss,
    }
    if batch.log_barrier_weight is not None:
        terms["weighted_log_barrier"] = batch.log_barrier_weight * _log_barrier(log_probs)
    return terms


def _log_barrier(log_probs: Tensor) -> Tensor:
    """Minus the mean log-probability of the possible actions.

    The gradient of the entropy vanishes as an action becomes unlikely, and this gradient does not.
    """
    is_possible = log_probs > _MASKED_LOGIT / 2
    return -torch.where(is_possible, log_probs, 0).sum(dim=1) / is_possible.count_nonzero(dim=1)


def masked_log_softmax(logits: Tensor, masks: Tensor) -> Tensor:
    """The policy's log-probabilities in float32. They are finite, so that the entropy is too."""
    return torch.where(masks, logits.float(), _MASKED_LOGIT).clamp(min=_MASKED_LOGIT).log_softmax(dim=1)


def probabilities(log_probs: Tensor) -> Tensor:
    """`log_probs.exp()`, which on a CPU is ten times as slow where most results underflow to 0."""
    return log_probs.softmax(dim=1)
