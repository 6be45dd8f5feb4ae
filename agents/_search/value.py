"""The learned value of dealing from a position. It re-ranks the best few that a search found."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine._jit import inline, kernel
from solitaire_env.engine._machine import unsigned
from solitaire_env.engine._memory import OwnsMemory
from solitaire_env.engine._moves import COLUMNS
from solitaire_env.engine._position import Position
from solitaire_env.engine._rulebook import Rulebook, rulebook
from solitaire_env.engine._rules import Rules

from .._features.measures import MEASURE_COUNT, Floats, Memo, measure, new_memo, weigh
from .._features.sparse import SURVEY, list_facts
from .tree import Positions


class _Network(NamedTuple):
    measure_weights: Floats
    stages: Floats
    facts: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    # Room to compute in:
    survey: NDArray[np.void]
    memo: Memo
    measures: Floats
    sums: Floats
    hidden: Floats


class Value(OwnsMemory):
    """Computes in Numba what `ValueNetwork` computes in torch."""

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
            survey=np.zeros(1, SURVEY),
            memo=new_memo(),
            measures=np.zeros(MEASURE_COUNT, np.float32),
            sums=np.zeros(width, np.float32),
            hidden=np.zeros(units, np.float32),
        )

    def __call__(self, positions: Positions) -> Floats:
        """For each position, the logit of the result to expect."""
        logits = np.empty(len(positions), np.float32)
        _evaluate(rulebook(self._rules), positions, self._network, logits)
        return logits


@inline
def _correction(rules: Rulebook, position: Position, network: _Network) -> Any:
    survey, table, sums, hidden = network.survey[0], network.facts, network.sums, network.hidden
    sums.fill(0)
    for index in range(0, list_facts(rules, position, survey), 4):
        facts = survey["facts"][index:]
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
def _evaluate(books: NDArray[np.void], positions: Positions, network: _Network, logits: Floats) -> None:
    for row in range(len(positions)):
        position = positions[row]
        measure(books[0], position, network.memo, network.measures)
        stage = network.stages[position["stock_size"] // COLUMNS]
        score = weigh(network.measures, network.measure_weights) + stage
        logits[row] = score + _correction(books[0], position, network)
