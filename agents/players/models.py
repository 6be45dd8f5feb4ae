"""Users' models as agents: a plain function, or an SB3 model."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, to_numpy

from ..storage.files import digest_of
from ..storage.upgrade import HasAddedAttributes
from .agent import Agent, AgentError, Games, Masks, Observations, as_arrays, unstack, without_empty_state
from .model_envs import VecWrapper

_SCORING_LAYERS = ("action_net", "q_net", "quantile_net")
"""The names of the module that scores the actions in an actor-critic policy, in DQN and in QR-DQN."""


class FunctionAgent(Agent):
    """Calls a user's function: once for the whole batch if `batched`, and otherwise once for each game."""

    def __init__(
        self, rules: Rules, options: EnvOptions, function: Callable[..., Any], batched: bool
    ) -> None:
        super().__init__(rules, options)
        self._function = function
        self._batched = batched

    def act(self, observations: Observations, masks: Masks, games: Games) -> Any:
        if self._batched:
            return self._function(observations, masks)
        rows = zip(unstack(observations), masks, strict=True)
        return [without_empty_state(self._function(observation, mask)) for observation, mask in rows]


class ModelAgent(HasAddedAttributes, Agent):
    """Plays an SB3 model deterministically.

    If the model takes no action masks, they are applied to its action scores. Otherwise the env would ignore
    a masked action and show the same position, and the model would choose that action for ever. If `act` is
    given None for the masks, such a model chooses among all actions.
    """

    def __init__(
        self, rules: Rules, options: EnvOptions, policy: Any, vec_wrappers: Sequence[VecWrapper] = ()
    ) -> None:
        super().__init__(rules, options)
        self._policy = policy
        self._vec_wrappers = copy.deepcopy(vec_wrappers)
        # A recurrent policy has a hidden state for each game.
        self._memories: dict[int, Any] | None = {} if hasattr(policy, "lstm_hidden_state_shape") else None

    def start(self, game: int, seed: int) -> None:
        for wrapper in self._vec_wrappers:
            wrapper.start(game)
        if self._memories is not None:
            self._memories.pop(game, None)

    def act(self, observations: Observations, masks: Masks | None, games: Games) -> ArrayLike:
        games = to_numpy(games)
        observations = as_arrays(observations)
        masks = as_arrays(masks)
        for wrapper in self._vec_wrappers:
            observations = wrapper(observations, games)
        keywords: dict[str, Any] = {}
        score_masks = None
        if takes_masks(self._policy):
            keywords["action_masks"] = np.asarray(masks) != 0
        elif not self.options.menu_size:
            score_masks = masks
        if self._memories is not None:
            # An LSTM takes its hidden state and its cell state, each of shape (layers, games, width).
            layers, _, width = self._policy.lstm_hidden_state_shape
            zeros = np.zeros((2, layers, width), np.float32)
            keywords["state"] = tuple(np.stack([self._memories.get(game, zeros) for game in games], axis=2))
        layer = scoring_layer(self._policy)
        hook = partial(_check_and_mask_scores, score_masks)
        with nullcontext() if layer is None else layer.register_forward_hook(hook):
            actions, state = self._policy.predict(observations, deterministic=True, **keywords)
        if self._memories is not None:
            state_of_each_game = np.moveaxis(np.array(state), 2, 0)
            self._memories.update(zip(games.tolist(), state_of_each_game, strict=True))
        return np.asarray(actions)


def scoring_layer(policy: Any) -> Any:
    """The torch layer that scores the actions, or None."""
    layers = (getattr(policy, name, None) for name in _SCORING_LAYERS)
    return next((layer for layer in layers if hasattr(layer, "register_forward_hook")), None)


def takes_masks(policy: Any) -> bool:
    """Whether the policy's `predict` accepts the keyword `action_masks`."""
    arguments = inspect.getfullargspec(policy.predict)
    return "action_masks" in arguments.args + arguments.kwonlyargs or arguments.varkw is not None


def _check_and_mask_scores(masks: Masks | None, layer: Any, inputs: Any, scores: Any) -> Any:
    """A torch forward hook that raises if a score is NaN or +inf, and gives masked actions the score −inf.

    `scores` has the shape (games, actions), or (games, quantiles, actions) in QR-DQN.
    """
    if not scores.max() < np.inf:  # Any comparison with NaN is false.
        raise AgentError("the model's action scores are NaN or infinite, so it cannot choose an action")
    if masks is None:
        return scores
    is_masked = scores.new_tensor(masks == 0).bool()
    if scores.ndim == 3:
        is_masked = is_masked[:, None]
    return scores.masked_fill(is_masked, -np.inf)


def weights_digest(policy: Any, vec_wrappers: Sequence[VecWrapper]) -> str | None:
    """A digest of a model's weights and statistics, or None if it has no weights. A NaN raises an error."""
    weights = list(map(to_numpy, policy.state_dict().values())) if hasattr(policy, "state_dict") else []
    for part in getattr(policy, "__dict__", {}).values():
        if hasattr(part, "apply_fn"):  # This is a train state of a JAX policy.
            weights += map(np.asarray, import_module("jax").tree_util.tree_leaves(part.params))
    arrays = weights + [array for wrapper in vec_wrappers for array in wrapper.statistics()]
    if any(np.isnan(array).any() for array in arrays):
        raise InputError("the model's weights or statistics contain NaN, as they do after training diverges")
    return digest_of(array.tobytes() for array in arrays) if weights else None
