"""The logic of one episode: the game, the action mask, the reward and termination."""

import numpy as np
from numpy.typing import NDArray

from ..engine.cards import MAX_CARDS, PACK_SIZE
from ..engine.compiler import dtype_of, inline, kernel, member
from ..engine.compiler.intrinsics import BLOCK, equal_bits, fill_bytes, lowest_bit, unsigned
from ..engine.deals import Cards, fill_deck
from ..engine.legality import MAX_MOVES, Moves, is_forward, list_moves, move_at
from ..engine.moves import COLUMNS, DEAL
from ..engine.play import lay_out, play
from ..engine.position import POSITION, Position, foundation_cards, is_won, key_after, position_key
from ..engine.rules import CompiledRules
from ..features.settled import settled_by_deal, settled_by_move
from .history import History, forget, remember, was_seen
from .menu import Menu, fill_menu, menu_move

NO_ACTION = -1
NO_LIMIT = 2**62
_NO_MOVE = 0  # This is the code of a move from the first column to itself, which no mask allows.

SHAPING_WEIGHT = 1.5
"""The shaping reward for a settled card (see `features.settled`), relative to 1 for a foundation card.

The shaping is potential-based, so the rewards of a cycle of moves sum to zero."""


class Setup:
    """The rules and options, which all games of a batch share."""

    rules: CompiledRules = member(dtype_of(CompiledRules))
    step_limit: int = member(np.int64)
    patience: int = member(np.int64)  # the most steps without progress
    action_count: int = member(np.int64)
    menu_size: int = member(np.int64)  # 0 if the env uses the full action table
    pay_progress: bool = member(np.bool_)
    pay_shaping: bool = member(np.bool_)
    allow_repeats: bool = member(np.bool_)
    perfect_information: bool = member(np.bool_)


class Episode:
    """The complete state of one game in an env."""

    position: Position = member(POSITION)
    deal: int = member(np.int64)
    steps: int = member(np.int64)
    reward: float = member(np.float64)
    idle_steps: int = member(np.int64)  # the steps since the last progress
    deficit: float = member(np.float32)  # how far the shaped score is below its best since the last row
    last_action: int = member(np.int16)  # the last move played, as an index into the full action table
    terminated: bool = member(np.bool_)
    truncated: bool = member(np.bool_)
    illegal_action: bool = member(np.bool_)
    unseen: NDArray[np.int8] = member(np.int8, PACK_SIZE)  # the copies of each card in the stock
    allowed_count: int = member(np.int16)
    allowed: Moves = member(np.int16, MAX_MOVES)  # the moves in the mask
    history: History = member(dtype_of(History))
    deck: Cards = member(np.int8, MAX_CARDS)
    deal_rng: np.uint64 = member(np.uint64)  # the state of the generator that draws this slot's deals
    menu: Menu = member(dtype_of(Menu))


EPISODE = dtype_of(Episode)


@inline
def _drop_repeats(setup: Setup, episode: Episode, count: int, is_new: bool) -> int:
    """Remove the moves that repeat a position from the first `count` moves, and return how many remain.

    While dealing has to wait, forward moves are always kept, because the game could not continue without
    them.
    """
    position = episode.position
    allowed = episode.allowed
    ordered = setup.perfect_information and position.stock_size > 0
    may_deal = (count > 0) & (allowed[unsigned(max(count - 1, 0))] == DEAL)
    waiting = (position.stock_size > 0) & (not may_deal)
    key = position_key(position, ordered)
    kept = 0
    if is_new:
        remember(episode.history, key)
    for index in range(count - may_deal):  # Dealing a row never repeats a position.
        move = move_at(allowed, index)
        allowed[unsigned(kept)] = move
        repeats = was_seen(episode.history, key_after(position, key, move, ordered))
        kept += (not repeats) | (waiting and is_forward(position, move))
    allowed[unsigned(kept)] = DEAL
    return int(kept + may_deal)


@kernel
def update_mask(setup: Setup, episode: Episode, is_new: bool) -> None:
    """List the moves of the action mask and of the menu. If `is_new`, add the position to the history."""
    count = list_moves(setup.rules, episode.position, episode.allowed)
    if not setup.allow_repeats:
        count = _drop_repeats(setup, episode, count, is_new)
    episode.allowed_count = count
    episode.terminated = count == 0
    if setup.menu_size:
        fill_menu(setup.rules, episode.position, episode.allowed[:count], setup.menu_size, episode.menu)


