"""One episode: a game, the moves that its mask offers, its reward and its ending."""

from typing import Any, TypeAlias

import numpy as np

from ..engine._cards import MAX_CARDS, PACK_SIZE
from ..engine._deals import FIRST_TRAINING_DEAL, TRAINING_DEAL_COUNT, fill_deck
from ..engine._jit import inline, kernel
from ..engine._keys import key_after, position_key
from ..engine._legality import MAX_MOVES, is_forward, list_moves
from ..engine._machine import BLOCK, equal_bits, lowest_bit, stack_words, unsigned
from ..engine._moves import COLUMNS, DEAL
from ..engine._play import lay_out, play
from ..engine._position import POSITION, foundation_cards, is_won
from ..engine._random import GAMMA, below
from ..engine._rulebook import RULEBOOK
from ._history import HISTORY, forget, remember, was_seen

SETUP = np.dtype(
    [
        ("rules", RULEBOOK),
        ("step_limit", np.int64),
        ("pay_progress", np.bool_),
        ("allow_repeats", np.bool_),
        ("perfect_information", np.bool_),
    ],
    align=True,
)
Setup: TypeAlias = Any
"""A record of dtype `SETUP`: what all the games of a batch have in common."""

EPISODE = np.dtype(
    [
        ("position", POSITION),
        ("deal", np.int64),
        ("steps", np.int64),
        ("reward", np.float64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("illegal_action", np.bool_),
        ("unseen", np.int8, PACK_SIZE),
        ("offer_count", np.int16),
        ("offers", np.int16, MAX_MOVES),  # the moves in the mask
        ("history", HISTORY),
        ("deck", np.int8, MAX_CARDS),
        ("stream", np.uint64),  # the generator that draws this slot's training deals
    ],
    align=True,
)
Episode: TypeAlias = Any
"""A record of dtype `EPISODE`."""


@kernel
def offer_moves(setup: Setup, episode: Episode) -> None:
    """Note the position, and list the moves for the mask."""
    position, offers = episode.position, episode.offers
    count = list_moves(setup.rules, position, offers)
    if not setup.allow_repeats:
        ordered = setup.perfect_information and position.stock_size > 0
        may_deal = (count > 0) & (offers[unsigned(max(count - 1, 0))] == DEAL)
        waiting = (position.stock_size > 0) & (not may_deal)
        key = position_key(position, ordered)
        remember(episode.history, key)
        others, count = count - may_deal, 0
        keys: Any = stack_words(MAX_MOVES)
        for index in range(others):  # apart from the lookups, whose wrong guesses would hold these up
            keys[index] = key_after(position, key, offers[index], ordered)
        for index in range(others):
            move = offers[unsigned(count)] = offers[index]
            new = not was_seen(episode.history, keys[index])
            count += new | (waiting and is_forward(position, move))
        offers[unsigned(count)] = DEAL
        count += may_deal
    episode.offer_count = count
    episode.terminated = count == 0


@inline
def _count_unseen(setup: Setup, episode: Episode) -> None:
    episode.unseen.fill(0)
    end = 8 * setup.rules.ranks
    for index in range(end - episode.position.stock_size, end):
        episode.unseen[unsigned(episode.deck[unsigned(index)] - 1)] += 1


@kernel
def begin(setup: Setup, episode: Episode) -> None:
    """Start the episode from the position and deck that it holds."""
    episode.steps = 0
    episode.reward = 0.0
    episode.truncated = episode.illegal_action = False
    forget(episode.history)
    _count_unseen(setup, episode)
    offer_moves(setup, episode)


@kernel
def begin_deal(setup: Setup, episode: Episode, deal: int) -> None:
    episode.deal = deal
    fill_deck(episode.deck, setup.rules.ranks, deal)
    lay_out(setup.rules, episode.position, episode.deck)
    begin(setup, episode)


@inline
def next_training_deal(episode: Episode) -> int:
    episode.stream += GAMMA
    return FIRST_TRAINING_DEAL + below(episode.stream, TRAINING_DEAL_COUNT)


@inline
def is_offered(setup: Setup, episode: Episode, action: int) -> bool:
    move = setup.rules.move_of_action[action]
    for start in range(0, episode.offer_count, BLOCK):
        matches = equal_bits(episode.offers, start, move)
        if matches:
            return bool(start + lowest_bit(matches) < episode.offer_count)
    return False


@inline
def is_over(episode: Episode) -> bool:
    return bool(episode.terminated or episode.truncated)


@inline
def take_action(setup: Setup, episode: Episode, action: int) -> bool:
    """Use a step, and tell whether the mask offered `action`. If it did, `offer_moves` must follow."""
    rules, position = setup.rules, episode.position
    episode.steps += 1
    episode.truncated = episode.steps >= setup.step_limit
    episode.reward = 0.0
    episode.illegal_action = not is_offered(setup, episode, action)
    if episode.illegal_action:
        return False
    move = np.int64(rules.move_of_action[action])
    before = foundation_cards(rules, position)
    play(rules, position, episode.deck, int(move))
    if move == DEAL:
        forget(episode.history)
        for column in range(COLUMNS):
            episode.unseen[position.tops[column] - 1] -= 1
    if setup.pay_progress:
        episode.reward = (foundation_cards(rules, position) - before) / (8 * rules.ranks)
    if is_won(position):
        episode.reward += 1.0
    return True
