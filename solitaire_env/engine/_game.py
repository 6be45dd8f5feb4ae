"""`Game`: one game of solitaire, played by the rules and nothing else."""

from collections.abc import Callable, Iterable
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ._cards import MAX_CARDS, SUITS, Card, decode_card
from ._checks import InputError, check_integer
from ._deals import Cards, check_deal, encode_cards, fill_deck, parse_deck, shuffle
from ._jit import kernel
from ._layout import Layout, Pile, foundations, parse_layout
from ._legality import MAX_MOVES, Moves, list_moves
from ._memory import OwnsMemory
from ._moves import COLUMNS, PILES, RESERVE, IllegalMoveError, Move, decode_move, encode_move
from ._play import lay_out, play, refresh
from ._position import POSITION
from ._random import state_from
from ._refusals import explain
from ._rulebook import rulebook
from ._rules import Rules, describe_rules


class Game(OwnsMemory):
    """A game in progress.

    Args:
        rules: A variant's name, or a `Rules`.
        deal: A deal number from 0 to 2^63 − 1.
        deck: In place of `deal`, all the cards in dealing order.
    """

    _draw_png: ClassVar[Callable[["Game"], bytes]]  # supplied from above: the engine knows no drawing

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
        lay_out(rulebook(self._rules)[0], self._positions[0], self._deck)

    @staticmethod
    def parse(text: str, rules: str | Rules | None = None) -> "Game":
        """Read a position as `str(game)` writes it. `rules` stands in for a missing `rules:` line."""
        return game_from_layout(parse_layout(text, None if rules is None else Rules.of(rules)))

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
        count = _list_moves(rulebook(self._rules), self._positions, moves)
        return [decode_move(code) for code in moves[:count].tolist()]

    def play(self, move: Move | str) -> None:
        """Play a move, or raise `IllegalMoveError` with the reason and change nothing."""
        move = Move.parse(move)
        scratch = np.empty(MAX_MOVES, np.int16)
        if not _play_if_legal(rulebook(self._rules), self._positions, self._deck, encode_move(move), scratch):
            raise IllegalMoveError(f"cannot play {move}: {explain(self._layout(), move)}")

    def copy(self) -> "Game":
        return game_from_arrays(self._rules, self._positions, self._deck, self._deal)

    def redealt(self, seed: int) -> "Game":
        """A copy with the unseen cards sorted and then shuffled, for planning without peeking."""
        game = game_from_arrays(self._rules, self._positions, self._deck, deal=None)
        game._stock().sort()
        shuffle(game._stock(), state_from(check_integer("seed", seed, 0)))
        return game

    def __copy__(self) -> "Game":
        return self.copy()

    def __eq__(self, other: object) -> bool:
        """Games are equal if their rules, positions and stocks are, however they got there."""
        return self._layout() == other._layout() if isinstance(other, Game) else NotImplemented

    def __str__(self) -> str:
        return str(self._layout())

    def __repr__(self) -> str:
        deal = "" if self._deal is None else f", deal {self._deal}"
        progress = f"{self.foundation_cards} cards up, {self.stock_size} in stock"
        return f"<Game {describe_rules(self._rules)}{deal}: {progress}>"

    def _repr_png_(self) -> bytes:
        return Game._draw_png(self)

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


def game_from_arrays(rules: Rules, positions: NDArray[np.void], deck: Cards, deal: int | None) -> Game:
    """A game with its own copy of an array of one position, and of the deck."""
    game = Game.__new__(Game)
    game._rules, game._positions, game._deck, game._deal = rules, positions.copy(), deck.copy(), deal
    return game


def game_arrays(game: Game) -> tuple[NDArray[np.void], Cards]:
    """The game's own array of one position, and its deck."""
    return game._positions, game._deck


def game_from_layout(layout: Layout) -> Game:
    layout.check()
    rules, piles = layout.rules, [*layout.tableau, layout.reserve]
    positions, deck = np.zeros(1, POSITION), np.zeros(MAX_CARDS, np.int8)
    position = positions[0]
    position["starts"][1:] = np.cumsum([len(pile) for pile in piles])
    position["cards"][: position["starts"][PILES]] = encode_cards(chain(*piles))
    position["foundations"].flat = [len(pile) for pile in foundations(layout.foundation_tops)]
    position["stock_size"] = len(layout.stock)
    deck[rules.deck_size - len(layout.stock) : rules.deck_size] = encode_cards(layout.stock)
    refresh(rulebook(rules)[0], position)
    return game_from_arrays(rules, positions, deck, deal=None)


@kernel
def _list_moves(books: NDArray[np.void], positions: NDArray[np.void], moves: Moves) -> int:
    return list_moves(books[0], positions[0], moves)


@kernel
def _play_if_legal(
    books: NDArray[np.void], positions: NDArray[np.void], deck: Cards, move: int, moves: Moves
) -> bool:
    for index in range(list_moves(books[0], positions[0], moves)):
        if moves[index] == move:
            play(books[0], positions[0], deck, move)
            return True
    return False
