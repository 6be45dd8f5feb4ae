"""The two classes from which `gym.make` builds a `Text` id.

`gym.make` gives every keyword to the innermost env, then adds the time limit, and then the id's wrappers.
The time limit counts moves only if `TextInterface` is outside it, so the env holds the text options for it.
"""

from typing import Any, cast

import gymnasium as gym

from ...core.options import resolve_options
from ...engine.rules import Rules
from ..single import SolitaireEnv
from .interface import TextInterface

_TEXT_OPTIONS = ("show_rules", "show_moves", "max_illegal_replies")
_ENV_ARGUMENTS = ("deals", "render_mode")


class EnvWithTextOptions(SolitaireEnv):
    """A `SolitaireEnv` that also takes the keywords of `TextInterface`."""

    def __init__(self, variant: str | Rules = "titan", **keywords: Any) -> None:
        self.text_options = {name: keywords.pop(name) for name in _TEXT_OPTIONS if name in keywords}
        arguments = {name: keywords.pop(name) for name in _ENV_ARGUMENTS if name in keywords}
        resolve_options(variant, keywords, *_ENV_ARGUMENTS, *_TEXT_OPTIONS)  # Its errors list all keywords.
        super().__init__(variant, **arguments, **keywords)


class RegisteredTextInterface(TextInterface):
    """A `TextInterface` that takes its options from the env, so that the spec holds them only once."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env, **cast(EnvWithTextOptions, env.unwrapped).text_options)
