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
    """The rules of a game. They are immutable, and the defaults are those of Titan.

    A run is a sequence of cards in which each is built on the one before.

    Attributes:
        opening_rows: The number of rows of eight cards that are dealt before the first move.
        build: A column's top card accepts a card that is one rank lower, and either of the other colour
            (`"alternate-colour"`) or of any suit (`"any-suit"`).
        move_runs: Whether a run moves whole or in part, or only single cards move.
        empty_column: An empty column accepts any card or run (`"any"`), or only one that starts with a
            King (`"king"`).
        reserve: When a card, or a run if runs move, may go to the empty reserve: `"never"`, `"anytime"` or
            `"stock-empty"`.
        take_back: When a foundation's top card may return to a column. The values are those of `reserve`.
        deal_when: A row may be dealt at any time (`"anytime"`), or only when no forward move is left
            (`"stuck"`). A forward move goes to a foundation, or moves a pile's whole top run onto a card.
        ranks: The number of ranks in each suit, from 2 to 13. The highest rank acts as the King.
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
        for name, value in plain.items():  # NumPy scalars cannot be written as JSON.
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
        """Return a variant or a `Rules` with some fields changed, as in `Rules.of("titan", ranks=5)`."""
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
"""The rules of each named variant: `"titan"`, `"imperial-guards"`, `"imperial-guards-classic"`,
`"miss-milligan"` and `"giant"`. The mapping is read-only."""


def nearest_variant(rules: Rules) -> tuple[str, dict[str, Any]]:
    """The name of the variant that is closest to `rules`, and the fields in which `rules` differs from it."""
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
