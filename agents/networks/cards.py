"""`CardNetwork`: a graph network that learns from the cards alone.

    board ─► CardEmbedding ─► CardLayer × layers ─► PileLayer ─► PositionLayer ─► critic ─► value
                                     │ cards            │ piles        │ position
                                     └──────────────────┴──────────────┴────────► MoveScorer ─► logits

`card_graph.py` finds the cards and their relations. No layer knows a column's number or a suit's name, so
reordering the columns or renaming the suits permutes the logits in the same way. No layer has a bias, because
the one-hot inputs provide constants, and because `torch.optim.Muon` takes only matrices.
"""

import torch
from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.arrays import indices
from solitaire_env.board.layout import BOARD_SIZE, HEIGHTS, STOCK_SIZE, TOP_RANKS, UNSEEN
from solitaire_env.engine.cards import FOUNDATIONS, KING, MAX_CARDS, SUITS
from solitaire_env.engine.checks import check_integer
from solitaire_env.engine.moves import COLUMNS, FOUNDATION, RESERVE

from .card_graph import (
    PADDING,
    RECEIVED,
    SENT,
    TARGETS,
    Edges,
    Nodes,
    actions_by_source,
    find_edges,
    find_nodes,
    source_number,
)
from .one_hot import OneHot
from .policy import PolicyNetwork
from .rows import rows_to_compute

_PILE_KINDS = (COLUMNS - 1, FOUNDATION)  # Clipping to these limits makes all columns the same kind.
_PILE_GROUPS = PADDING + 1
_COVERED_CARDS = 4  # A sum over the covered cards of a pile is divided by this typical count.


class CardNetwork(PolicyNetwork):
    """A graph network for the `"board"` observation and the full action table, under any rules.

    It knows which cards lie on, build on and follow which, and nothing else about the game. It ignores the
    order of the stock, even if the board shows it. The shapes of its weights do not depend on the rules.

    Args:
        width: The length of the vector of a card or a pile.
        message_width: The length of a message between cards.
        layers: The number of rounds of messages.
    """

    observation = "board"
    supports_bfloat16 = True
    supports_cuda_graphs = True

    def __init__(
        self, rules: Rules, options: EnvOptions, *, width: int = 32, message_width: int = 8, layers: int = 2
    ) -> None:
        super().__init__(rules, options)
        width = check_integer("width", width, 2, 1024)
        message_width = check_integer("message_width", message_width, 1, 1024)
        layers = check_integer("layers", layers, 0, 32)
        self.embedding = CardEmbedding(width)
        self.card_layers = nn.ModuleList(CardLayer(width, message_width) for _ in range(layers))
        self.pile_layer = PileLayer(width)
        self.position_layer = PositionLayer(width)
        self.scorer = MoveScorer(rules, width)
        self.critic = _perceptron(4 * width, 2 * width, 1, last_gain=0.1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, of shape (n, actions), and the values, of shape (n,), for n boards."""
        boards = observations.long()
        nodes = find_nodes(self.rules, boards)
        edges = find_edges(nodes)

        cards = self.embedding(boards, nodes)
        for layer in self.card_layers:
            cards = layer(cards, edges)
        piles = self.pile_layer(boards, nodes, cards)
        position = self.position_layer(boards, piles)
        return self.scorer(masks, nodes, cards, piles, position), self.critic(position)[:, 0]


class CardEmbedding(nn.Module):
    """A card's first vector, from one-hot codes of what it is and where it lies."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.one_hot = OneHot(
            rank=(1, KING),
            pile=_PILE_KINDS,
            height=(0, 2),
            depth=(0, 7),
            depth_in_runs=(0, 5),
            ranks_above_high_foundation=(-1, 6),
            ranks_above_low_foundation=(1, 8),
            ranks_below_card_under=(-3, 4),
            is_built=(0, 1),
            unseen_copies=(0, 2),
            empty_columns=(0, 2),
            stock_rows=(0, 4),
        )
        self.hidden = _hidden(self.one_hot.width, width)

    def forward(self, boards: Tensor, nodes: Nodes) -> Tensor:
        # The card under a card is in the previous row, which `roll(1)` selects.
        ranks_below_card_under = (nodes.rank.roll(1) - nodes.rank) * (nodes.height > 0)
        is_built = (ranks_below_card_under == 1) & (nodes.family.roll(1) == nodes.family)
        run_number = (~is_built).cumsum(0)
        top_of_pile = indices(nodes.card.shape[0], like=boards) + nodes.depth
        high_foundation = TOP_RANKS + 2 * nodes.suit
        codes = self.one_hot(
            rank=nodes.rank,
            pile=nodes.pile,
            height=nodes.height,
            depth=nodes.depth,
            depth_in_runs=run_number[top_of_pile] - run_number,
            ranks_above_high_foundation=nodes.rank - boards[nodes.game, high_foundation],
            ranks_above_low_foundation=nodes.rank - boards[nodes.game, high_foundation + 1],
            ranks_below_card_under=ranks_below_card_under,
            is_built=is_built,
            unseen_copies=boards[nodes.game, UNSEEN + nodes.card - 1],
            empty_columns=_empty_columns(boards)[nodes.game],
            stock_rows=_stock_rows(boards)[nodes.game],
        )
        cards: Tensor = self.hidden(codes)
        return cards


