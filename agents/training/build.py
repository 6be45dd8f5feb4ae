"""Putting together the learner that a recipe asks for."""

from typing import Any

import torch
from gymnasium.vector import AutoresetMode, VectorEnv

from solitaire_env import EnvOptions, SolitaireVectorEnv
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError

from ..networks.blueprint import Blueprint
from ..networks.loading import find_class
from ..networks.loss import ppo_loss
from ..storage.config import Ppo
from ..storage.kinds import kind_of
from ..storage.training_deals import read_deals
from ..workers import Pool
from .devices import fast_precision
from .learner import Learner
from .memory import check_memory
from .optimisers import hidden_matrices, make_optimisers
from .ppo import Graphs, PpoLearner
from .recipe import Recipe
from .rollout import Rollout
from .user_code import UserCode

_GAMES_FOR_A_THREAD = 512  # With fewer games, a thread costs more time than it saves.


def build_learner(recipe: Recipe, seed: int, device: torch.device, pool: Pool) -> Learner:
    """A learner with new weights. A value's self-play runs on `pool`."""
    rules, config = recipe.rules, recipe.config
    deals = read_deals(config.deals)
    # These two modules are slow to import, and a worker of PPO needs neither.
    if config.value:
        from .value import ValueLearner

        return ValueLearner(rules, config.value, deals, seed, device, pool)
    assert config.ppo
    if kind_of(config.network).learner == "sb3":
        from .stock import MlpLearner

        return MlpLearner(rules, config.ppo, deals, seed, device)
    return _build_ppo(recipe, config.ppo, seed, device)


def blueprint_for(config: Ppo, code: UserCode) -> Blueprint:
    network_class = code.policy or find_class(config.policy, trust=False)
    sizes = {setting: getattr(config, setting) for setting in kind_of(config.policy).size_settings}
    return Blueprint(network_class, sizes | config.policy_options)


def _build_ppo(recipe: Recipe, config: Ppo, seed: int, device: torch.device) -> PpoLearner:
    if recipe.config.start_from:
        config = config.model_copy(update={"boost_steps": 0})
    blueprint = blueprint_for(config, recipe.code)
    options = blueprint.env_options(config.reward, config.menu_size)
    if recipe.code.policy:
        blueprint.check(recipe.rules, options)
    network = blueprint.build(recipe.rules, options, seed)
    muon_matrices = hidden_matrices(network) if config.optimiser == "muon" else set()
    network.to(device)
    precision = fast_precision(device) if network.supports_bfloat16 else torch.float32
    check_memory(network, config, precision)

    # A graph would replay only the torch operations of a user's loss or wrapper, and not its Python.
    can_graph = device.type == "cuda" and network.supports_cuda_graphs
    graphs = Graphs(
        rollout=can_graph and not recipe.code.wrap_envs, update=can_graph and not recipe.code.loss
    )
    return PpoLearner(
        config=config,
        blueprint=blueprint,
        network=network,
        loss=recipe.code.loss or ppo_loss,
        optimisers=make_optimisers(network, muon_matrices, fast_precision(device)),
        envs=_make_envs(recipe, config, options, device),
        rollout=Rollout(network, config.rollout_steps, config.games, precision),
        graphs=graphs,
        compiler=recipe.config.compiler,
        seed=seed,
    )


def _make_envs(
    recipe: Recipe, config: Ppo, options: EnvOptions, device: torch.device
) -> VectorEnv[Any, Any, Any]:
    wrap = recipe.code.wrap_envs
    envs = SolitaireVectorEnv(
        config.games,
        recipe.rules,
        max_episode_steps=config.max_episode_steps,
        patience=config.patience or None,
        deals=read_deals(recipe.config.deals),
        device=device,
        num_threads=min(recipe.config.threads, max(config.games // _GAMES_FOR_A_THREAD, 1)),
        copy=wrap is not None,  # A wrapper may keep the tensors of earlier steps.
        **option_keywords(options),
    )
    if wrap is None:
        return envs
    spaces = {
        name: getattr(envs, name) for name in ("num_envs", "single_observation_space", "single_action_space")
    }
    wrapped = wrap(envs)
    if not isinstance(wrapped, VectorEnv) or wrapped.unwrapped is not envs:
        raise InputError(
            "`wrap_envs` must return the env that it is given inside a gymnasium.vector.VectorWrapper, "
            f"not a {type(wrapped).__name__}"
        )
    for name, space in spaces.items():
        if getattr(wrapped, name) != space:
            raise InputError(f"`wrap_envs` may not change the spaces, and has changed {name}")
    if wrapped.metadata.get("autoreset_mode") is not AutoresetMode.NEXT_STEP:
        raise InputError("`wrap_envs` may not change the autoreset mode")
    return wrapped
