"""Resolving a user's `agent` argument to an `AgentSpec`, which can build the agent in any process."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError, check_flag, check_integer, require_extra, unknown
from solitaire_env.engine.rules import action_moves, describe_rules
from solitaire_env.spaces import spaces_for

from ..search.planner import DEFAULT_NODES, MAX_NODES
from ..storage.files import StrPath, digest_of
from ..storage.kinds import USER_CLASS
from ..storage.results import HELD_TO_MASK, VEC_WRAPPERS
from ..storage.runs import training_details
from ..storage.weights import Weights, find_weights, shipped_weights
from ..storage.zips import load_model
from .agent import Agent
from .built_in import BASELINES, BUILT_IN
from .model_envs import ModelInterface, vec_wrappers_of
from .models import FunctionAgent, ModelAgent, scoring_layer, takes_masks, weights_digest
from .search import SearchAgent
from .sources import ImportName, Source, agent_source, find_callable, runs_under
from .training_wrappers import check_normaliser, check_trained_unwrapped

_BOARD: dict[str, Any] = {"observation": "board"}
_OBSERVATION_OPTIONS = ("observation", "menu_size", "perfect_information")


@dataclass(frozen=True)
class AgentSpec:
    """How to build an agent, and what an evaluation needs to know about it."""

    name: str
    build: Callable[[Rules, EnvOptions], Agent]
    needs: dict[str, Any] = field(default_factory=dict)
    """The env options that the agent requires."""
    details: dict[str, Any] = field(default_factory=dict)
    """What a result file records, besides the name, to identify the agent."""
    batch_size: int = 250
    is_user_code: bool = False
    """Whether the agent runs a user's code."""
    model: ModelInterface | None = None
    """The spaces that the agent needs, if it is an SB3 model."""


def make_agent(
    agent: Any,
    rules: str | Rules,
    *,
    nodes: int | None = None,
    value: Callable[[Any], Any] | str | None = None,
    trust: bool = False,
    check_model: bool = True,
) -> Agent:
    """Build an `Agent` to use in your own loop. The arguments are those of `evaluate_agent`.

    Call the agent's `start` at the beginning of each game, and its `act` at each step. Its `options`
    attribute says which observation it needs. A policy that this package trained, such as `"ppo"`, also has
    the methods `scores` and `values`. A search agent also has `plans`.
    """
    rules = Rules.of(rules)
    spec = find_agent(agent, rules, nodes=nodes, value=value, trust=trust, check_model=check_model)
    return spec.build(rules, EnvOptions(**spec.needs))


def find_agent(
    agent: Any,
    rules: Rules,
    *,
    nodes: int | None = None,
    value: Callable[[Any], Any] | str | None = None,
    batched: bool = True,
    wrapped: bool = False,
    trust: bool = False,
    check_model: bool = True,
) -> AgentSpec:
    """Resolve a name, path, `module:name`, model, `Agent` or function.

    `wrapped` says that the user gives wrappers, so a model's spaces need not be those of the plain env.
    The other keywords are those of `evaluate_agent`.
    """
    nodes = DEFAULT_NODES if nodes is None else check_integer("nodes", nodes, 1, MAX_NODES)
    trust = check_flag("trust", trust)
    check_model = check_flag("check_model", check_model)
    if is_built_in_search(agent):
        return _search(agent, shipped_weights(agent, rules), nodes, value)
    if value is not None:
        raise InputError("a value function is for the agent 'search' only")
    match agent_source(agent):
        case Source.BUILT_IN if agent in BASELINES:
            baseline = BASELINES[agent]
            return AgentSpec(agent, baseline.agent_class, baseline.needs, batch_size=baseline.batch_size)
        case Source.BUILT_IN:
            return _from_weights(agent, rules, nodes, trust)
        case Source.OBJECT:
            return _from_object(agent, rules, batched, wrapped, check_model)
        case Source.IMPORT_NAME:
            imported = ImportName(agent, "agent")
            spec = _from_object(imported.load(), rules, batched, wrapped, check_model)
            return replace(spec, name=agent, build=partial(_build_imported, imported, batched))
        case Source.UNKNOWN if isinstance(agent, str):
            hint = unknown("agent", agent, BUILT_IN)
            raise InputError(f"{hint}, or give a run's folder, a .zip or module:name")
        case Source.UNKNOWN:
            raise InputError(f"there is no file or folder {agent}")
        case Source.RUNS:
            first = runs_under(Path(agent))[0]
            raise InputError(f"{agent} holds several runs; name one of them, such as {first}")
        case Source.MODEL_ZIP:
            spec = _from_model(str(agent), load_model(Path(agent), trust), rules, wrapped, check_model)
            spec.details["weights"] = digest_of([Path(agent).read_bytes()])
        case _:
            spec = _from_weights(agent, rules, nodes, trust)
    return replace(spec, details=spec.details | training_details(Path(agent)))


def rules_of(agent: Any) -> Rules | None:
    """The rules that an `Agent` instance was built for, or None for any other kind of agent."""
    if not isinstance(agent, Agent):
        return None
    rules = getattr(agent, "rules", None)  # Its constructor may not have called `Agent.__init__`.
    return None if rules is None else Rules.of(rules)


def is_built_in_search(agent: Any) -> bool:
    return isinstance(agent, str) and agent == "search"


def _search(name: str, weights: Weights | None, nodes: int, value: Any = None) -> AgentSpec:
    """A value function replaces the network of the weights, and plays with their strategy."""
    details: dict[str, Any] = {"nodes": nodes}
    if value is not None:
        details["value"] = value if isinstance(value, str) else _name_of(value)
        value = find_callable(value, "value function")
    elif weights:
        details |= {"weights": weights.digest(), "strategy": weights.strategy}
    build = partial(SearchAgent, weights=weights, nodes=nodes, value=value)
    return AgentSpec(name, build, _BOARD, details, batch_size=5)


