"""Users' SB3 models as agents, with what stood between them and their env."""

import copy
import zipfile
from itertools import product
from pathlib import Path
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

from ..extras import require_extra
from ..storage.files import check_size, digest_of
from ..storage.weights import MAX_BYTES
from .agent import Agent, Games, Masks, Observations

_WAYS = (
    "If that was VecNormalize, pass its statistics with the model, as in MaskablePPO.load(zip, "
    "env=VecNormalize.load(statistics, env)). Otherwise pass a function that does what the wrapper did and "
    "calls the model. On the command line, give either as module:name"
)


class ModelAgent(Agent):
    _normaliser: Any = None

    def __init__(self, rules: Rules, options: EnvOptions, policy: Any, normaliser: Any = None) -> None:
        super().__init__(rules, options)
        self._policy, self._normaliser = policy, normaliser

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        actions, _ = self._policy.predict(observations, action_masks=masks != 0, deterministic=True)
        return np.asarray(actions)


def load_model(path: Path) -> Any:
    """Load an SB3 `.zip`. This unpickles, so the file can run code."""
    require_extra("train", "loading a MaskablePPO .zip")
    check_size(path, MAX_BYTES)
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a zip file")
    import torch
    from sb3_contrib import MaskablePPO

    try:
        with torch.random.fork_rng(devices=[]):  # a new network draws numbers, and a stored seed reseeds
            return MaskablePPO.load(path, device="cpu", custom_objects={"n_envs": 1, "seed": None})
    except (AssertionError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a MaskablePPO model: {error}") from None


def options_for_model(policy: Any, rules: Rules) -> dict[str, Any]:
    """The env options that give the observation that a policy was trained on."""
    if policy.action_space != Discrete(len(action_moves(rules))):
        raise InputError(
            f"the model's actions, {policy.action_space}, are not those of {describe_rules(rules)}"
        )
    for observation, perfect in product(("board", "onehot"), (False, True)):
        options: dict[str, Any] = {"observation": observation, "perfect_information": perfect}
        if policy.observation_space == spaces_for(rules, EnvOptions(**options))[0]:
            return options
    raise InputError("the model's observations are neither 'board' nor 'onehot'; wrap it in a function")


def frozen_normaliser(model: Any) -> Any:
    """A copy of the model's `VecNormalize`, if it has one. A copy has the statistics and no env."""
    return copy.deepcopy(getattr(model, "_vec_normalize_env", None))


def check_wrappers(model: Any, observation: str) -> None:
    """Raise if anything but a `VecNormalize` that is at hand changed what the model saw or did."""
    env, last, original = (getattr(model, name, None) for name in ("env", "_last_obs", "_last_original_obs"))
    if getattr(model, "_vec_normalize_env", None) is not None:
        last = original
    # Loading with an env forgets the last observation. On-policy, only VecNormalize leaves an original one.
    elif last is None and original is not None and hasattr(model, "rollout_buffer"):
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
