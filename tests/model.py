"""A plain, slow model of the rules and of the mask. It shares no code with the engine. Cards are strings."""

import copy
from itertools import pairwise

RANKS = "A23456789TJQK"


def rank(card):
    return RANKS.index(card[0]) + 1


def splitmix64(state):
    while True:
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def deck_of(deal, ranks=13):
    deck = [r + suit for suit in "CDHS" for r in RANKS[:ranks]] * 2
    draws = splitmix64(deal)
    for i in range(len(deck) - 1, 0, -1):
        j = next(draws) % (i + 1)
        deck[i], deck[j] = deck[j], deck[i]
    return deck


class Model:
    def __init__(self, rules, deck):
        self.rules = rules
        self.stock = list(deck)
        self.piles = {f"t{n}": [] for n in range(8)} | {"r": []}
        self.foundations = {suit: [0, 0] for suit in "CDHS"}
        for _ in range(rules.opening_rows):
            self.play("deal")

    @property
    def columns(self):
        return [self.piles[f"t{n}"] for n in range(8)]

    @property
    def won(self):
        return not self.stock and not any(self.piles.values())

    def builds(self, card, parent):
        colours_fit = self.rules.build == "any-suit" or (card[1] in "DH") != (parent[1] in "DH")
        return rank(card) + 1 == rank(parent) and colours_fit

    def is_open(self, when):
        return when == "anytime" or (when == "stock-empty" and not self.stock)

    def columns_taking(self, card):
        may_start = self.rules.empty_column == "any" or rank(card) == self.rules.ranks
        return [
            f"t{n}"
            for n, pile in enumerate(self.columns)
            if (self.builds(card, pile[-1]) if pile else may_start)
        ]

    def moves_and_forward_moves(self):
        moves = set()
        forward = set()
        for name, pile in self.piles.items():
            if pile and rank(pile[-1]) - 1 in self.foundations[pile[-1][1]]:
                forward.add(f"{name}>f")
            for count in range(1, len(pile) + 1):
                card = pile[-count]
                built = count < len(pile) and self.builds(card, pile[-count - 1])
                for target in self.columns_taking(card):
                    (forward if self.piles[target] and not built else moves).add(f"{name}>{target}:{count}")
                if self.is_open(self.rules.reserve) and not self.piles["r"]:
                    moves.add(f"{name}>r:{count}")
                if not (built and self.rules.move_runs):
                    break
        if self.is_open(self.rules.take_back) and not self.won:
            tops = [RANKS[top - 1] + suit for suit, pair in self.foundations.items() for top in pair if top]
            moves |= {f"f{card}>{target}" for card in tops for target in self.columns_taking(card)}
        if self.stock and (self.rules.deal_when == "anytime" or not forward):
            moves.add("deal")
        return moves | forward, forward

    def legal_moves(self):
        return self.moves_and_forward_moves()[0]

    def play(self, move):
        if move == "deal":
            for column in self.columns:
                column.append(self.stock.pop(0))
            return
        source, target, *count = move.replace(">", ":").split(":")
        if source[0] == "f":
            cards = [source[1:]]
            pair = self.foundations[source[2]]
            pair[pair.index(rank(cards[0]))] -= 1
        else:
            count = int(count[0]) if count else 1
            cards = self.piles[source][-count:]
            del self.piles[source][-count:]
        if target == "f":
            pair = self.foundations[cards[0][1]]
            pair[pair.index(rank(cards[0]) - 1)] += 1
        else:
            self.piles[target] += cards

    def after(self, move):
        other = copy.copy(self)
        other.stock = list(self.stock)
        other.piles = {name: list(pile) for name, pile in self.piles.items()}
        other.foundations = {suit: list(pair) for suit, pair in self.foundations.items()}
        other.play(move)
        return other

    def position(self, ordered):
        columns = [tuple(column) for column in self.columns]
        return (
            tuple(columns if ordered and self.stock else sorted(columns)),
            tuple(self.piles["r"]),
            len(self.stock),
        )

    def mask(self, history, ordered):
        """The moves that the mask allows, given the positions since the last dealt row and this one."""
        legal, forward = self.moves_and_forward_moves()
        exempt = forward if self.stock and "deal" not in legal else set()
        recent = set(history[-256:])
        return {move for move in legal if self.after(move).position(ordered) not in recent} | exempt

    def settled(self):
        """Cards on the foundations, at the bottom of a column, or built on their parent."""
        built = sum(self.builds(b, a) for pile in self.piles.values() for a, b in pairwise(pile))
        return sum(map(sum, self.foundations.values())) + sum(map(bool, self.columns)) + built

    def lead_and_whole(self, pile, count):
        """The highest of the top `count` cards, and whether it starts the pile's top run."""
        return pile[-count], count == len(pile) or not self.builds(pile[-count], pile[-count - 1])

    def place_in_menu(self, move):
        """A move's sort key in the menu, and whether the move passes the menu's filter."""
        if move == "deal":
            return (2,), True
        source, target, *count = move.replace(">", ":").split(":")
        count = int(count[0]) if count else 1
        names = [*self.piles, "f"]
        onto_card = self.piles.get(target)
        if source[0] == "f":
            card = source[1:]
            piles = filter(None, self.piles.values())
            leads = [
                next(c for n in range(1, 14) for c, whole in [self.lead_and_whole(p, n)] if whole)
                for p in piles
            ]
            awaited = any(self.builds(lead, card) for lead in leads)
            return (7, -rank(card), "CDHS".index(card[1]), names.index(target)), bool(awaited and onto_card)
        card, whole = self.lead_and_whole(self.piles[source], count)
        single = not self.rules.move_runs
        kind = {"f": 0, "r": 4}.get(
            target, (1 if whole else 5) if onto_card else (3 if whole or single else 6)
        )
        first_empty = next((name for name, pile in self.piles.items() if not pile), None)
        reorders = source != "r" and count == len(self.piles[source])
        worthwhile = kind not in (3, 6) or (target == first_empty and not reorders)
        return (kind, -rank(card), count, names.index(target), names.index(source)), worthwhile

    def menu(self, mask, size):
        moves = sorted([move for move in mask if self.place_in_menu(move)[1]] or mask, key=self.place_in_menu)
        return [*moves[: size - 1], "deal"] if "deal" in moves[size:] else moves[:size]

    def is_winnable(self, limit):
        """Decide by exhaustive search. Returns None if `limit` positions are not enough."""
        seen = {self.position(ordered=True)}
        waiting = [self]
        while waiting and len(seen) < limit:
            if (model := waiting.pop()).won:
                return True
            for child in map(
                model.after, sorted(model.legal_moves(), key=lambda move: (move[-1] == "f", move))
            ):
                if (position := child.position(ordered=True)) not in seen:
                    seen.add(position)
                    waiting.append(child)
        return None if waiting else False
