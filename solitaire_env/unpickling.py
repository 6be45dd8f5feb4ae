"""Support for unpickling: copies of read-only arrays, and the names and fields of earlier releases."""

import re
import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

# The modules that have moved. Those of 1.0.0 also had a leading underscore.
_MODULES = {
    "solitaire_env.engine.game": "solitaire_env.render.game",
    "solitaire_env.envs.batch": "solitaire_env.core.batch",
    "solitaire_env.envs.batch_kernels": "solitaire_env.core.step",
    "solitaire_env.envs.board": "solitaire_env.board.reading",
    "solitaire_env.envs.kernels": "solitaire_env.core.step",
    "solitaire_env.envs.masks": "solitaire_env.board.masks",
    "solitaire_env.envs.options": "solitaire_env.core.options",
    "solitaire_env.envs.simulator": "solitaire_env.planning.simulator",
    "solitaire_env.envs.states": "solitaire_env.planning.states",
    "solitaire_env.envs.tensor": "solitaire_env.envs.tensor_stepper",
    "solitaire_env.envs.text.registered": "solitaire_env.envs.text.interface",
    "solitaire_env.envs.wrappers": "solitaire_env.envs.mask_wrappers",
    "solitaire_env.features.board": "solitaire_env.board.reading",
    "solitaire_env.features.candidates": "solitaire_env.board.candidates",
    "solitaire_env.features.masks": "solitaire_env.board.masks",
    "solitaire_env.features.parts": "solitaire_env.features.inputs",
    "solitaire_env.features.symmetry": "solitaire_env.board.symmetry",
    "solitaire_agents.analysis.adjustment": "solitaire_agents.results.adjustment",
    "solitaire_agents.analysis.comparison": "solitaire_agents.comparison.report",
    "solitaire_agents.analysis.puzzles": "solitaire_agents.puzzles",
    "solitaire_agents.analysis.puzzles.answers": "solitaire_agents.puzzles.answers",
    "solitaire_agents.analysis.puzzles.evaluate": "solitaire_agents.puzzles.evaluate",
    "solitaire_agents.analysis.puzzles.puzzle": "solitaire_agents.puzzles.puzzle",
    "solitaire_agents.analysis.puzzles.sets": "solitaire_agents.puzzles.sets",
    "solitaire_agents.environment": "solitaire_env.engine.checks",
    "solitaire_agents.evaluation.comparison": "solitaire_agents.comparison.report",
    "solitaire_agents.evaluation.export_chat": "solitaire_agents.results.export_chat",
    "solitaire_agents.evaluation.games": "solitaire_agents.storage.results",
    "solitaire_agents.evaluation.result_file": "solitaire_agents.storage.results",
    "solitaire_agents.evaluation.replay": "solitaire_agents.results.replay",
    "solitaire_agents.evaluation.selection": "solitaire_agents.results.selection",
    "solitaire_agents.evaluation.statistics": "solitaire_agents.results.differences",
    "solitaire_agents.evaluation.summary": "solitaire_agents.results.summary",
    "solitaire_agents.features": "solitaire_agents.search",
    "solitaire_agents.features.scores": "solitaire_agents.search.heuristics",
    "solitaire_agents.players.adapters": "solitaire_agents.players.models",
    "solitaire_agents.players.functions": "solitaire_agents.players.models",
    "solitaire_agents.players.importing": "solitaire_agents.players.sources",
    "solitaire_agents.players.networks": "solitaire_agents.players.mlp",
    "solitaire_agents.players.vec_wrappers": "solitaire_agents.players.model_envs",
    "solitaire_agents.results.comparison": "solitaire_agents.comparison.report",
    "solitaire_agents.results.statistics": "solitaire_agents.results.differences",
    "solitaire_agents.sb3.policy": "solitaire_agents.sb3.move_scoring_policy",
    "solitaire_agents.search.scores": "solitaire_agents.search.heuristics",
    "solitaire_agents.search.strategies": __name__,
    "solitaire_agents.search.value": "solitaire_agents.search.rating",
    "solitaire_agents.storage.deal_list": "solitaire_agents.storage.deals",
    "solitaire_agents.storage.decks": "solitaire_agents.storage.deals",
}
# The classes that were renamed when their module moved.
_CLASSES = {
    "AdjustedComparison": "Comparison",
    "Contest": "_Settings",
    "Setting": "EnvConfig",
    "StageConfig": "_Settings",
    "Strategy": "_Settings",
    "TensorEnv": "SolitaireVectorEnv",
    "Trial": "_Settings",
    "TrialConfig": "_Settings",
    "Value": "NetworkValue",
    "View": "StepBuffers",
    "_Outputs": "_Settings",
}
# The classes that are not in the module which replaced their old one, by their old names.
_SPLIT_OFF = {
    "Adjustment": "solitaire_agents.results.adjustment",
    "ByteMaskBuffer": "solitaire_agents.sb3.buffer",
    "MoveScoringAgent": "solitaire_agents.players.move_scoring",
    "PolicyAgent": "solitaire_agents.players.policy",
    "TensorEnv": "solitaire_env.envs.vector",
    "TianshouVectorEnv": "solitaire_env.envs.tianshou",
    "_Outputs": __name__,
}
# The attributes that were renamed, by class.
_ATTRIBUTES = {
    "Header": ("setting", "env"),
    "BatchOwner": ("spec", "_spec"),
}
_FIELDS = {"rungs": "top_keys", "offers": "allowed", "offer_count": "allowed_count", "stream": "deal_rng"}
_OLD_POSITION_FIELDS = {"cards", "starts", "foundations", "rungs", "hashes"}
_PACKAGES = ("solitaire_env.", "solitaire_agents.")


