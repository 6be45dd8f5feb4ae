"""One episode: a game, the moves that its mask allows, its reward and its ending."""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import MAX_CARDS, PACK_SIZE
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import BLOCK, equal_bits, lowest_bit, unsigned
from ..engine.deals import FIRST_TRAINING_DEAL, TRAINING_DEAL_COUNT, Cards, fill_deck
from ..engine.keys import key_after, position_key
from ..engine.legality import MAX_MOVES, Moves, is_forward, list_moves
from ..engine.moves import COLUMNS, DEAL
from ..engine.play import lay_out, play
from ..engine.position import POSITION, Position, foundation_cards, is_won
from ..engine.random import GAMMA, below
from .history import History, forget, remember, was_seen
from .shaping import SHAPING_WEIGHT, settled_by_deal, settled_by_move


class Setup:
    """What all the games of a batch have in common."""

    rules: CompiledRules = member(dtype_of(CompiledRules))
    step_limit: int = member(np.int64)
    pay_progress: bool = member(np.bool_)
    pay_shaping: bool = member(np.bool_)
    allow_repeats: bool = member(np.bool_)
    perfect_information: bool = member(np.bool_)


class Episode:
    position: Position = member(POSITION)
    deal: int = member(np.int64)
    steps: int = member(np.int64)
    reward: float = member(np.float64)
    terminated: bool = member(np.bool_)
    truncated: bool = member(np.bool_)
    illegal_action: bool = member(np.bool_)
    unseen: NDArray[np.int8] = member(np.int8, PACK_SIZE)
    allowed_count: int = member(np.int16)
    allowed: Moves = member(np.int16, MAX_MOVES)  # the moves in the mask
    history: History = member(dtype_of(History))
    deck: Cards = member(np.int8, MAX_CARDS)
    deal_rng: np.uint64 = member(np.uint64)  # the state of the generator that draws this slot's deals


EPISODE = dtype_of(Episode)


@kernel
def update_mask(setup: Setup, episode: Episode) -> None:
    """Note the position, and list the moves for the mask."""
    position, allowed = episode.position, episode.allowed
    count = list_moves(setup.rules, position, allowed)
    if not setup.allow_repeats:
        ordered = setup.perfect_information and position.stock_size > 0
        may_deal = (count > 0) & (allowed[unsigned(max(count - 1, 0))] == DEAL)
        waiting = (position.stock_size > 0) & (not may_deal)
        key = position_key(position, ordered)
        remember(episode.history, key)
        others, count = count - may_deal, 0
        for index in range(others):
            move = allowed[unsigned(count)] = allowed[index]
            new = not was_seen(episode.history, key_after(position, key, move, ordered))
            count += new | (waiting and is_forward(position, move))
        allowed[unsigned(count)] = DEAL
        count += may_deal
    episode.allowed_count = count
    episode.terminated = count == 0


@inline
def _count_unseen(setup: Setup, episode: Episode) -> None:
    episode.unseen.fill(0)
    end = setup.rules.deck_size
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
    update_mask(setup, episode)


@kernel
def begin_deal(setup: Setup, episode: Episode, deal: int) -> None:
    episode.deal = deal
    fill_deck(episode.deck, setup.rules.ranks, deal)
    lay_out(setup.rules, episode.position, episode.deck)
    begin(setup, episode)


@inline
def next_training_deal(episode: Episode) -> int:
    episode.deal_rng += GAMMA
    return FIRST_TRAINING_DEAL + below(episode.deal_rng, TRAINING_DEAL_COUNT)


@inline
def is_allowed(setup: Setup, episode: Episode, action: int) -> bool:
    move = setup.rules.move_of_action[action]
    for start in range(0, episode.allowed_count, BLOCK):
        matches = equal_bits(episode.allowed, start, move)
        if matches:
            return bool(start + lowest_bit(matches) < episode.allowed_count)
    return False


@inline
def is_over(episode: Episode) -> bool:
    return bool(episode.terminated or episode.truncated)


@inline
def take_action(setup: Setup, episode: Episode, action: int) -> bool:
    """Use a step, and tell whether the mask allowed `action`. If it did, `update_mask` must follow."""
    rules, position = setup.rules, episode.position
    episode.steps += 1
    episode.truncated = episode.steps >= setup.step_limit
    episode.reward = 0.0
    episode.illegal_action = not is_allowed(setup, episode, action)
    if episode.illegal_action:
        return False
    move = np.int64(rules.move_of_action[action])
    before = foundation_cards(rules, position)
    settled = settled_by_move(position, int(move)) if setup.pay_shaping and move != DEAL else 0
    play(rules, position, episode.deck, int(move))
    if move == DEAL:
        settled = settled_by_deal(position) * setup.pay_shaping
        forget(episode.history)
        for column in range(COLUMNS):
            episode.unseen[position.tops[column] - 1] -= 1
    if setup.pay_progress:
        gain = foundation_cards(rules, position) - before + SHAPING_WEIGHT * settled
        episode.reward = gain / rules.deck_size
    if is_won(position):
        episode.reward += 1.0
    return True
