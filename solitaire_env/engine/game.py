"""One game of solitaire, played by the rules and nothing else."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Self, TypeVar

import numpy as np

from ..unpickling import Restorable
from .cards import MAX_CARDS, SUITS, Card, decode_card
from .checks import InputError, check_integer
from .compiled_rules import compile_rules
from .compiler import Records, kernel
from .deals import Cards, check_deal, encode_cards, fill_deck, parse_deck, shuffle
from .layout import Layout, Pile, foundations, parse_layout
from .legality import MAX_MOVES, Moves, list_moves
from .moves import COLUMNS, PILES, RESERVE, IllegalMoveError, Move, decode_move, encode_move
from .play import lay_out, play, refresh
from .position import POSITION
from .random import state_from
from .refusals import explain
from .rules import Rules, describe_rules

AnyGame = TypeVar("AnyGame", bound="BaseGame")


class BaseGame(Restorable):
    """All of `Game` but its picture, which the engine cannot draw."""

    def __init__(
        self,
        rules: str | Rules = "titan",
        *,
        deal: int | None = None,
        deck: str | Iterable[str | Card] | None = None,
    ) -> None:
        if (deal is None) == (deck is None):
            raise InputError("give a game either a deal number or a deck")
        self._rules = Rules.of(rules)
        self._deal = None if deal is None else check_deal(deal)
        self._deck: Cards = np.zeros(MAX_CARDS, np.int8)
        self._positions = np.zeros(1, POSITION)
        if deck is None:
            fill_deck(self._deck, self._rules.ranks, check_deal(deal))
        else:
            self._deck[: self._rules.deck_size] = encode_cards(parse_deck(self._rules, deck))
        lay_out(compile_rules(self._rules)[0], self._positions[0], self._deck)

    @classmethod
    def parse(cls, text: str, rules: str | Rules | None = None) -> Self:
        """Read a position as `str(game)` writes it. `rules` stands in for a missing `rules:` line."""
        return game_from_layout(cls, parse_layout(text, None if rules is None else Rules.of(rules)))

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def deal(self) -> int | None:
        """The deal number, or None if the game did not come from one."""
        return self._deal

    @property
    def tableau(self) -> tuple[Pile, ...]:
        """The eight columns, bottom card first."""
        return self._piles()[:COLUMNS]

    @property
    def reserve(self) -> Pile:
        return self._piles()[RESERVE]

    @property
    def foundations(self) -> tuple[Pile, ...]:
        """The eight foundations, Ace first: two each for C, D, H and S, the higher of a pair first."""
        return foundations(self._foundation_tops())

    @property
    def foundation_cards(self) -> int:
        return int(self._positions["foundations"].sum())

    @property
    def stock_size(self) -> int:
        return int(self._positions["stock_size"][0])

    @property
    def won(self) -> bool:
        return self.foundation_cards == self._rules.deck_size

    def legal_moves(self) -> list[Move]:
        """Every move that the rules allow now; none once the game is won."""
        moves = np.empty(MAX_MOVES, np.int16)
        count = _list_moves(compile_rules(self._rules), self._positions, moves)
        return [decode_move(code) for code in moves[:count].tolist()]

    def play(self, move: Move | str) -> None:
        """Play a move, or raise `IllegalMoveError` with the reason and change nothing."""
        move = Move.parse(move)
        scratch = np.empty(MAX_MOVES, np.int16)
        if not _play_if_legal(
            compile_rules(self._rules), self._positions, self._deck, encode_move(move), scratch
        ):
            raise IllegalMoveError(f"cannot play {move}: {explain(self._layout(), move)}")

    def copy(self) -> Self:
        game = game_from_arrays(type(self), self._rules, self._positions, self._deck, self._deal)
        vars(game).update(vars(self) | vars(game))  # Attributes that a user added are shared.
        return game

    def redealt(self, seed: int) -> Self:
        """A copy with the unseen cards sorted and then shuffled, for planning without peeking."""
        game = BaseGame.copy(self)
        game._deal = None
        game._stock().sort()
        shuffle(game._stock(), state_from(check_integer("seed", seed, 0)))
        return game

    def __copy__(self) -> Self:
        return self.copy()

    def __eq__(self, other: object) -> bool:
        """Games are equal if their rules, positions and stocks are, however they got there."""
        return self._layout() == other._layout() if isinstance(other, BaseGame) else NotImplemented

    def __str__(self) -> str:
        return str(self._layout())

    def __repr__(self) -> str:
        deal = "" if self._deal is None else f", deal {self._deal}"
        progress = f"{self.foundation_cards} cards up, {self.stock_size} in stock"
        return f"<Game {describe_rules(self._rules)}{deal}: {progress}>"

    def _stock(self) -> Cards:
        return self._deck[self._rules.deck_size - self.stock_size : self._rules.deck_size]

    def _piles(self) -> tuple[Pile, ...]:
        cards, starts = self._positions["cards"][0].tolist(), self._positions["starts"][0].tolist()
        return tuple(tuple(map(decode_card, cards[start:end])) for start, end in pairwise(starts))

    def _foundation_tops(self) -> Pile:
        pairs = zip(SUITS, self._positions["foundations"][0].tolist(), strict=True)
        return tuple(Card(rank, suit) for suit, pair in pairs for rank in pair if rank)

    def _layout(self) -> Layout:
        stock = tuple(map(decode_card, self._stock().tolist()))
        return Layout(self._rules, self.tableau, self.reserve, self._foundation_tops(), stock)


def game_from_arrays(
    kind: type[AnyGame], rules: Rules, positions: Records, deck: Cards, deal: int | None
) -> AnyGame:
    """A game with its own copy of an array of one position, and of the deck."""
    game = kind.__new__(kind)
    game._rules, game._positions, game._deck, game._deal = rules, positions.copy(), deck.copy(), deal
    return game


def game_arrays(game: BaseGame) -> tuple[Records, Cards]:
    """The game's own array of one position, and its deck."""
    return game._positions, game._deck


def game_from_layout(kind: type[AnyGame], layout: Layout) -> AnyGame:
    layout.check()
    rules, piles = layout.rules, [*layout.tableau, layout.reserve]
    positions, deck = np.zeros(1, POSITION), np.zeros(MAX_CARDS, np.int8)
    position = positions[0]
    position["starts"][1:] = np.cumsum([len(pile) for pile in piles])
    position["cards"][: position["starts"][PILES]] = encode_cards(chain(*piles))
    position["foundations"].flat = [len(pile) for pile in foundations(layout.foundation_tops)]
    position["stock_size"] = len(layout.stock)
    deck[rules.deck_size - len(layout.stock) : rules.deck_size] = encode_cards(layout.stock)
    refresh(compile_rules(rules)[0], position)
    return game_from_arrays(kind, rules, positions, deck, deal=None)


@kernel
def _list_moves(compiled: Records, positions: Records, moves: Moves) -> int:
    return list_moves(compiled[0], positions[0], moves)


@kernel
def _play_if_legal(compiled: Records, positions: Records, deck: Cards, move: int, moves: Moves) -> bool:
    for index in range(list_moves(compiled[0], positions[0], moves)):
        if moves[index] == move:
            play(compiled[0], positions[0], deck, move)
            return True
    return False
