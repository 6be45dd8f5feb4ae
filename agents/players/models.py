"""Users' SB3 models as agents."""

import copy
import inspect
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

from ..extras import require_extra
from ..storage.files import check_size, digest_of
from ..storage.weights import MAX_BYTES
from .agent import Agent, AgentError, Games, Masks, Observations
from .vec_wrappers import VecWrapper

_SCORING_LAYERS = ("action_net", "q_net", "quantile_net")  # of actor-critics, DQN and QR-DQN


class ModelAgent(Agent):
    """The model's likeliest action. One that takes no masks gets the likeliest that is allowed.

    Without that rule, the env would ignore a masked action and show the same position, so the model would
    choose that action for ever. If the masks are None, the model plays its first choice.
    """

    _vec_wrappers: Sequence[VecWrapper] = ()
    _memories: dict[int, Any] | None = None
    """A recurrent policy's hidden state for each game."""

    def __init__(
        self, rules: Rules, options: EnvOptions, policy: Any, vec_wrappers: Sequence[VecWrapper] = ()
    ) -> None:
        super().__init__(rules, options)
        self._policy = policy
        self._vec_wrappers = copy.deepcopy(vec_wrappers)
        self._memories = {} if hasattr(policy, "lstm_hidden_state_shape") else None

    def start(self, game: int, seed: int) -> None:
        for wrapper in self._vec_wrappers:
            wrapper.start(game)
        if self._memories is not None:
            layers, _, width = self._policy.lstm_hidden_state_shape
            self._memories[game] = np.zeros((2, layers, width), np.float32)

    def act(self, observations: Observations, masks: Masks | None, games: Games) -> ArrayLike:
        for wrapper in self._vec_wrappers:
            observations = wrapper(observations, games)
        keywords: dict[str, Any] = {}
        held_to = None
        if takes_masks(self._policy):
            keywords["action_masks"] = np.asarray(masks) != 0
        elif self.options.observation != "menu":
            held_to = masks
        if self._memories is not None:
            keywords["state"] = tuple(np.stack([self._memories[game] for game in games], axis=2))
        layer = scoring_layer(self._policy)
        with nullcontext() if layer is None else layer.register_forward_hook(partial(_check_scores, held_to)):
            actions, state = self._policy.predict(observations, deterministic=True, **keywords)
        if self._memories is not None:
            self._memories.update(zip(games.tolist(), np.moveaxis(np.array(state), 2, 0), strict=True))
        return np.asarray(actions)


def scoring_layer(policy: Any) -> Any:
    """The torch layer that scores the actions, or None."""
    layers = (getattr(policy, name, None) for name in _SCORING_LAYERS)
    return next((layer for layer in layers if hasattr(layer, "register_forward_hook")), None)


def takes_masks(policy: Any) -> bool:
    arguments = inspect.getfullargspec(policy.predict)
    return "action_masks" in arguments.args + arguments.kwonlyargs or arguments.varkw is not None


def _check_scores(masks: Masks | None, layer: Any, inputs: Any, scores: Any) -> Any:
    """Raise if a score is NaN, and rule out the actions that `masks` do not allow.

    Scores have a row for each game, and a column for each action; quantiles lie between the two.
    """
    if not scores.max() < np.inf:
        raise AgentError("the model's action scores are NaN or infinite, so it cannot choose an action")
    if masks is None:
        return scores
    refused = scores.new_tensor(masks == 0).bool()
    return scores.masked_fill(refused[:, None] if scores.ndim == 3 else refused, -np.inf)


def load_model(path: Path) -> Any:
    """The policy in any algorithm's `.zip`, and what else SB3 saved. This unpickles, so it can run code."""
    require_extra("train", "loading an SB3 .zip")
    check_size(path, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip file")
    import torch
    from stable_baselines3.common.save_util import load_from_zip_file

    try:
        with torch.random.fork_rng(devices=[]):  # a new network draws numbers
            saved, parameters, _ = load_from_zip_file(path, device="cpu")
            model = SimpleNamespace(**saved or {})
            if not hasattr(model, "policy"):  # SBX saves the whole policy, and SB3 only its tensors.
                model.policy = _new_policy(model)
                model.policy.load_state_dict(parameters["policy"])
        model.predict = model.policy.predict
    except (
        AssertionError,
        AttributeError,
        ImportError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise InputError(f"{path} is not an SB3 model that loads here: {error}") from None
    return model


def _new_policy(saved: Any) -> Any:
    from sb3_contrib.ars.policies import ARSPolicy

    learning_rate = [] if issubclass(saved.policy_class, ARSPolicy) else [lambda _: 0.0]
    return saved.policy_class(
        saved.observation_space, saved.action_space, *learning_rate, **saved.policy_kwargs
    )


def weights_digest(policy: Any, vec_wrappers: Sequence[VecWrapper]) -> str | None:
    """A digest of a model's weights and statistics, or None if it shows no weights. Raises if one is NaN."""
    weights = list(_weights(policy))
    arrays = weights + [array for wrapper in vec_wrappers for array in wrapper.arrays()]
    if any(np.isnan(array).any() for array in arrays):
        raise InputError("the model's weights or statistics contain NaN, as they do after training diverges")
    return digest_of(array.tobytes() for array in arrays) if weights else None


def _weights(policy: Any) -> Iterator[NDArray[Any]]:
    """A torch policy has a `state_dict`. A JAX policy has train states, each with a tree of `params`."""
    if hasattr(policy, "state_dict"):
        yield from (tensor.cpu().numpy() for tensor in policy.state_dict().values())
    for part in getattr(policy, "__dict__", {}).values():
        if hasattr(part, "apply_fn"):
            yield from _leaves(part.params)


def _leaves(tree: Any) -> Iterator[NDArray[Any]]:
    if isinstance(tree, Mapping):
        for key in sorted(tree):
            yield from _leaves(tree[key])
    else:
        yield np.asarray(tree)
