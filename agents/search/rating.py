"""Rating afterstates: by a value, which gives the logits of their results, or by trials after a deal."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env.board.reading import read_positions
from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.compiler.intrinsics import unsigned
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.position import Position
from solitaire_env.engine.rules import CompiledRules, Rules, compile_rules
from solitaire_env.features.declarations import Floats
from solitaire_env.features.measures import (
    CARDS_UP,
    MEASURE_COUNT,
    ColumnCache,
    column_cache,
    measure,
    weighted_sum,
)
from solitaire_env.features.sparse import FACT_BUFFER, list_facts
from solitaire_env.unpickling import Restorable

from .afterstates import Afterstates, find_afterstates
from .boards import Boards, rows_left
from .heuristics import DEALING_SCALE
from .tree import Positions, Tree

Logits: TypeAlias = NDArray[np.floating[Any]]
ValueFunction: TypeAlias = Callable[[Boards], Logits]

_LOWEST_LOGIT = -700.0  # The exponential of its negative is finite.


def rate(value: ValueFunction | None, found: Afterstates) -> Logits:
    """The logits of the results of dealing from afterstates: by the value, or else by their scores."""
    if value is None or not len(found.boards):
        return DEALING_SCALE * found.scores
    return value(found.boards)


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    """SciPy has this function, but takes most of a second to import in each worker."""
    chances: NDArray[np.float64] = 1 / (1 + np.exp(-np.maximum(logits, _LOWEST_LOGIT), dtype=np.float64))
    return chances


class _Network(NamedTuple):
    measure_weights: Floats
    stages: Floats
    facts: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    # Scratch buffers:
    buffer: Records
    cache: ColumnCache
    measures: Floats
    sums: Floats
    hidden: Floats


class NetworkValue(Restorable):
    """The learned value. It computes in Numba what `ValueNetwork` computes in torch."""

    def __init__(self, rules: Rules, tensors: Mapping[str, Floats]) -> None:
        units, width = tensors["hidden.weight"].shape
        self._rules = rules
        self._network = _Network(
            measure_weights=tensors["measures"].copy(),
            stages=tensors["stages"].copy(),
            facts=tensors["facts.weight"].copy(),
            hidden_weights=tensors["hidden.weight"].T.copy(),
            hidden_bias=tensors["hidden.bias"].copy(),
            output_weights=tensors["output.weight"][0].copy(),
            buffer=np.zeros(0, FACT_BUFFER),
            cache=column_cache(),
            measures=np.zeros(MEASURE_COUNT, np.float32),
            sums=np.zeros(width, np.float32),
            hidden=np.zeros(units, np.float32),
        )

    def __call__(self, boards: ArrayLike) -> Floats:
        """For each board, the logit of the result to expect after dealing from it."""
        positions = read_positions(self._rules, boards)
        logits = np.empty(len(positions), np.float32)
        network = self._network._replace(buffer=np.zeros(1, FACT_BUFFER))  # A pickle must not fix its layout.
        _evaluate(compile_rules(self._rules), positions, network, logits)
        return logits


@inline
def _correction(rules: CompiledRules, position: Position, network: _Network) -> Any:
    """The network's output. The embeddings are added four at a time, to pass over the sums less often."""
    buffer = network.buffer[0]
    table = network.facts
    sums = network.sums
    hidden = network.hidden
    sums.fill(0)
    for index in range(0, list_facts(rules, position, buffer), 4):
        facts = buffer["facts"][index:]
        a, b, c, d = unsigned(facts[0]), unsigned(facts[1]), unsigned(facts[2]), unsigned(facts[3])
        for unit in range(len(sums)):
            sums[unit] += (table[a, unit] + table[b, unit]) + (table[c, unit] + table[d, unit])
    for unit in range(len(hidden)):
        hidden[unit] = network.hidden_bias[unit]
    for source in range(len(sums)):
        active = max(sums[source], np.float32(0))
        for unit in range(len(hidden)):
            hidden[unit] += active * network.hidden_weights[source, unit]
    correction = sums[0]
    for unit in range(len(hidden)):
        correction += max(hidden[unit], np.float32(0)) * network.output_weights[unit]
    return correction


@kernel
def _evaluate(compiled: Records, positions: Positions, network: _Network, logits: Floats) -> None:
    for row in range(len(positions)):
        position = positions[row]
        measure(compiled[0], position, network.cache, network.measures)
        stage = network.stages[position["stock_size"] // COLUMNS]
        score = weighted_sum(network.measures, network.measure_weights) + stage
        logits[row] = score + _correction(compiled[0], position, network)


_MOST_CREDIT = 0.65
_CREDIT_OFFSET = 0.25


def run_trials(
    tree: Tree,
    value: ValueFunction | None,
    boards: Boards,
    nodes: int = 300,
    endgame_nodes: int = 1000,
    shortlist: int = 12,
) -> tuple[NDArray[np.float64], Afterstates, Logits]:
    """Search from each of `boards`, whose stocks are of one size.

    Before the last deal, a trial's result is the value of its best afterstate. In the endgame a win is 1.
    An unfinished search gets partial credit for the best score that it reached, which is more informative
    than 0. A search that runs out of positions gets 0.

    Returns:
        Each trial's result, from 0 to 1, its afterstates, and their values as `by_board` arranges them.
    """
    if not rows_left(boards[0]):
        found = find_afterstates(tree, boards, endgame_nodes, 1, with_actions=False)
        closeness = found.scores / (tree.scores.endgame[CARDS_UP] * tree.rules.deck_size)
        credit = (closeness + _CREDIT_OFFSET).clip(0, _MOST_CREDIT).astype(np.float64)
        credit[found.nodes < endgame_nodes] = 0
        return np.where(found.won, 1.0, credit), found, np.empty((len(boards), 0))
    found = find_afterstates(tree, boards, nodes, shortlist, at_least_one=False, with_actions=False)
    logits = by_board(found, rate(value, found), shortlist)
    return sigmoid(logits.max(axis=1)), found, logits


def by_board(found: Afterstates, logits: Logits, width: int) -> Logits:
    """Arrange a number for each afterstate in a row for each board, padded with −inf to `width`."""
    if len(logits) == len(found.nodes) * width:
        return logits.reshape(-1, width)
    table = np.full((len(found.nodes), width), -np.inf, logits.dtype)
    table[np.arange(width) < (found.offsets[1:] - found.offsets[:-1])[:, None]] = logits
    return table
