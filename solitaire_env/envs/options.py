"""The options that the single and the batched environment share, checked in one place."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..engine.checks import InputError, KeywordError, check_choice, check_flag, check_integer, unknown
from ..engine.compiled_rules import action_moves, compile_rules
from ..engine.compiler import Records, dtype_of
from ..engine.rules import Rules
from ..features.menu import MAX_MENU_SIZE, MENU_SIZE
from .episode import Setup
from .observations import OBSERVATIONS

MAX_EPISODE_STEPS = 2000

RewardKind = Literal["progress", "shaped", "win"]
OnIllegal = Literal["ignore", "raise"]


@dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """What an environment shows, pays and offers. Each field is also a keyword of `gym.make`.

    Attributes:
        observation: `"board"`, all that a player sees as uint8; `"onehot"`, the same as floats; or
            `"menu"`, a few moves described by what they do, of which the action picks one.
        reward: `"progress"` pays for each foundation card and for the win, `"win"` for the win alone.
            `"shaped"` adds to `"progress"` the change in the number of cards that lie in order.
        allow_repeats: Whether the mask offers moves that return to a position seen since the last deal.
        perfect_information: Whether the observation shows the stock's order.
        on_illegal: Whether a masked action wastes a step or raises `IllegalMoveError`.
        menu_size: The menu's rows. None stands for the usual number, or for no menu.
    """

    observation: str = "board"
    reward: RewardKind = "progress"
    allow_repeats: bool = False
    perfect_information: bool = False
    on_illegal: OnIllegal = "ignore"
    menu_size: int | None = None

    def __post_init__(self) -> None:
        check_choice("observation", self.observation, OBSERVATIONS)
        check_choice("reward", self.reward, get_args(RewardKind))
        check_choice("on_illegal", self.on_illegal, get_args(OnIllegal))
        for name in ("allow_repeats", "perfect_information"):
            object.__setattr__(self, name, check_flag(name, getattr(self, name)))
        if self.observation == "menu":
            size = MENU_SIZE if self.menu_size is None else self.menu_size
            object.__setattr__(self, "menu_size", check_integer("menu_size", size, 1, MAX_MENU_SIZE))
            if self.perfect_information:
                raise InputError("the menu never shows the stock, so it cannot have perfect_information")
        elif self.menu_size is not None:
            raise InputError(f"menu_size is for observation='menu', not {self.observation!r}")


def option_keywords(options: EnvOptions) -> dict[str, Any]:
    """The options as they are stored, which is without a `menu_size` unless there is a menu."""
    return {name: value for name, value in dataclasses.asdict(options).items() if value is not None}


def resolve_options(
    variant: str | Rules | Mapping[str, Any], keywords: Mapping[str, Any], *own: str
) -> tuple[Rules, EnvOptions]:
    """Turn an environment's keywords into its rules and options. Errors also name the caller's `own`."""
    known = [*(field.name for field in dataclasses.fields(EnvOptions)), "rules", "deal_when"]
    for name in keywords:
        if name not in known:
            raise KeywordError(
                f"unexpected keyword argument {name!r}: {unknown('option', name, [*known, *own])}"
            )
    if isinstance(variant, Mapping):  # This is how a spec's JSON stores a `Rules`.
        variant = Rules.of(Rules(), **variant)
    options = dict(keywords)
    given, deal_when = options.pop("rules", None), options.pop("deal_when", None)
    if not isinstance(given, Rules | Mapping | None):
        raise InputError(f"rules must be a Rules or a mapping of its fields, not {given!r}")
    changes = dataclasses.asdict(given) if isinstance(given, Rules) else dict(given or {})
    if deal_when is not None and changes.setdefault("deal_when", deal_when) != deal_when:
        raise InputError(f"deal_when={deal_when!r} conflicts with the rules' {changes['deal_when']!r}")
    return Rules.of(variant, **changes), EnvOptions(**options)


def step_limit(max_episode_steps: int | None) -> int:
    """The limit as kernels take it. None and −1, Gymnasium's words for no limit, are never reached."""
    if max_episode_steps is None or max_episode_steps == -1:
        return 2**62
    return check_integer("max_episode_steps", max_episode_steps, 1, 2**62)


def compile_setup(rules: Rules, options: EnvOptions, max_episode_steps: int | None = None) -> Records:
    """An array of one `Setup`."""
    setups = np.zeros(1, dtype_of(Setup))
    setup: Setup = setups.view(np.recarray)[0]
    setup.rules, setup.step_limit = compile_rules(rules)[0], step_limit(max_episode_steps)
    setup.pay_progress, setup.pay_shaping = options.reward != "win", options.reward == "shaped"
    setup.allow_repeats, setup.perfect_information = options.allow_repeats, options.perfect_information
    setup.menu_size = options.menu_size or 0
    return setups


def spaces_for(rules: Rules, options: EnvOptions) -> tuple[Box, Discrete[np.int64]]:
    """The spaces of one game's observations and actions."""
    setup = compile_setup(rules, options).view(np.recarray)[0]
    return OBSERVATIONS[options.observation].space(setup), Discrete(
        options.menu_size or len(action_moves(rules))
    )


def env_id(variant: str, *, menu: bool = False) -> str:
    return f"solitaire/{variant.title().replace('-', '')}{'Menu' * menu}-v0"