@inline
def _count_unseen(setup: Setup, episode: Episode) -> None:
    fill_bytes(episode.unseen, 0)
    end = setup.rules.deck_size
    for index in range(end - episode.position.stock_size, end):
        episode.unseen[unsigned(episode.deck[unsigned(index)] - 1)] += 1


@kernel
def resume(setup: Setup, episode: Episode, is_new: bool) -> None:
    """Start the episode from its current position, deck and history."""
    episode.steps = episode.idle_steps = 0
    episode.reward = episode.deficit = 0.0
    episode.last_action = NO_ACTION
    episode.truncated = episode.illegal_action = False
    _count_unseen(setup, episode)
    update_mask(setup, episode, is_new)


@kernel
def begin(setup: Setup, episode: Episode) -> None:
    """Start the episode from its current position and deck, with an empty history."""
    forget(episode.history)
    resume(setup, episode, True)


@kernel
def begin_deal(setup: Setup, episode: Episode, deal: int) -> None:
    episode.deal = deal
    fill_deck(episode.deck, setup.rules.ranks, deal)
    lay_out(setup.rules, episode.position, episode.deck)
    begin(setup, episode)


@inline
def move_for(setup: Setup, episode: Episode, action: int) -> int:
    """The move that `action` selects in the current position. The game must not have terminated."""
    if unsigned(action) >= unsigned(setup.action_count):
        return _NO_MOVE
    if setup.menu_size:
        return menu_move(episode.menu, action)
    return int(np.int64(setup.rules.move_of_action[unsigned(action)]))


@inline
def is_allowed(episode: Episode, move: int) -> bool:
    for start in range(0, episode.allowed_count, BLOCK):
        matches = equal_bits(episode.allowed, start, move)
        if matches:
            return bool(start + lowest_bit(matches) < episode.allowed_count)
    return False


@inline
def is_over(episode: Episode) -> bool:
    return bool(episode.terminated or episode.truncated)


@inline
def give_up(episode: Episode) -> None:
    """Terminate the episode, with an empty mask."""
    episode.allowed_count = episode.menu.count = 0
    episode.terminated = True


@inline
def take_action(setup: Setup, episode: Episode, action: int) -> bool:
    """Count a step, and play `action` if the mask allows it.

    Returns whether the action was played. If it was, the caller must call `update_mask` next.
    """
    rules = setup.rules
    position = episode.position
    episode.steps += 1
    episode.idle_steps += 1
    episode.truncated = episode.steps >= setup.step_limit
    episode.reward = 0.0
    move = move_for(setup, episode, action)
    episode.illegal_action = not is_allowed(episode, move)
    if episode.illegal_action:
        return False
    episode.last_action = rules.action_of_move[unsigned(move)]
    counts_settled = setup.pay_shaping | (setup.patience < NO_LIMIT)
    before = foundation_cards(rules, position)
    settled = 0
    if counts_settled and move != DEAL:
        settled = settled_by_move(position, move)
    play(rules, position, episode.deck, move)
    if move == DEAL:
        if counts_settled:
            settled = settled_by_deal(position)
        forget(episode.history)
        for column in range(COLUMNS):
            episode.unseen[position.tops[column] - 1] -= 1
    cards_up = foundation_cards(rules, position) - before
    shaped_gain = cards_up + SHAPING_WEIGHT * settled
    if counts_settled:
        _track_progress(episode, move, shaped_gain)
    if setup.pay_progress:
        gain = shaped_gain if setup.pay_shaping else cards_up
        episode.reward = gain / rules.deck_size
    if is_won(position):
        episode.reward += 1.0
    return True


@inline
def _track_progress(episode: Episode, move: int, shaped_gain: float) -> None:
    """A move makes progress if it deals a row, or reaches the best shaped score since the last row."""
    episode.deficit -= shaped_gain
    if move == DEAL or episode.deficit < 0:
        episode.deficit = 0
        episode.idle_steps = 0
