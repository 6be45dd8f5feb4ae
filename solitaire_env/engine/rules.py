"""`Rules`, and the table of named variants."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, get_args

from .cards import RANKS
from .checks import InputError, check_choice, check_flag, check_integer

Build = Literal["alternate-colour", "any-suit"]
EmptyColumn = Literal["any", "king"]
When = Literal["never", "anytime", "stock-empty"]
DealWhen = Literal["anytime", "stuck"]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The rules of a game. The defaults are Titan's.

    Attributes:
        opening_rows: Rows of eight cards dealt before the first move.
        build: Which card one rank lower may go on a column's top card.
        move_runs: Whether a run moves whole or in part, or only single cards move.
        empty_column: What an empty column takes: anything, or only a King or a King-led run.
        reserve: When a card (or a run, if runs move) may go to the empty reserve.
        take_back: When a foundation's top card may return to a column.
        deal_when: `"stuck"` makes dealing wait until no forward move is left.
        ranks: Ranks in each suit. Below 13 the pack is short, and its top rank acts as King.
    """

    opening_rows: int = 3
    build: Build = "alternate-colour"
    move_runs: bool = True
    empty_column: EmptyColumn = "any"
    reserve: When = "never"
    take_back: When = "anytime"
    deal_when: DealWhen = "anytime"
    ranks: int = 13

    def __post_init__(self) -> None:
        plain = {
            "ranks": check_integer("ranks", self.ranks, 2, len(RANKS)),
            "opening_rows": check_integer("opening_rows", self.opening_rows, 1),
            "move_runs": check_flag("move_runs", self.move_runs),
        }
        for name, value in plain.items():  # NumPy scalars would not survive JSON
            object.__setattr__(self, name, value)
        if self.ranks <= self.opening_rows:
            raise InputError(f"ranks ({self.ranks}) must exceed opening_rows ({self.opening_rows})")
        check_choice("build", self.build, get_args(Build))
        check_choice("empty_column", self.empty_column, get_args(EmptyColumn))
        check_choice("reserve", self.reserve, get_args(When))
        check_choice("take_back", self.take_back, get_args(When))
        check_choice("deal_when", self.deal_when, get_args(DealWhen))

    @staticmethod
    def of(variant: "str | Rules", /, **changes: Any) -> "Rules":
        """A variant's rules with some fields changed, as in `Rules.of("titan", ranks=5)`."""
        if not isinstance(variant, Rules):
            check_choice("variant", variant, VARIANTS)
            variant = VARIANTS[variant]
        for name in changes:
            check_choice("rule", name, (field.name for field in dataclasses.fields(Rules)))
        return dataclasses.replace(variant, **changes) if changes else variant

    @property
    def deck_size(self) -> int:
        """The number of cards in play: 104 with full packs."""
        return 8 * self.ranks


VARIANTS: Mapping[str, Rules] = MappingProxyType(
    {
        "titan": Rules(),
        "imperial-guards": Rules(
            opening_rows=1, build="any-suit", move_runs=False, reserve="anytime", take_back="never"
        ),
        "imperial-guards-classic": Rules(opening_rows=1, reserve="stock-empty", take_back="never"),
        "miss-milligan": Rules(opening_rows=1, empty_column="king", reserve="stock-empty", take_back="never"),
        "giant": Rules(opening_rows=1, take_back="stock-empty"),
    }
)


def nearest_variant(rules: Rules) -> tuple[str, dict[str, Any]]:
    """The variant that differs least from `rules`, and the fields that turn it into them."""
    fields = dataclasses.asdict(rules)
    changes = {
        name: {key: value for key, value in fields.items() if getattr(variant, key) != value}
        for name, variant in VARIANTS.items()
    }
    return min(changes.items(), key=lambda item: len(item[1]))


def describe_rules(rules: Rules) -> str:
    """The rules in a few words, as in `titan ranks=5`."""
    name, changes = nearest_variant(rules)
    return " ".join([name, *(f"{key}={value}" for key, value in changes.items())])


def parse_rules(text: str) -> Rules:
    """The inverse of `describe_rules`."""
    name, *words = text.lower().split() or [""]
    changes: dict[str, Any] = {}
    for word in words:
        key, _, value = word.partition("=")
        changes[key] = int(value) if value.isdecimal() else {"true": True, "false": False}.get(value, value)
    return Rules.of(name, **changes)
