"""Resolving a user's `agent` argument to an `AgentSpec`, which can build the agent in any process."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.options import option_keywords
from solitaire_env.engine.checks import InputError, check_flag, check_integer, unknown
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.engine.rules import describe_rules

from ..search.planner import DEFAULT_NODES, MAX_NODES
from ..storage.files import digest_of
from ..storage.results import HELD_TO_MASK, VEC_WRAPPERS
from ..storage.runs import training_details
from ..storage.weights import Weights, find_weights, shipped_weights
from .agent import Agent
from .baselines import GreedyAgent, RandomAgent
from .importing import ImportName, find_callable
from .model_envs import ModelInterface, vec_wrappers_of
from .models import FunctionAgent, ModelAgent, load_model, scoring_layer, takes_masks, weights_digest
from .networks import policy_agent
from .search import SearchAgent
from .sources import BUILT_IN, Source, runs_under, source_of
from .training_wrappers import check_normaliser, check_trained_unwrapped

_SEARCH_BATCH_SIZE = 5
_BOARD: dict[str, Any] = {"observation": "board"}
_ONEHOT: dict[str, Any] = {"observation": "onehot", "perfect_information": False}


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
    """Build an `Agent` to use in your own loop, from anything that `evaluate_agent` accepts.

    Call the agent's `start` at the beginning of each game, and its `act` at each step.

    Args:
        agent: `"random"`, `"greedy"`, `"ppo"` or `"search"`; the path of a run's folder, a safetensors file
            or an SB3 `.zip`; `"module:name"`; an SB3 model; an `Agent` or a subclass of
            it; or a function from a batch of observations and masks to actions.
        rules: A variant's name or a `Rules`.
        nodes: The number of positions that a search agent may examine for each plan.
        value: For `"search"`, a function to use in place of the shipped value network, or its
            `"module:name"`. It takes afterstates, as boards of shape (n, 174), and returns their logits, of
            shape (n,).
        trust: Load all of a `.zip`, which can run any code, as in `evaluate_agent`.
        check_model: Refuse an SB3 model that would not play as it was trained, as in `evaluate_agent`.

    Returns:
        The agent. Its `options` attribute says which observation it needs. A policy that this package
            trained, such as `"ppo"`, also has the methods `scores` and `values`. A search agent also has
            `plans`.

    Raises:
        ValueError: The agent cannot be found or loaded, or was made for other rules; or `value` is given
            for another agent than `"search"`.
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

    `nodes` and `value` apply to search agents. `batched` says whether a function takes a batch of games.
    `wrapped` says that the user gives wrappers, so a model's spaces need not be those of the plain env.
    """
    nodes = DEFAULT_NODES if nodes is None else check_integer("nodes", nodes, 1, MAX_NODES)
    trust = check_flag("trust", trust)
    from_model = partial(_from_model, rules, wrapped, check_flag("check_model", check_model))
    source = source_of(agent)
    if value is not None:
        if not is_built_in_search(agent):
            raise InputError("a value function is for the agent 'search' only")
        return _search_with_value(value, rules, nodes)
    if source is Source.OBJECT:
        return _from_object(agent, rules, batched, from_model)
    name = str(agent)
    path = Path(agent)
    if source is Source.BUILT_IN:
        return _built_in(name, rules, nodes)
    if source is Source.IMPORT_NAME:
        imported = ImportName(name, "agent")
        spec = _from_object(imported.load(), rules, batched, from_model)
        return replace(spec, name=name, build=partial(_build_imported, imported, batched))
    if source is Source.MODEL_ZIP:
        spec = from_model(name, load_model(path, trust))
        details = {"weights": digest_of([path.read_bytes()])} | training_details(path)
        return replace(spec, details=spec.details | details)
    if source is Source.RUNS:
        raise InputError(f"{name} holds several runs; name one of them, such as {runs_under(path)[0]}")
    if source is not Source.UNKNOWN:
        spec = _from_weights(name, find_weights(path, rules), rules, nodes)
        return replace(spec, details=spec.details | training_details(path))
    if not isinstance(agent, str):
        raise InputError(f"there is no file or folder {name}")
    raise InputError(f"{unknown('agent', name, BUILT_IN)}, or give a run's folder, a .zip or module:name")


def rules_of(agent: Any) -> Rules | None:
    """The rules that an `Agent` instance was built for, or None for any other kind of agent."""
    if not isinstance(agent, Agent):
        return None
    rules = getattr(agent, "rules", None)
    return None if rules is None else Rules.of(rules)


def is_built_in_search(agent: Any) -> bool:
    return isinstance(agent, str) and agent == "search"


def _built_in(name: str, rules: Rules, nodes: int) -> AgentSpec:
    if name == "random":
        return AgentSpec(name, RandomAgent)
    if name == "greedy":
        return AgentSpec(name, GreedyAgent, _BOARD, batch_size=500)
    if name == "search":
        return _search_spec(name, shipped_weights(name, rules), nodes)
    return _from_weights(name, find_weights(name, rules), rules, nodes)


def _search_spec(name: str, weights: Weights | None, nodes: int) -> AgentSpec:
    details = {"nodes": nodes, "weights": weights.digest() if weights else None}
    if weights:
        details["strategy"] = weights.strategy
    build = partial(SearchAgent, weights=weights, nodes=nodes)
    return AgentSpec(name, build, _BOARD, details, _SEARCH_BATCH_SIZE)


def _search_with_value(value: Callable[[Any], Any] | str, rules: Rules, nodes: int) -> AgentSpec:
    function = find_callable(value, "value function")
    label = value if isinstance(value, str) else getattr(value, "__name__", type(value).__name__)
    # The function replaces the shipped value, and plays with the same strategy.
    build = partial(SearchAgent, weights=shipped_weights("search", rules), nodes=nodes, value=function)
    return AgentSpec("search", build, _BOARD, {"nodes": nodes, "value": label}, _SEARCH_BATCH_SIZE)


def _from_weights(name: str, weights: Weights, rules: Rules, nodes: int) -> AgentSpec:
    if action_moves(weights.rules) != action_moves(rules) or weights.rules.build != rules.build:
        raise InputError(
            f"{name} was trained on {describe_rules(weights.rules)}, not {describe_rules(rules)}"
        )
    if weights.network == "value":
        return _search_spec(name, weights, nodes)
    needs = _BOARD if weights.network == "move-scoring" else _ONEHOT
    return AgentSpec(name, partial(policy_agent, weights=weights), needs, {"weights": weights.digest()})


def _from_object(
    agent: Any, rules: Rules, batched: bool, from_model: Callable[[str, Any], AgentSpec]
) -> AgentSpec:
    name = getattr(agent, "__name__", type(agent).__name__)
    if isinstance(agent, Agent):
        return _from_instance(type(agent).__name__, agent, rules)
    if _is_agent_class(agent):
        return AgentSpec(name, agent, is_user_code=True)
    if isinstance(agent, partial) and _is_agent_class(agent.func):
        return AgentSpec(agent.func.__name__, agent, is_user_code=True)
    if _is_model(agent):
        return from_model(name, agent)
    if callable(agent) and not isinstance(agent, type):
        return AgentSpec(name, partial(FunctionAgent, function=agent, batched=batched), is_user_code=True)
    raise InputError(f"{name} is not an agent: give a function, an SB3 model, an Agent or a subclass of it")


def _is_agent_class(agent: Any) -> bool:
    return isinstance(agent, type) and issubclass(agent, Agent)


def _is_model(agent: Any) -> bool:
    return hasattr(agent, "predict") and hasattr(agent, "observation_space")


def _from_model(rules: Rules, wrapped: bool, check: bool, name: str, model: Any) -> AgentSpec:
    policy = getattr(model, "policy", model)
    vec_wrappers, observation_space = vec_wrappers_of(model, policy.observation_space)
    has_maskable_scores = not takes_masks(policy) and scoring_layer(policy) is not None
    interface = ModelInterface(
        observation_space, policy.action_space, takes_masks(policy), has_maskable_scores, check
    )
    details: dict[str, Any] = {}
    if digest := weights_digest(policy, vec_wrappers):
        details["weights"] = digest
    if vec_wrappers:
        details[VEC_WRAPPERS] = [wrapper.name for wrapper in vec_wrappers]
    needs = {} if wrapped else interface.options(rules)
    if check:
        check_normaliser(model, rules)
    if check and not wrapped:
        check_trained_unwrapped(model, interface, needs["observation"])
    if has_maskable_scores and not wrapped and "menu_size" not in needs:
        details[HELD_TO_MASK] = True
    build = partial(ModelAgent, policy=policy, vec_wrappers=vec_wrappers)
    return AgentSpec(name, build, needs, details, is_user_code=True, model=interface)


def _from_instance(name: str, agent: Agent, rules: Rules) -> AgentSpec:
    """The spec of an `Agent` instance.

    If its constructor did not call `Agent.__init__`, it gets the rules and options of the evaluation.
    """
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
    vars(copied).setdefault("rules", rules)
    vars(copied).setdefault("options", options)
    return copied


def _build_imported(imported: ImportName, batched: bool, rules: Rules, options: EnvOptions) -> Agent:
    """Build an agent that `find_agent` has checked. A model's checks are not repeated for each batch."""

    def unchecked(name: str, model: Any) -> AgentSpec:
        policy = getattr(model, "policy", model)
        vec_wrappers, _ = vec_wrappers_of(model, policy.observation_space)
        return AgentSpec(name, partial(ModelAgent, policy=policy, vec_wrappers=vec_wrappers))

    return _from_object(imported.load(), rules, batched, unchecked).build(rules, options)