class CardLayer(nn.Module):
    """One round of messages. Each card receives eight sums of messages, and adds an update to its vector.

    These are the senders for a 7♥, where columns are built in alternate colours:

        pile          the card under it ─────────┐
                      the card on it ────────────┤
                      the top card of its pile ──┤
        building      its parents, 8♣ and 8♠ ────┤
                      its children, 6♣ and 6♠ ───┤
        suit          6♥ ────────────────────────┼─► 7♥
                      7♥, itself and its twin ───┤
                      8♥ ────────────────────────┘
    """

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.message_width = message_width
        self.send = _linear(width, SENT * message_width)
        self.receive = _linear(RECEIVED * message_width, width)
        self.own = _linear(width, width)
        self.activation = _activation(width)

    def forward(self, cards: Tensor, edges: Edges) -> Tensor:
        messages = self.send(cards).view(-1, self.message_width)
        sums = _sum_by_group(messages, edges.sends_to, edges.groups)
        received = sums.index_select(0, edges.receives_from).view(-1, RECEIVED * self.message_width)
        update: Tensor = self.activation(self.own(cards) + self.receive(received))
        return cards + update


class PileLayer(nn.Module):
    """A vector for each column, one for the reserve, and one for all foundations.

    Its messages are:

        the top card ──────────────────────┐
        the sum of the covered cards ──────┼─► pile
        the kind of pile, and its height ──┘
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.one_hot = OneHot(pile=_PILE_KINDS, height=(0, 4))
        self.hidden = _hidden(2 * width + self.one_hot.width, width)

    def forward(self, boards: Tensor, nodes: Nodes, cards: Tensor) -> Tensor:
        group = 2 * (nodes.game * _PILE_GROUPS + nodes.pile) + (nodes.depth > 0)
        sums = _sum_by_group(cards, group, nodes.games * _PILE_GROUPS * 2)
        top, covered = sums.unflatten(0, (nodes.games, _PILE_GROUPS, 2))[:, :TARGETS].unbind(dim=2)
        heights = nn.functional.pad(boards[:, HEIGHTS:TOP_RANKS], (0, 1))  # The foundations have no height.
        codes = self.one_hot(pile=indices(TARGETS, like=boards).expand_as(heights), height=heights)
        inputs = torch.cat([top, covered / _COVERED_CARDS, codes.to(top.dtype)], dim=2)
        piles: Tensor = self.hidden(inputs)
        return piles


class PositionLayer(nn.Module):
    """A vector for the whole position, which is four times as wide as that of a pile.

    Its messages are:

        the mean of the columns, and the reserve ───────────────────┐
        for each rank, its cards on foundations and in the stock ───┼─► position
        the numbers of rows in the stock and of empty columns ──────┘
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.one_hot = OneHot(stock_rows=(0, KING - 1), empty_columns=(0, COLUMNS))
        self.hidden = _hidden(2 * width + 2 * KING + self.one_hot.width, 4 * width)

    def forward(self, boards: Tensor, piles: Tensor) -> Tensor:
        on_foundations = (boards[:, TOP_RANKS:STOCK_SIZE, None] > indices(KING, like=boards)).sum(dim=1)
        in_stock = boards[:, UNSEEN:BOARD_SIZE].unflatten(1, (KING, len(SUITS))).sum(dim=2)
        inputs = [
            piles[:, :COLUMNS].mean(dim=1),
            piles[:, RESERVE],
            torch.cat([on_foundations, in_stock], dim=1).to(piles.dtype) / FOUNDATIONS,
            self.one_hot(stock_rows=_stock_rows(boards), empty_columns=_empty_columns(boards)),
        ]
        position: Tensor = self.hidden(torch.cat(inputs, dim=1))
        return position


