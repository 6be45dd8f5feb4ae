"""From stored weights to the torch module. The weights name a class, and hold no code."""

from pkgutil import resolve_name
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_flag

from ..imports import import_object, is_import_name
from ..storage.files import StrPath
from ..storage.kinds import kind_of
from ..storage.weights import Weights, find_weights
from .blueprint import Blueprint
from .policy import PolicyNetwork, defined_class, defined_namesake
from .samples import same_outputs


def load_policy(source: StrPath, rules: str | Rules | None = None, *, trust: bool = False) -> PolicyNetwork:
    """Load a trained network as a torch module, on the CPU and in `eval()` mode.

    Args:
        source: A run's folder, a weights file, or the name of shipped weights such as `"ppo"`.
        rules: The game to build it for. The default is that of its training, or Titan for shipped weights.
        trust: Import the module that the weights name, which runs its code. This is not needed if the class
            is built in, or is already defined in this process.

    Raises:
        ValueError: If the class is missing, or no longer computes what it did when the weights were saved.
    """
    weights = find_weights(source, Rules.of(rules or "titan"))
    if weights.kind.learner != "ppo":
        raise InputError(f"{source} holds a network of the kind {weights.network}, which is no PolicyNetwork")
    blueprint = blueprint_of(weights, trust=check_flag("trust", trust))
    options = blueprint.env_options(weights.options.reward, weights.options.menu_size)
    return blueprint.load(Rules.of(rules or weights.rules), options, weights.tensors)


def blueprint_of(weights: Weights, *, trust: bool) -> Blueprint:
    """The class and the options of stored weights, after a check that the class has not changed."""
    network_class = find_class(weights.network, trust=trust)
    if weights.kind.read_sizes:
        return Blueprint(network_class, weights.kind.read_sizes(weights.tensors)._asdict())
    blueprint = Blueprint(network_class, weights.network_options or {})
    check_unchanged(blueprint, weights)
    return blueprint


def check_unchanged(blueprint: Blueprint, weights: Weights) -> None:
    """Raise unless a network of `blueprint` computes with `weights` what it did when they were saved."""
    name, observation = weights.network, blueprint.network_class.observation
    advice = "restore the class as it was, or train a new run from these weights with the setting start_from"
    if observation != weights.options.observation:
        raise InputError(
            f"{name} has changed: it took {weights.options.observation!r} observations; {advice}"
        )
    outputs = blueprint.outputs(weights.rules, weights.options, weights.without_optimiser().tensors)
    if not same_outputs(outputs, weights.sample_outputs or {}):
        raise InputError(f"{name} has changed: it gives other outputs than when it was trained; {advice}")


def find_class(name: str, *, trust: bool) -> type[PolicyNetwork]:
    """The class of a built-in network, or of `module:name`. A module is imported only with `trust`."""
    if built_in := kind_of(name).network_class:
        return check_class(resolve_name(built_in))
    if found := defined_class(name):
        return found
    can_import = is_import_name(name) and not name.startswith("__main__:")
    if trust and can_import:
        return check_class(import_object(name, "network"))
    if found := defined_namesake(name):
        return found
    if not can_import:
        raise InputError(f"the network {name} is missing, and is in no module; define its class first")
    raise InputError(
        f"the network {name} is not defined in this process; import its class first, or pass `trust=True` "
        "to import that module, which runs its code"
    )


def check_class(given: Any) -> type[PolicyNetwork]:
    if isinstance(given, PolicyNetwork):
        raise InputError(f"give the class {type(given).__name__}, and not an instance of it")
    if not (isinstance(given, type) and issubclass(given, PolicyNetwork)):
        raise InputError(f"the policy must be a subclass of PolicyNetwork, not {given!r:.100}")
    return given
