"""What loading a pickle takes: memory of its own, and the names that release 1.0.0 wrote into it."""

import re
import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

# Every module has lost its underscores. These have also moved,
_MODULES = {
    "solitaire_env.engine.game": "solitaire_env.render.game",
    "solitaire_env.envs.batch_kernels": "solitaire_env.envs.kernels",
    "solitaire_env.envs.board": "solitaire_env.features.board",
    "solitaire_env.envs.masks": "solitaire_env.features.masks",
    "solitaire_agents.environment": "solitaire_agents.extras",
    "solitaire_agents.evaluation.games": "solitaire_agents.storage.results",
    "solitaire_agents.evaluation.result_file": "solitaire_agents.storage.results",
    "solitaire_agents.features": "solitaire_agents.search",
    "solitaire_agents.features.scores": "solitaire_agents.search.scores",
    "solitaire_agents.players.adapters": "solitaire_agents.players.functions",
}
# and these classes, attributes and record fields have new names.
_NAMES = {
    "Setting": "EnvConfig",
    "View": "StepBuffers",
    "setting": "env",
    "_reused_view": "_reused_buffers",
    "rungs": "top_keys",
    "offers": "allowed",
    "offer_count": "allowed_count",
    "stream": "deal_rng",
}


class Restorable:
    """A base for classes that kernels write to, or whose attributes were renamed.

    Ray and joblib unpickle arrays over shared, read-only memory, so each object takes its own copies.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({_NAMES.get(name, name): _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.array(value).view(_renamed(value.dtype))
    if isinstance(value, tuple) and any(isinstance(item, np.ndarray) for item in value):
        return getattr(value, "_make", tuple)(map(_owned, value))
    return value


def _renamed(dtype: np.dtype[Any]) -> np.dtype[Any]:
    fields = [(_NAMES.get(name, name), _renamed(dtype[name])) for name in dtype.names or ()]
    return np.dtype(fields, align=dtype.isalignedstruct) if fields else dtype


class _OldModules(Loader):
    """Answers for an old module's name with a stand-in that looks into the new module."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        plain = re.sub(r"\._(?=[a-z])", ".", name)
        new = _MODULES.get(plain, plain)
        ours = plain != name and name.startswith(("solitaire_env.", "solitaire_agents."))
        return ModuleSpec(name, self, loader_state=new, is_package=True) if ours and find_spec(new) else None

    def exec_module(self, module: ModuleType) -> None:
        new = import_module(vars(module)["__spec__"].loader_state)
        vars(module)["__getattr__"] = lambda name: getattr(new, _NAMES.get(name) or name)


sys.meta_path.append(_OldModules())
