"""Self-play for the search's value. It does not import torch, so workers start quickly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules, Simulator
from solitaire_env.board.layout import BOARD_SIZE
from solitaire_env.engine.moves import COLUMNS

from ..search.boards import Boards, Indices, deal_rows
from ..search.rating import Logits, NetworkValue
from ..search.tree import Tree
from ..search.trials import run_trials
from ..storage.config import ValueConfig
from ..storage.layers import Tensors

_SHORTLIST = 40  # The value rates this many afterstates of each position.


class Experience(NamedTuple):
    """The data from games of self-play, game after game. A step is one row of cards."""

    siblings: Boards
    """Shape (steps, siblings, 174): the afterstates that the row was dealt onto."""
    targets: NDArray[np.float32]
    """Shape (steps, siblings): the result of the trial that followed on each."""
    results: NDArray[np.float64]
    """Shape (games,): the result of each game's last trial, which is 1 for a win."""


def play_deals(rules: Rules, config: ValueConfig, tensors: Tensors, deals: list[int]) -> Experience:
    """Play numbered deals as one batch. What happens in a game does not depend on the others."""
    tree = Tree(rules)
    value = NetworkValue(rules, tensors)
    limits = config.nodes, config.endgame_nodes, _SHORTLIST
    simulator = Simulator(rules, perfect_information=True)
    openings = simulator.observe(simulator.start(deals)).observations
    stocks = openings[:, BOARD_SIZE:].astype(np.int8).reshape(len(deals), -1, COLUMNS)
    rounds = stocks.shape[1]
    shuffled_count = min(config.sibling_pool, _SHORTLIST)
    sort_keys = np.array([np.random.default_rng(deal).random((rounds, shuffled_count)) for deal in deals])

    siblings = np.empty((len(deals), rounds, config.siblings, BOARD_SIZE), np.uint8)
    targets = np.empty((len(deals), rounds, config.siblings), np.float32)
    played = np.zeros((len(deals), rounds), np.bool_)
    results, found, logits = run_trials(tree, value, openings[:, :BOARD_SIZE].copy(), *limits)
    games = np.arange(len(deals))
    list_starts = found.offsets[:-1]  # Where each game's shortlist starts in `found.boards`.
    for step in range(rounds):
        has_afterstate = (logits > -np.inf).any(axis=1)
        if not has_afterstate.any():
            break
        games = games[has_afterstate]
        places = _choose_siblings(logits[has_afterstate], sort_keys[games, step], config.siblings)
        chosen = found.boards[list_starts[has_afterstate, None] + places]
        rows = stocks[games, step].repeat(config.siblings, axis=0)
        dealt = deal_rows(rules, chosen.reshape(-1, BOARD_SIZE), rows)
        outcomes, found, logits = run_trials(tree, value, dealt, *limits)
        siblings[games, step] = chosen
        targets[games, step] = outcomes.reshape(-1, config.siblings)
        played[games, step] = True
        # Each game continues from its first sibling, which is the best.
        results[games] = outcomes[:: config.siblings]
        list_starts = found.offsets[: -1 : config.siblings]
        logits = logits[:: config.siblings]
    return Experience(siblings[played], targets[played], results)


def _choose_siblings(logits: Logits, sort_keys: NDArray[np.float64], count: int) -> Indices:
    """The places in each shortlist of its best afterstate, and of others drawn from the next best.

    Args:
        logits: Shape (games, shortlist), padded with −inf.
        sort_keys: Shape (games, n): random numbers from 0 to 1, which shuffle the n best.
        count: The number of siblings. A shortlist with fewer afterstates repeats them.
    """
    best_first = np.argsort(-logits, axis=1, kind="stable")[:, : sort_keys.shape[1]]
    exists = np.take_along_axis(logits, best_first, axis=1) > -np.inf
    keys = np.where(exists, sort_keys, np.inf)
    keys[:, 0] = -1  # The best afterstate stays first.
    shuffled = np.take_along_axis(best_first, keys.argsort(axis=1), axis=1)
    lengths = exists.sum(axis=1, keepdims=True)
    return np.take_along_axis(shuffled, np.arange(count) % lengths, axis=1)
