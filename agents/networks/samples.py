"""A network's outputs for a few fixed positions. They show a faulty `forward`, and one that has changed."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from solitaire_env import EnvOptions, Rules, SolitaireVectorEnv
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError

from .policy import PolicyNetwork

SampleOutputs = dict[str, list[float]]

# Stored weights hold the outputs for these positions, so the positions must never change.
_GAMES = 5
_STEPS = 24
_TOLERANCE = 2e-3
"""The largest change, as a fraction of the largest output, that counts as another processor's rounding."""


def sample_inputs(network: PolicyNetwork, count: int = _GAMES) -> tuple[Tensor, Tensor]:
    """The observations and masks of `count` games, on the CPU. The fixed positions repeat as needed."""
    observations, masks = _positions(network.rules, network.options)
    rows = np.arange(count) % _GAMES
    return torch.from_numpy(observations[rows]), torch.from_numpy(masks[rows])


def sample_outputs(network: PolicyNetwork) -> SampleOutputs:
    """The logits of the allowed actions, and the values. Raise unless `forward` returns what it should."""
    _checked_forward(network, *sample_inputs(network, 1))  # The last game of an evaluation plays alone.
    observations, masks = sample_inputs(network)
    logits, values = _checked_forward(network, observations, masks)
    return {"logits": logits[masks].tolist(), "values": values.tolist()}


def same_outputs(first: SampleOutputs, second: SampleOutputs) -> bool:
    for name in ("logits", "values"):
        ours, theirs = np.array(first[name]), np.array(second.get(name, ()))
        tolerance = _TOLERANCE * np.abs(ours[np.isfinite(ours)]).max(initial=0) + 1e-6
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=tolerance):
            return False
    return True


@cache
def _positions(rules: Rules, options: EnvOptions) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Game i takes its (i + 1)-th allowed action at each step, or the last if it has fewer."""
    envs = SolitaireVectorEnv(_GAMES, rules, **option_keywords(options))
    observations, info = envs.reset(seed=0)
    for _ in range(_STEPS):
        counts = info["action_mask"].cumsum(axis=1)
        actions = counts.clip(max=np.arange(1, _GAMES + 1)[:, None]).argmax(axis=1)
        observations, *_, info = envs.step(actions)
    return observations, info["action_mask"].astype(bool)


@torch.no_grad()
def _checked_forward(network: PolicyNetwork, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    forward = f"{type(network).__name__}.forward"
    given = (observations.clone(), masks.clone())
    returned = network(*given)
    if not all(map(torch.equal, given, (observations, masks))):
        raise InputError(
            f"{forward} changes its observations or masks in place, and training uses them again; "
            "change a copy, from clone()"
        )
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InputError(f"{forward} must return the pair (logits, values), not a {type(returned).__name__}")
    logits, values = returned
    for name, tensor, shape in (("logits", logits, masks.shape), ("values", values, masks.shape[:1])):
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise InputError(f"the {name} of {forward} must be a tensor of floats, not {found}")
        if tensor.shape != shape:
            raise InputError(
                f"the {name} of {forward} must have shape {tuple(shape)} for a batch of {len(masks)}, "
                f"not {tuple(tensor.shape)}; logits have shape (n, actions), and values (n,)"
            )
    if logits[masks].isnan().any() or not values.isfinite().all():
        raise InputError(f"{forward} returned NaN for an allowed action, or a value that is not finite")
    return logits, values