class MoveScorer(nn.Module):
    """The logit of a move is the dot product of a vector for its source and a vector for its target.

    The leading card of a move is the one card that moves, or the bottom card of the run that moves:

        the leading card, the card under it, its pile, the position ─► source ─┬─► logit of the move
        the pile that it goes to, the position ──────────────────────► target ─┘
        the position ────────────────────────────────────────────────────────────► logit of `deal`

    On a CPU, only the cards that lead an allowed move get a source vector.
    """

    def __init__(self, rules: Rules, width: int) -> None:
        super().__init__()
        self.actions = nn.Buffer(actions_by_source(rules), persistent=False)
        self.context = _hidden(4 * width, width)
        self.source = _perceptron(4 * width, 2 * width, width // 2, last_gain=0.01)
        self.target = _perceptron(2 * width, width, width // 2, last_gain=1.0)
        self.deal = _linear(4 * width, 1, gain=0.01)

    def forward(self, masks: Tensor, nodes: Nodes, cards: Tensor, piles: Tensor, position: Tensor) -> Tensor:
        games, action_count = masks.shape
        context = self.context(position)
        piles = torch.cat([piles, context[:, None].expand_as(piles)], dim=2)
        targets = self.target(piles)

        # For each card and target, this is the index of the action in the flattened masks and logits.
        actions = self.actions.index_select(0, source_number(nodes.pile, nodes.depth, nodes.card))
        entries = nodes.game[:, None] * action_count + actions
        is_allowed = masks.flatten()[entries] & (actions < action_count - 1)
        rows = rows_to_compute(is_allowed.any(dim=1))
        sources = self._sources(rows, nodes, cards, piles)

        slots = nodes.slot[rows]
        sources = _place(sources, slots, games * MAX_CARDS).unflatten(0, (games, MAX_CARDS))
        scores = (sources @ targets.mT).flatten(0, 1).index_select(0, slots) / targets.shape[2] ** 0.5
        logits = _place(scores.flatten(), entries.index_select(0, rows).flatten(), games * action_count)
        # The last column has received the scores of the pairs that have no action, so it is replaced.
        return torch.cat([logits.view(games, action_count)[:, :-1], self.deal(position)], dim=1)

    def _sources(self, rows: Tensor, nodes: Nodes, cards: Tensor, piles: Tensor) -> Tensor:
        pile_rows = nodes.game[rows] * TARGETS + nodes.pile[rows].clamp(max=FOUNDATION)
        inputs = [
            cards.index_select(0, rows),
            cards.index_select(0, (rows - 1).clamp(min=0)) * (nodes.height[rows, None] > 0),
            piles.flatten(0, 1).index_select(0, pile_rows),
        ]
        sources: Tensor = self.source(torch.cat(inputs, dim=1))
        return sources


def _empty_columns(boards: Tensor) -> Tensor:
    return (boards[:, HEIGHTS : HEIGHTS + COLUMNS] == 0).sum(dim=1)


def _stock_rows(boards: Tensor) -> Tensor:
    return boards[:, STOCK_SIZE] // COLUMNS


def _sum_by_group(rows: Tensor, group: Tensor, groups: int) -> Tensor:
    return rows.new_zeros(groups, rows.shape[1]).index_add_(0, group, rows)


def _place(rows: Tensor, index: Tensor, count: int) -> Tensor:
    """`count` rows of zeros, with `rows` at `index`."""
    return rows.new_zeros(count, *rows.shape[1:]).index_copy_(0, index, rows)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.orthogonal_(linear.weight, gain)
    return linear


def _activation(width: int) -> nn.Sequential:
    """Normalising keeps about half of the units active. Without it, whole layers die early in training."""
    return nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.ReLU())


def _hidden(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_linear(inputs, outputs), *_activation(outputs))


def _perceptron(inputs: int, hidden: int, outputs: int, last_gain: float) -> nn.Sequential:
    return nn.Sequential(*_hidden(inputs, hidden), _linear(hidden, outputs, last_gain))
