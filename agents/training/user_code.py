"""The network, the loss and the wrapper of a run: finding them, and checking them against a resumed run's."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_env.engine.checks import InputError

from ..imports import import_object, is_import_name, name_of
from ..storage import runs
from ..storage.config import Config
from ..storage.kinds import KINDS, USER_CLASS, kind_of
from .fingerprint import fingerprint

SETTINGS = ("policy", "loss", "wrap_envs")
"""The settings in `[ppo]` that can name a user's code. Each is also an argument of `train_agent`."""


class UserCode(NamedTuple):
    """Each is None unless it is a user's own."""

    policy: Any = None
    loss: Callable[..., Any] | None = None
    wrap_envs: Callable[..., Any] | None = None

    def hashes(self) -> dict[str, str]:
        return {setting: fingerprint(code) for setting, code in self._asdict().items() if code is not None}


def load_given(given: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """Import and check the code that a user gave for some of `SETTINGS`, as objects or by name.

    Returns:
        The text that a config stores for each setting, and the objects of those that are the user's own.
    """
    names, objects = {}, {}
    for setting, value in given.items():
        if isinstance(value, str) and (value == "" or (setting == "policy" and ":" not in value)):
            names[setting] = value
        elif setting == "policy":
            names[setting], objects[setting] = _load_network(value)
        else:
            objects[setting] = _load_function(setting, value)
            names[setting] = value if isinstance(value, str) else name_of(value)
    return names, objects


def find_code(config: Config, given: Mapping[str, Any], *, may_import: bool) -> UserCode:
    """The objects that were `given`, and any others that `config` names.

    Args:
        may_import: False if the config is that of a stored run, which may come from anywhere.
    """
    found = dict(given)
    if config.ppo and "policy" not in found and kind_of(config.ppo.policy) is USER_CLASS:
        from ..networks.loading import find_class

        found["policy"] = find_class(config.ppo.policy, trust=may_import)
    for setting in ("loss", "wrap_envs"):
        name = getattr(config.ppo, setting, "")
        if name and setting not in found:
            if not may_import:
                raise InputError(f"the run trains with the {setting} {name}; pass it again as `{setting}`")
            found[setting] = _load_function(setting, name)
    return UserCode(**found)


def check_same_functions(folder: Path, code: UserCode) -> None:
    """Raise unless the loss and the wrapper are those with which the run in `folder` began."""
    stored, current = runs.code_hashes(folder), code.hashes()
    for setting in ("loss", "wrap_envs"):
        if stored.get(setting) != current.get(setting):
            raise InputError(
                f"cannot resume {folder} with a different {setting}: its code, the constants that it uses or "
                "the version of Python are not those with which the run began; to go on from its weights, "
                "train a new run with the setting start_from"
            )


def _load_network(given: Any) -> tuple[str, Any]:
    """The name of a network, and its class unless that is built in."""
    from ..networks.loading import check_class, find_class

    network_class = find_class(given, trust=True) if isinstance(given, str) else check_class(given)
    for name, kind in KINDS.items():
        if kind.network_class == name_of(network_class):
            return name, None
    return name_of(network_class), network_class


def _load_function(setting: str, given: Any) -> Any:
    if isinstance(given, str) and not is_import_name(given):
        raise InputError(f"cannot import {given!r}; give `{setting}` as a function, or as its module:name")
    function = import_object(given, setting) if isinstance(given, str) else given
    if not callable(function):
        raise InputError(f"`{setting}` must be a function or its module:name, not {function!r:.100}")
    return function