def _from_weights(source: StrPath, rules: Rules, nodes: int, trust: bool) -> AgentSpec:
    name = str(source)
    weights = find_weights(source, rules)
    if action_moves(weights.rules) != action_moves(rules) or weights.rules.build != rules.build:
        raise InputError(
            f"{name} was trained on {describe_rules(weights.rules)}, not {describe_rules(rules)}"
        )
    kind = weights.kind
    if kind.learner == "value":
        return _search(name, weights, nodes)
    if not kind.agent_class:
        return _from_network(name, weights, rules, trust)
    needs: dict[str, Any] = {"observation": kind.plays_on}
    if kind.plays_on != "board":  # Only a board keeps its layout when the stock is added to it.
        needs["perfect_information"] = False
    build = partial(resolve_name(kind.agent_class), weights=weights)
    return AgentSpec(name, build, needs, {"weights": weights.digest()})


def _from_network(name: str, weights: Weights, rules: Rules, trust: bool) -> AgentSpec:
    """An agent that plays by its network's `forward`, on exactly the observation of its training."""
    require_extra("train", f"playing {name} with torch", "torch")
    from ..networks.loading import blueprint_of
    from .network import network_agent

    blueprint = blueprint_of(weights, trust=trust)
    build = partial(network_agent, blueprint=blueprint, weights=weights)
    build(rules, weights.options)  # Another pack length may need other shapes.
    trained = option_keywords(weights.options)
    needs = {key: trained[key] for key in _OBSERVATION_OPTIONS if key in trained}
    details: dict[str, Any] = {"weights": weights.digest()}
    if weights.network_options:
        details["network_options"] = weights.network_options
    return AgentSpec(name, build, needs, details, is_user_code=weights.kind is USER_CLASS)


def _from_object(agent: Any, rules: Rules, batched: bool, wrapped: bool, check_model: bool) -> AgentSpec:
    name = _name_of(agent)
    called = agent.func if isinstance(agent, partial) else agent
    if isinstance(agent, Agent):
        return _from_instance(name, agent, rules)
    if isinstance(called, type) and issubclass(called, Agent):
        return AgentSpec(called.__name__, agent, is_user_code=True)
    if hasattr(agent, "predict") and hasattr(agent, "observation_space"):
        return _from_model(name, agent, rules, wrapped, check_model)
    if callable(agent) and not isinstance(agent, type):
        return AgentSpec(name, partial(FunctionAgent, function=agent, batched=batched), is_user_code=True)
    raise InputError(f"{name} is not an agent: give a function, an SB3 model, an Agent or a subclass of it")


def _name_of(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__)


def _build_imported(imported: ImportName, batched: bool, rules: Rules, options: EnvOptions) -> Agent:
    """Build an agent that `find_agent` has checked. A model's env is not checked again for each batch."""
    spec = _from_object(imported.load(), rules, batched, wrapped=True, check_model=False)
    return spec.build(rules, options)


def _from_model(name: str, model: Any, rules: Rules, wrapped: bool, check: bool) -> AgentSpec:
    policy = getattr(model, "policy", model)
    vec_wrappers, observation_space = vec_wrappers_of(model, policy.observation_space)
    has_maskable_scores = not takes_masks(policy) and scoring_layer(policy) is not None
    interface = ModelInterface(
        observation_space, policy.action_space, takes_masks(policy), has_maskable_scores, check
    )
    digest = weights_digest(policy, vec_wrappers)
    needs = {} if wrapped else interface.find_options(rules, {}, partial(spaces_for, rules))
    if check:
        check_normaliser(model, rules)
        if not wrapped:
            check_trained_unwrapped(model, interface, needs["observation"])
    details = {
        "weights": digest,
        VEC_WRAPPERS: [wrapper.name for wrapper in vec_wrappers],
        HELD_TO_MASK: has_maskable_scores and not wrapped and "menu_size" not in needs,
    }
    details = {key: value for key, value in details.items() if value}
    build = partial(ModelAgent, policy=policy, vec_wrappers=vec_wrappers)
    return AgentSpec(name, build, needs, details, is_user_code=True, model=interface)


def _from_instance(name: str, agent: Agent, rules: Rules) -> AgentSpec:
    own_rules = rules_of(agent) or rules
    options = getattr(agent, "options", None)
    if own_rules != rules:
        raise InputError(f"{name} was built for {describe_rules(own_rules)}, not {describe_rules(rules)}")
    if not isinstance(options, EnvOptions | None):
        raise InputError(f"the options of {name} must be an EnvOptions, not {options!r}")
    try:
        copy.deepcopy(agent)
    except Exception as error:
        raise InputError(
            f"each batch of games needs a copy of the Agent, but {name} cannot be copied ({error}); "
            "pass its class, or a functools.partial of the class, so that each batch can build a new one"
        ) from error
    needs = option_keywords(options) if options else {}
    return AgentSpec(name, partial(_copy_of, agent), needs, is_user_code=True)


def _copy_of(agent: Agent, rules: Rules, options: EnvOptions) -> Agent:
    """Copy the agent, so that every batch begins from the same state, in this process or in a worker."""
    copied = copy.deepcopy(agent)
    vars(copied).setdefault("rules", rules)  # Its constructor may not have called `Agent.__init__`.
    vars(copied).setdefault("options", options)
    return copied
