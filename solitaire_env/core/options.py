"""The options that the single and the vector env share, and their validation."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from ..engine.checks import InputError, KeywordError, check_choice, check_flag, check_integer, unknown
from ..engine.compiler import Records, dtype_of
from ..engine.rules import Rules, action_moves, compile_rules
from ..features.menu import MAX_MENU_SIZE
from .episode import NO_LIMIT, Setup
from .observations import OBSERVATIONS

MAX_EPISODE_STEPS = 2000

RewardKind = Literal["progress", "shaped", "win"]
OnIllegal = Literal["ignore", "raise"]


@dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """The options for observations, rewards and the action mask. Each is also a keyword of `gym.make`.

    Attributes:
        observation: `"board"` is all visible information as uint8. `"onehot"` encodes the position as float32
            values from 0 to 1. `"menu"` is the features of a few candidate moves, and the action selects one
            of those moves. `"features"` is the same with the stronger features that the `ppo` agent sees.
        reward: `"progress"` gives 1 / deck size for each card that goes to a foundation, and 1 for the win.
            `"win"` gives only the 1 for the win. `"shaped"` adds to `"progress"` a potential-based term: the
            change in the number of cards that lie in order.
        allow_repeats: Whether the mask allows moves that repeat a position seen since the last row was dealt.
        perfect_information: Whether the observation includes the order of the stock.
        on_illegal: A masked action either uses a step without changing the game (`"ignore"`), or raises
            `IllegalMoveError` (`"raise"`).
        menu_size: The number of moves that `"menu"` or `"features"` lists; None selects 8 and 16. It must
            be None for the other observations.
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
        default_size = OBSERVATIONS[self.observation].menu_size
        if default_size is not None:
            size = default_size if self.menu_size is None else self.menu_size
            object.__setattr__(self, "menu_size", check_integer("menu_size", size, 1, MAX_MENU_SIZE))
            if self.perfect_information:
                raise InputError("the menu never shows the stock, so it cannot have perfect_information")
        elif self.menu_size is not None:
            raise InputError(f"menu_size is for observation='menu' or 'features', not {self.observation!r}")


def option_keywords(options: EnvOptions) -> dict[str, Any]:
    """The options as a dict to store. It has a `menu_size` only if the observation has a menu."""
    return {name: value for name, value in dataclasses.asdict(options).items() if value is not None}


def resolve_options(
    variant: str | Rules | Mapping[str, Any], keywords: Mapping[str, Any], *own: str
) -> tuple[Rules, EnvOptions]:
    """Convert an env's keyword arguments to its rules and options.

    `own` names the caller's other keywords, which the error message for an unknown keyword also lists.
    """
    known = [*(field.name for field in dataclasses.fields(EnvOptions)), "rules", "deal_when"]
    for name in keywords:
        if name not in known:
            raise KeywordError(
                f"unexpected keyword argument {name!r}: {unknown('option', name, [*known, *own])}"
            )
    if isinstance(variant, Mapping):  # This is how a spec's JSON stores a `Rules`.
        variant = Rules.of(Rules(), **variant)
    options = dict(keywords)
    given = options.pop("rules", None)
    deal_when = options.pop("deal_when", None)
    if not isinstance(given, Rules | Mapping | None):
        raise InputError(f"rules must be a Rules or a mapping of its fields, not {given!r}")
    changes = dataclasses.asdict(given) if isinstance(given, Rules) else dict(given or {})
    if deal_when is not None:
        if changes.get("deal_when", deal_when) != deal_when:
            raise InputError(f"deal_when={deal_when!r} conflicts with the rules' {changes['deal_when']!r}")
        changes["deal_when"] = deal_when
    return Rules.of(variant, **changes), EnvOptions(**options)


def step_limit(max_episode_steps: int | None) -> int:
    """The step limit as an integer. None and −1 mean no limit in Gymnasium, and become a huge number."""
    if max_episode_steps is None or max_episode_steps == -1:
        return NO_LIMIT
    return check_integer("max_episode_steps", max_episode_steps, 1, NO_LIMIT)


def compile_setup(
    rules: Rules, options: EnvOptions, max_episode_steps: int | None = None, patience: int | None = None
) -> Records:
    """An array of one `Setup`."""
    setups = np.zeros(1, dtype_of(Setup))
    setup: Setup = setups.view(np.recarray)[0]
    setup.rules = compile_rules(rules)[0]
    setup.step_limit = step_limit(max_episode_steps)
    setup.patience = NO_LIMIT if patience is None else check_integer("patience", patience, 1, NO_LIMIT)
    setup.action_count = options.menu_size or len(action_moves(rules))
    setup.pay_progress = options.reward != "win"
    setup.pay_shaping = options.reward == "shaped"
    setup.allow_repeats = options.allow_repeats
    setup.perfect_information = options.perfect_information
    setup.menu_size = options.menu_size or 0
    return setups


def env_id(variant: str, *, menu: bool = False) -> str:
    name = variant.title().replace("-", "")
    suffix = "Menu" if menu else ""
    return f"solitaire/{name}{suffix}-v0"
