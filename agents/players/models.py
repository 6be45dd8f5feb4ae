"""Users' SB3 models as agents, with what stood between them and their env."""

import copy
import inspect
import zipfile
from contextlib import nullcontext
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.observations import OBSERVATIONS
from solitaire_env.envs.options import spaces_for
from solitaire_env.features.menu import MAX_MENU_SIZE

from ..extras import require_extra
from ..storage.files import check_size, digest_of
from ..storage.weights import MAX_BYTES
from .agent import Agent, Games, Masks, Observations

_SCORING_LAYERS = ("action_net", "q_net", "quantile_net")  # of actor-critics, DQN and QR-DQN
_WAYS = (
    "If that was VecNormalize, pass its statistics with the model, as in PPO.load(zip, "
    "env=VecNormalize.load(statistics, env)). Otherwise pass a function that does what the wrapper did and "
    "calls the model. On the command line, give either as module:name"
)


class ModelAgent(Agent):
    """The model's likeliest action. One that takes no masks gets the likeliest that is allowed."""

    _normaliser: Any = None
    _memories: dict[int, Any] | None = None
    """A recurrent policy's hidden state for each game."""

    def __init__(self, rules: Rules, options: EnvOptions, policy: Any, normaliser: Any = None) -> None:
        super().__init__(rules, options)
        self._policy, self._normaliser = policy, normaliser
        self._memories = {} if hasattr(policy, "lstm_hidden_state_shape") else None

    def start(self, game: int, seed: int) -> None:
        if self._memories is not None:
            layers, _, width = self._policy.lstm_hidden_state_shape
            self._memories[game] = np.zeros((2, layers, width), np.float32)

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        keywords: dict[str, Any] = {"action_masks": masks != 0} if _takes_masks(self._policy) else {}
        if self._memories is not None:
            keywords["state"] = tuple(np.stack([self._memories[game] for game in games], axis=2))
        layer = layer_to_mask(self._policy, self.options.observation)
        with nullcontext() if layer is None else layer.register_forward_hook(partial(_mask_scores, masks)):
            actions, state = self._policy.predict(observations, deterministic=True, **keywords)
        if self._memories is not None:
            self._memories.update(zip(games.tolist(), np.moveaxis(np.array(state), 2, 0), strict=True))
        return np.asarray(actions)


def layer_to_mask(policy: Any, observation: str) -> Any:
    """The layer that scores the actions, if the policy could otherwise choose one that is not allowed.

    The env would ignore that action and show the same position, so the policy would choose it for ever.
    """
    if observation == "menu" or _takes_masks(policy):
        return None
    return next((getattr(policy, name) for name in _SCORING_LAYERS if hasattr(policy, name)), None)


def _takes_masks(policy: Any) -> bool:
    arguments = inspect.getfullargspec(policy.predict)
    return "action_masks" in arguments.args + arguments.kwonlyargs or arguments.varkw is not None


def _mask_scores(masks: Masks, layer: Any, inputs: Any, scores: Any) -> Any:
    """Scores have a row for each game, and a column for each action; quantiles lie between the two."""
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
            spaces = model.observation_space, model.action_space
            model.policy = model.policy_class(*spaces, lambda _: 0.0, **model.policy_kwargs)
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


def options_for_model(policy: Any, rules: Rules) -> dict[str, Any]:
    """The env options that give the observations and actions that a policy was trained on."""
    actions = policy.action_space
    choices: list[dict[str, Any]] = [
        {"observation": observation, "perfect_information": perfect}
        for observation, perfect in product(("board", "onehot"), (False, True))
    ]
    if isinstance(actions, Discrete) and actions.n <= MAX_MENU_SIZE:
        choices.append({"observation": "menu", "menu_size": int(actions.n)})
    for options in choices:
        if (policy.observation_space, actions) == spaces_for(rules, EnvOptions(**options)):
            return options
    if actions != Discrete(len(action_moves(rules))):
        raise InputError(
            f"the model's actions, {actions}, are not those of {describe_rules(rules)}, "
            "and it does not observe a menu with that many rows"
        )
    raise InputError("the model's observations are not 'board', 'onehot' or 'menu'; wrap it in a function")


def frozen_normaliser(model: Any) -> Any:
    """A copy of the model's `VecNormalize`, if it has one. A copy has the statistics and no env."""
    return copy.deepcopy(getattr(model, "_vec_normalize_env", None))


def check_wrappers(model: Any, observation: str) -> None:
    """Raise if anything but a `VecNormalize` that is at hand changed what the model saw or did."""
    env, last, original = (getattr(model, name, None) for name in ("env", "_last_obs", "_last_original_obs"))
    if getattr(model, "_vec_normalize_env", None) is not None:
        last = original
    # Loading with an env forgets the last observation. On-policy, only VecNormalize leaves an original one.
    elif last is None and original is not None and hasattr(model, "gae_lambda"):
        raise InputError(f"the model was trained under a wrapper that it no longer has. {_WAYS}")
    wrapped = env and any(any(env.env_is_wrapped(kind)) for kind in (ObservationWrapper, ActionWrapper))
    if wrapped or (last is not None and not OBSERVATIONS[observation].is_genuine(np.asarray(last))):
        raise InputError(f"a wrapper changed the model's observations or actions in training. {_WAYS}")


def model_details(policy: Any, normaliser: Any) -> dict[str, Any]:
    """What identifies a model in a result file: a digest of its weights and statistics."""
    if not hasattr(policy, "state_dict"):
        return {}
    arrays = [tensor.cpu().numpy() for tensor in policy.state_dict().values()]
    if normaliser is not None and normaliser.norm_obs:
        arrays += [normaliser.obs_rms.mean, normaliser.obs_rms.var]
    return {"weights": digest_of(array.tobytes() for array in arrays)}
