"""One game of solitaire: the rules only, without actions, observations or rewards."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Self, TypeVar

import numpy as np

from ..unpickling import Restorable
from .cards import MAX_CARDS, SUITS, Card, decode_card
from .checks import InputError, check_integer
from .compiler import Records, kernel
from .deals import Cards, check_deal, fill_deck, shuffle, state_from
from .decks import encode_cards, parse_deck
from .layout import Layout, Pile, foundations, parse_layout
from .legality import MAX_MOVES, Moves, list_moves
from .moves import COLUMNS, PILES, RESERVE, IllegalMoveError, Move, decode_move, encode_move
from .play import lay_out, play, refresh
from .position import POSITION
from .refusals import explain
from .rules import Rules, compile_rules, describe_rules

AnyGame = TypeVar("AnyGame", bound="BaseGame")


class BaseGame(Restorable):
    """The implementation of `Game`, except for its picture, because the engine does not import `render`."""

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
        """Read a position in the format of `str(game)`, as a game without a deal number.

        Args:
            text: Lines of the form `label: value`. The labels are `rules`, `foundations`, `t0` to `t7`,
                `reserve` and `stock`. Without a `stock` line, all cards that the text does not name are the
                stock.
            rules: A variant's name or a `Rules`. It is required if the text has no `rules:` line.
        """
        return game_from_layout(cls, parse_layout(text, None if rules is None else Rules.of(rules)))

    @property
    def rules(self) -> Rules:
        """The rules of this game."""
        return self._rules

    @property
    def deal(self) -> int | None:
        """The deal number, or None if the game did not start from a numbered deal."""
        return self._deal

    @property
    def tableau(self) -> tuple[Pile, ...]:
        """The eight columns, each a tuple of `Card` with the bottom card first."""
        return self._piles()[:COLUMNS]

    @property
    def reserve(self) -> Pile:
        """The cards in the reserve, bottom card first. It is empty in a variant without a reserve."""
        return self._piles()[RESERVE]

    @property
    def foundations(self) -> tuple[Pile, ...]:
        """The eight foundations, Ace first: two each for C, D, H and S, the higher of a pair first."""
        return foundations(self._foundation_tops())

    @property
    def foundation_cards(self) -> int:
        """The number of cards on the foundations."""
        return int(self._positions["foundations"].sum())

    @property
    def stock_size(self) -> int:
        """The number of cards that have not been dealt yet."""
        return int(self._positions["stock_size"][0])

    @property
    def won(self) -> bool:
        """Whether every card is on a foundation."""
        return self.foundation_cards == self._rules.deck_size

    def legal_moves(self) -> list[Move]:
        """The moves that the rules allow, also those that repeat a position. A won game has none."""
        moves = np.empty(MAX_MOVES, np.int16)
        count = _list_moves(compile_rules(self._rules), self._positions, moves)
        return [decode_move(code) for code in moves[:count].tolist()]

    def play(self, move: Move | str) -> None:
        """Play a `Move`, or its text, such as `"t2>t5:3"`.

        An illegal move leaves the game unchanged, and raises an `IllegalMoveError` that gives the reason.
        """
        move = Move.parse(move)
        scratch = np.empty(MAX_MOVES, np.int16)
        rules = compile_rules(self._rules)
        if not _play_if_legal(rules, self._positions, self._deck, encode_move(move), scratch):
            raise IllegalMoveError(f"cannot play {move}: {explain(self._layout(), move)}")

    def copy(self) -> Self:
        """Return an independent copy of the game."""
        game = game_from_arrays(type(self), self._rules, self._positions, self._deck, self._deal)
        for name, value in vars(self).items():
            vars(game).setdefault(name, value)  # Attributes that a user added are shared.
        return game

    def redealt(self, seed: int) -> Self:
        """Determinize the game: return a copy with a shuffled stock and no deal number.

        The stock is sorted before `seed` shuffles it, so the result does not depend on its true order.
        """
        game = BaseGame.copy(self)
        game._deal = None
        game._stock().sort()
        shuffle(game._stock(), state_from(check_integer("seed", seed, 0)))
        return game

    def __copy__(self) -> Self:
        return self.copy()

    def __eq__(self, other: object) -> bool:
        """Games are equal if their rules, positions and stocks are equal, whatever moves led to them."""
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
        cards = self._positions["cards"][0].tolist()
        starts = self._positions["starts"][0].tolist()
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
    """Build a game from copies of `positions`, an array of one position, and of `deck`."""
    game = kind.__new__(kind)
    game._rules = rules
    game._positions = positions.copy()
    game._deck = deck.copy()
    game._deal = deal
    return game


def game_arrays(game: BaseGame) -> tuple[Records, Cards]:
    """The game's array of one position, and its deck. They are not copies."""
    return game._positions, game._deck


def game_from_layout(kind: type[AnyGame], layout: Layout) -> AnyGame:
    layout.check()
    rules = layout.rules
    piles = [*layout.tableau, layout.reserve]
    positions = np.zeros(1, POSITION)
    deck = np.zeros(MAX_CARDS, np.int8)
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
