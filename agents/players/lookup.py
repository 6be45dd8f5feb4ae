"""From whatever a user calls an agent to an `AgentSpec`, which builds it in any process."""

import copy
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, check_integer, unknown
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.options import option_keywords

from ..search.planner import DEFAULT_NODES, MAX_NODES
from ..storage.files import digest_of
from ..storage.results import HELD_TO_MASK
from ..storage.runs import training_details
from ..storage.weights import Weights, find_weights, shipped_weights
from .agent import Agent, reporting_agent_errors
from .baselines import GreedyAgent, RandomAgent
from .functions import FunctionAgent
from .models import (
    ModelAgent,
    check_wrappers,
    frozen_normaliser,
    layer_to_mask,
    load_model,
    model_details,
    options_for_model,
)
from .networks import policy_agent
from .search import SearchAgent

BUILT_IN = ("random", "greedy", "ppo", "search")
_BOARD: dict[str, Any] = {"observation": "board"}
_ONEHOT: dict[str, Any] = {"observation": "onehot", "perfect_information": False}


@dataclass(frozen=True)
class AgentSpec:
    name: str
    build: Callable[[Rules, EnvOptions], Agent]
    needs: dict[str, Any] = field(default_factory=dict)
    """The env options that it must play under."""
    details: dict[str, Any] = field(default_factory=dict)
    """What else a result file should say to identify it."""
    batch_size: int = 250
    is_users: bool = False
    """Whether it runs a user's code."""


def make_agent(agent: Any, rules: str | Rules, *, nodes: int | None = None) -> Agent:
    """Build any agent that `evaluate_agent` takes, to play in a loop of your own.

    Its `options` attribute says which observation it needs. Call its `start` as each game begins.
    """
    spec = find_agent(agent, rules := Rules.of(rules), nodes=nodes)
    return spec.build(rules, EnvOptions(**spec.needs))


def find_agent(agent: Any, rules: Rules, *, nodes: int | None = None, batched: bool = True) -> AgentSpec:
    """Resolve a name, path, `module:name`, model, `Agent` or function. `nodes` is for searches."""
    nodes = DEFAULT_NODES if nodes is None else check_integer("nodes", nodes, 1, MAX_NODES)
    if not isinstance(agent, str | os.PathLike):
        return _from_object(agent, rules, batched)
    name, path = str(agent), Path(agent)
    if agent == "random":
        return AgentSpec(name, RandomAgent)
    if agent == "greedy":
        return AgentSpec(name, GreedyAgent, _BOARD, batch_size=500)
    if agent == "search":
        return _search_spec(name, shipped_weights(name, rules), nodes)
    if path.suffix.lower() == ".zip" and path.is_file():
        spec = _from_object(load_model(path), rules, batched)
        return replace(spec, name=name, details=spec.details | {"weights": digest_of([path.read_bytes()])})
    if agent == "ppo" or (name and path.exists()):
        return _from_weights(name, find_weights(agent, rules), rules, nodes)
    if ":" in name and all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
        home = str(Path.cwd())
        spec = _from_object(_import(name, home), rules, batched)
        return replace(spec, name=name, build=partial(_build_imported, name, home, batched))
    raise InputError(f"{unknown('agent', name, BUILT_IN)}, or give a run's folder, a .zip or module:name")


def rules_of(agent: Any) -> Rules | None:
    """The rules that an `Agent` instance was built for."""
    rules = getattr(agent, "rules", None) if isinstance(agent, Agent) else None
    return None if rules is None else Rules.of(rules)


def _search_spec(name: str, weights: Weights | None, nodes: int) -> AgentSpec:
    details = {"nodes": nodes, "weights": weights.digest() if weights else None}
    return AgentSpec(name, partial(SearchAgent, weights=weights, nodes=nodes), _BOARD, details, batch_size=5)


