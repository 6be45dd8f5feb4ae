"""`Rules`, the named variants, the action table, and the record in which kernels read the rules."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .cards import MAX_CARDS, PACK_SIZE, RANKS, decode_card
from .checks import InputError, check_choice, check_flag, check_integer
from .compiler import Records, dtype_of, member
from .moves import COLUMNS, MAX_RUN, MOVE_CODES, Move, encode_move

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
        if not changes:
            return variant
        return dataclasses.replace(variant, **changes)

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
    words = text.lower().split()
    name = words[0] if words else ""
    changes: dict[str, Any] = {}
    for word in words[1:]:
        key, _, value = word.partition("=")
        changes[key] = _parse_value(value)
    return Rules.of(name, **changes)


def _parse_value(text: str) -> int | bool | str:
    if text.isdecimal():
        return int(text)
    if text in ("true", "false"):
        return text == "true"
    return text


_STOCK_LIMITS = {"never": -1, "stock-empty": 0, "anytime": MAX_CARDS}


@cache
def action_moves(rules: Rules) -> tuple[Move, ...]:
    """The action table: every move that the rules could ever allow. A move's index is its action."""
    columns = range(COLUMNS)
    longest_move = MAX_RUN if rules.move_runs else 1
    counts = range(1, longest_move + 1)
    moves = [Move(a, b, count) for a in columns for b in columns if a != b for count in counts]
    moves += [Move(column, "foundation") for column in columns]
    if rules.reserve != "never":
        moves += [Move(column, "reserve", count) for column in columns for count in counts]
        moves += [Move("reserve", column, count) for column in columns for count in counts]
        moves += [Move("reserve", "foundation")]
    if rules.take_back != "never":
        cards = [decode_card(code) for code in range(1, PACK_SIZE + 1)]
        moves += [Move("foundation", column, card=card) for card in cards for column in columns]
    return (*moves, Move.parse("deal"))


MAX_ACTIONS = len(action_moves(Rules(reserve="anytime")))


class CompiledRules:
    """The fields of `Rules` as numbers, and the action table in both directions."""

    opening_rows: int = member(np.int64)
    ranks: int = member(np.int64)
    deck_size: int = member(np.int64)
    longest_move: int = member(np.int64)
    alternate_colours: bool = member(np.bool_)
    kings_only: bool = member(np.bool_)
    deal_waits: bool = member(np.bool_)  # Dealing a row is allowed only when no forward move is left.
    # Moves to the reserve, and moves back from a foundation, are allowed while the stock has at most this
    # number of cards. -1 means never.
    reserve_stock: int = member(np.int64)
    take_back_stock: int = member(np.int64)
    move_of_action: NDArray[np.int16] = member(np.int16, MAX_ACTIONS)
    action_of_move: NDArray[np.int16] = member(np.int16, MOVE_CODES)


@cache
def compile_rules(rules: Rules) -> Records:
    """An array of one `CompiledRules`."""
    codes = [encode_move(move) for move in action_moves(rules)]
    records = np.zeros(1, dtype_of(CompiledRules))
    compiled: CompiledRules = records.view(np.recarray)[0]
    compiled.opening_rows = rules.opening_rows
    compiled.ranks = rules.ranks
    compiled.deck_size = rules.deck_size
    compiled.longest_move = MAX_RUN if rules.move_runs else 1
    compiled.alternate_colours = rules.build == "alternate-colour"
    compiled.kings_only = rules.empty_column == "king"
    compiled.deal_waits = rules.deal_when == "stuck"
    compiled.reserve_stock = _STOCK_LIMITS[rules.reserve]
    compiled.take_back_stock = _STOCK_LIMITS[rules.take_back]
    compiled.move_of_action[: len(codes)] = codes
    compiled.action_of_move[codes] = np.arange(len(codes))
    return records