class Restorable:
    """A base class for objects whose arrays kernels write to, or whose attributes were renamed.

    Ray and joblib unpickle arrays into shared, read-only memory, so each object copies its read-only arrays.
    Attributes that a user added keep their names and values.
    """

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})  # A subclass may have slots.
        vars(self).update({name: _restored(value) for name, value in attributes.items()})
        for name, value in slots.items():
            setattr(self, name, value)
        _rename_attributes(type(self), vars(self))
        _upgrade_env(vars(self))
        _upgrade_planner(vars(self))


class _Settings(tuple[Any, ...]):
    """A named tuple of an earlier release, whose class is gone. Its owner's upgrade reads it or drops it."""

    def __new__(cls, *fields: Any) -> "_Settings":
        return super().__new__(cls, fields)


def _rename_attributes(owner: type, attributes: dict[str, Any]) -> None:
    for base in owner.__mro__:
        if base.__module__.startswith(_PACKAGES) and base.__name__ in _ATTRIBUTES:
            old, new = _ATTRIBUTES[base.__name__]
            if old in attributes and new not in attributes:
                attributes[new] = attributes.pop(old)


def _upgrade_env(attributes: dict[str, Any]) -> None:
    if {"_last_actions", "_over"} <= attributes.keys():  # This is a vector env of 1.x.
        attributes["_batch"].read()["last_action"] = attributes.pop("_last_actions")
        del attributes["_over"]
    if {"_last_action", "_in_play"} <= attributes.keys():  # This is a single env of 1.x.
        attributes["_batch"].read()["last_action"] = attributes.pop("_last_action")
    if "_returns" in attributes and isinstance(attributes.get("_started"), float):  # an SB3 env up to 2.0.0
        attributes["_reset_time"] = attributes["_started"]
        attributes["_started"] = attributes["_reset_time"] > 0


def _upgrade_planner(attributes: dict[str, Any]) -> None:
    """A planner of 1.x held its strategy's settings, of which the third says whether it was adaptive."""
    if {"_rules", "_value", "_nodes", "tree"} <= attributes.keys():
        is_adaptive = attributes.get("_strategy", ())[2:] == (True,)
        attributes["_strategy"] = "adaptive" if is_adaptive else "pruned"


def pop_stepper_settings(attributes: dict[str, Any]) -> tuple[Any, int, bool, Any]:
    """Take the autoreset mode, threads, `copy` and device from a vector env of 2.0.0 or earlier."""
    reused = [attributes.pop(name, None) for name in ("_reused_view", "_reused_buffers", "_reused_outputs")]
    copy = all(outputs is None for outputs in reused)
    attributes.pop("_everyone", None)
    device = None
    if "_steps_on_cpu" in attributes:  # This is an env with tensors.
        del attributes["_steps_on_cpu"]
        device = attributes["device"]
    return attributes.pop("autoreset_mode"), attributes.pop("_threads"), copy, device


def upgrade_batch(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a pickled `Batch` with its current keys. Only that of 1.0.0 has `_setups`."""
    limit = state["_setups"]["step_limit"][0] if "_setups" in state else state["_limit"]
    return {"_patience": None, **state, "_limit": limit, "_episodes": _restored(state["_episodes"])}


def upgrade_simulator(state: Any) -> Any:
    """Release 1.1.0 pickled a `Simulator` as its rules and its options."""
    if type(state) is not tuple:
        return state
    rules, options = state
    return {"_kind": SimpleNamespace(rules=rules), "_options": options}


def _restored(value: Any) -> Any:
    """Make an array, or each array of a tuple, writable, and give its fields their current names."""
    if isinstance(value, tuple) and any(isinstance(item, np.ndarray) for item in value):
        make_tuple = getattr(value, "_make", tuple)  # A named tuple keeps its class.
        return make_tuple(_restored(item) for item in value)
    if not isinstance(value, np.ndarray):
        return value
    if not value.flags.writeable:
        value = np.array(value, subok=not isinstance(value, np.memmap))
    if _holds_old_position(value.dtype):
        return value.view(_renamed(value.dtype))
    return value


def _holds_old_position(dtype: np.dtype[Any]) -> bool:
    """Whether this is the position record of 1.0.0, or a record that contains it."""
    names = dtype.names or ()
    return _OLD_POSITION_FIELDS.issubset(names) or any(_holds_old_position(dtype[name]) for name in names)


def _renamed(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names is None:
        return dtype
    fields = [(_FIELDS.get(name, name), _renamed(dtype[name])) for name in dtype.names]
    return np.dtype(fields, align=dtype.isalignedstruct)


class _OldModules(Loader):
    """An import hook that resolves a module name of an earlier release to a proxy for the current module."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES):
            return None
        without_underscores = re.sub(r"\._(?=[a-z])", ".", name)
        new = _MODULES.get(without_underscores, without_underscores)
        if new == name or find_spec(new) is None:
            return None
        return ModuleSpec(name, self, loader_state=new, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        new = vars(module)["__spec__"].loader_state

        def find_attribute(name: str) -> Any:
            return getattr(import_module(_SPLIT_OFF.get(name, new)), _CLASSES.get(name, name))

        vars(module)["__getattr__"] = find_attribute


sys.meta_path.append(_OldModules())
