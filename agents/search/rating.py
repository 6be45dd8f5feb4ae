"""Rating afterstates by a value, which gives the logits of their results."""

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
    MEASURE_COUNT,
    ColumnCache,
    column_cache,
    measure,
    weighted_sum,
)
from solitaire_env.features.sparse import FACT_BUFFER, list_facts
from solitaire_env.unpickling import Restorable

from .afterstates import Afterstates
from .boards import Boards
from .heuristics import DEALING_SCALE
from .tree import Positions

Logits: TypeAlias = NDArray[np.floating[Any]]
ValueFunction: TypeAlias = Callable[[Boards], Logits]

_LOWEST_LOGIT = -700.0  # The exponential of its negative is finite.


def rate(value: ValueFunction | None, found: Afterstates) -> Logits:
    """The logits of the results of dealing from afterstates: by the value, or else by their scores."""
    if value is None or len(found.boards) == 0:
        return DEALING_SCALE * found.scores
    return value(found.boards)


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    """SciPy has this function, but takes most of a second to import in each worker."""
    odds_against = np.exp(-np.maximum(logits, _LOWEST_LOGIT), dtype=np.float64)
    chances: NDArray[np.float64] = 1 / (1 + odds_against)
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
    fact_count = list_facts(rules, position, buffer)
    for index in range(0, fact_count, 4):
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


def by_board(found: Afterstates, logits: Logits, width: int) -> Logits:
    """Arrange a number for each afterstate in a row for each board, padded with −inf to `width`."""
    if len(logits) == len(found.nodes) * width:
        return logits.reshape(-1, width)
    table = np.full((len(found.nodes), width), -np.inf, logits.dtype)
    counts = found.offsets[1:] - found.offsets[:-1]
    table[np.arange(width) < counts[:, None]] = logits
    return table
