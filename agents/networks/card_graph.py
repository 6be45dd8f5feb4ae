"""The graph that `CardNetwork` reads: a node for each visible card, and the relations between the cards.

The nodes of all games in a batch are the rows of one table. They are listed game by game and pile by pile,
from the bottom up, so the card under a card is in the previous row. The table may also have padding rows,
which affect no result. On a GPU, they fill each game to 104 rows, so that no shape depends on the position.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from solitaire_env import Rules, action_table
from solitaire_env.board.arrays import Array, indices, locate_cards
from solitaire_env.board.layout import HEIGHTS, STOCK_SIZE, TOP_RANKS
from solitaire_env.engine.cards import KING, MAX_CARDS, PACK_SIZE, SUITS, card_of, is_red, rank, suit
from solitaire_env.engine.moves import FOUNDATION, MAX_RUN, PILES

from .rows import rows_to_compute

TARGETS = FOUNDATION + 1
"""The number of piles: eight columns, the reserve, and the foundations, which count as one."""
PADDING = TARGETS
"""The pile of the padding rows."""

_PADDING_RANK = KING + 2  # No card is one rank above or below it.
_RANK_GROUPS = _PADDING_RANK + 2


class Nodes(NamedTuple):
    """The visible cards of a batch. Each tensor has one integer for each row."""

    games: int
    slot: Tensor  # the number of its row if each game were padded to 104 rows
    game: Tensor
    card: Tensor  # the card's code, or 0 for padding
    rank: Tensor
    suit: Tensor
    family: Tensor  # 0 or 1: a card builds on those of its own family that are one rank higher
    pile: Tensor
    height: Tensor  # the number of cards under it
    depth: Tensor  # the number of cards on top of it


class Relation(NamedTuple):
    """Each row sends a message to one group, and receives the sums of the messages of some groups."""

    groups: int
    sends_to: Tensor  # shape (rows,)
    receives_from: list[Tensor]  # each of shape (rows,)


class Edges(NamedTuple):
    """Several relations in one numbering of the groups, so that a layer passes all messages at once."""

    groups: int
    sends_to: Tensor  # `SENT` groups for each row, flattened
    receives_from: Tensor  # `RECEIVED` groups for each row, flattened


SENT = 3
"""The number of messages that a card sends: one for each relation."""
RECEIVED = 8
"""The number of sums that a card receives."""


def find_nodes(rules: Rules, boards: Tensor) -> Nodes:
    """The cards of the columns and the reserve, and the foundations' top cards if they can be taken back."""
    top_ranks: Array = boards[:, TOP_RANKS:STOCK_SIZE]
    top_cards: Array = card_of(top_ranks, indices(top_ranks.shape[1], like=boards) // 2)
    is_shown = (top_ranks > 0) & (rules.take_back != "never")
    is_shown = is_shown & (top_cards != top_cards.roll(1, dims=1))  # Equal top cards have the same actions.

    # Here, each foundation is a pile of one card or none.
    sizes = torch.cat([boards[:, HEIGHTS:TOP_RANKS], is_shown], dim=1)
    piles, heights = locate_cards(sizes)
    is_card = piles < sizes.shape[1]

    slot = rows_to_compute(is_card.flatten())
    game = slot // MAX_CARDS
    pile, height, is_card = (values.flatten()[slot] for values in (piles, heights, is_card))
    pile = pile * is_card  # Padding rows read the first pile, and are then set to 0.
    card_in_pile = boards[game, slot % MAX_CARDS]
    card_on_foundation = top_cards[game, (pile - PILES).clamp(min=0)]
    card: Array = torch.where(pile < PILES, card_in_pile, card_on_foundation) * is_card
    ranks, suits, families = _describe(rules, card)
    return Nodes(
        games=boards.shape[0],
        slot=slot,
        game=game,
        card=card,
        rank=ranks,
        suit=suits,
        family=families,
        pile=torch.where(is_card, pile.clamp(max=FOUNDATION), PADDING),
        height=height * is_card,
        depth=(sizes[game, pile] - 1 - height) * is_card,
    )


def _describe(rules: Rules, card: Array) -> tuple[Array, Array, Array]:
    """The rank, the suit and the family of each card."""
    if rules.build == "any-suit":
        return rank(card), suit(card), torch.zeros_like(card)
    return rank(card), suit(card), (rank(card) + is_red(card)) & 1


def find_edges(nodes: Nodes) -> Edges:
    """The three relations that `CardLayer` pictures."""
    relations = [
        _in_pile(nodes),
        _by_rank(nodes, nodes.family, families=2, steps=(1, -1)),
        _by_rank(nodes, nodes.suit, families=len(SUITS), steps=(-1, 0, 1)),
    ]
    groups = 0
    sends_to, receives_from = [], []
    for relation in relations:
        sends_to.append(groups + relation.sends_to)
        receives_from += [groups + group for group in relation.receives_from]
        groups += relation.groups
    return Edges(groups, torch.stack(sends_to, dim=1).flatten(), torch.stack(receives_from, dim=1).flatten())


def _in_pile(nodes: Nodes) -> Relation:
    """Each row is a group. A card receives from the cards under it and on it, and from the top card."""
    rows = nodes.card.shape[0]
    row = indices(rows, like=nodes.card)
    empty_group = rows + nodes.game
    under = torch.where(nodes.height > 0, row - 1, empty_group)
    on_top = torch.where(nodes.depth > 0, row + 1, empty_group)
    return Relation(rows + nodes.games, row, [under, on_top, row + nodes.depth])


def _by_rank(nodes: Nodes, family: Tensor, families: int, steps: tuple[int, ...]) -> Relation:
    """A group is one rank of a family. A card receives from the ranks that are `steps` above its own."""
    own_rank = torch.where(nodes.pile == PADDING, _PADDING_RANK, nodes.rank)
    group = (nodes.game * families + family) * _RANK_GROUPS + own_rank
    return Relation(nodes.games * families * _RANK_GROUPS, group, [group + step for step in steps])


def source_number(pile: Tensor, depth: Tensor, card: Tensor) -> Tensor:
    """A number for where a move starts: a depth in a pile, or else the code of a card on a foundation.

    It is 0 for a card that no action moves.
    """
    in_pile = PACK_SIZE + 1 + pile * MAX_RUN + depth
    return torch.where(pile < PILES, in_pile * (depth < MAX_RUN), card)


def actions_by_source(rules: Rules) -> Tensor:
    """The action for each `source_number` and each target. Where there is none, it is the last, `deal`."""
    source, target, count, card = torch.tensor(action_table(rules)[:-1], dtype=torch.int64, device="cpu").T
    deal = len(source)
    table: Tensor = source.new_full((PACK_SIZE + 1 + PILES * MAX_RUN, TARGETS), deal)
    table[source_number(source, count - 1, card), target] = indices(deal, like=table)
    return table