def _from_weights(name: str, weights: Weights, rules: Rules, nodes: int) -> AgentSpec:
    if action_moves(weights.rules) != action_moves(rules) or weights.rules.build != rules.build:
        raise InputError(
            f"{name} was trained on {describe_rules(weights.rules)}, not {describe_rules(rules)}"
        )
    if weights.network == "value":
        spec = _search_spec(name, weights, nodes)
    else:
        needs = _BOARD if weights.network == "move-scoring" else _ONEHOT
        spec = AgentSpec(name, partial(policy_agent, weights=weights), needs, {"weights": weights.digest()})
    if name not in BUILT_IN:
        spec = replace(spec, details=spec.details | training_details(Path(name)))
    return spec


def _from_object(agent: Any, rules: Rules, batched: bool) -> AgentSpec:
    name = getattr(agent, "__name__", type(agent).__name__)
    if isinstance(agent, Agent):
        return _from_instance(type(agent).__name__, agent, rules)
    if isinstance(agent, type) and issubclass(agent, Agent):
        return AgentSpec(name, agent, is_users=True)
    if isinstance(agent, partial) and isinstance(agent.func, type) and issubclass(agent.func, Agent):
        return AgentSpec(agent.func.__name__, agent, is_users=True)
    if hasattr(agent, "predict") and hasattr(agent, "observation_space"):
        policy, normaliser = getattr(agent, "policy", agent), frozen_normaliser(agent)
        needs = options_for_model(policy, rules)
        check_wrappers(agent, needs["observation"])
        build = partial(ModelAgent, policy=policy, normaliser=normaliser)
        details = model_details(policy, normaliser)
        if layer_to_mask(policy, needs["observation"]) is not None:
            details[HELD_TO_MASK] = True
        return AgentSpec(name, build, needs, details, is_users=True)
    if callable(agent) and not isinstance(agent, type):
        return AgentSpec(name, partial(FunctionAgent, function=agent, batched=batched), is_users=True)
    raise InputError(f"{name} is not an agent: give a function, an SB3 model, an Agent or a subclass of it")


def _from_instance(name: str, agent: Agent, rules: Rules) -> AgentSpec:
    """One whose constructor skips `Agent.__init__` has no rules or options, and plays as it is asked to."""
    own_rules, options = rules_of(agent) or rules, getattr(agent, "options", None)
    if own_rules != rules:
        raise InputError(f"{name} was built for {describe_rules(own_rules)}, not {describe_rules(rules)}")
    if not isinstance(options, EnvOptions | None):
        raise InputError(f"the options of {name} must be an EnvOptions, not {options!r}")
    try:
        copy.deepcopy(agent)
    except Exception as error:
        raise InputError(
            f"copies of an Agent play the games, and {name} cannot be copied ({error}); pass its class, "
            "or a functools.partial of the class, and each batch of games builds its own"
        ) from error
    return AgentSpec(
        name, partial(_copy_of, agent), option_keywords(options) if options else {}, is_users=True
    )


def _copy_of(agent: Agent, rules: Rules, options: EnvOptions) -> Agent:
    """Every batch begins from the same state, in this process as in a worker."""
    twin = copy.deepcopy(agent)
    vars(twin).setdefault("rules", rules)
    vars(twin).setdefault("options", options)
    return twin


def _import(spec: str, home: str) -> Any:
    module, _, name = spec.partition(":")
    if home not in sys.path:
        sys.path.insert(0, home)
    if module.partition(".")[0] not in sys.modules and not find_spec(module.partition(".")[0]):
        raise InputError(f"cannot import the agent {spec}: there is no module {module} here or installed")
    with reporting_agent_errors():
        found = importlib.import_module(module)
    if not hasattr(found, name):
        raise InputError(f"in {module}, {unknown('name', name, (n for n in vars(found) if n[0] != '_'))}")
    return getattr(found, name)


def _build_imported(spec: str, home: str, batched: bool, rules: Rules, options: EnvOptions) -> Agent:
    return _from_object(_import(spec, home), rules, batched).build(rules, options)
