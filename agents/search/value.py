"""The learned value of dealing from a position. It re-ranks the best few that a search found."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.engine.compiled_rules import CompiledRules, compile_rules
from solitaire_env.engine.compiler import Records, inline, kernel
from solitaire_env.engine.compiler.intrinsics import unsigned
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.position import Position
from solitaire_env.engine.rules import Rules
from solitaire_env.features.measures import (
    MEASURE_COUNT,
    ColumnCache,
    Floats,
    measure,
    new_column_cache,
    weighted_sum,
)
from solitaire_env.features.sparse import FACT_BUFFER, list_facts
from solitaire_env.unpickling import Restorable

from .tree import Positions


class _Network(NamedTuple):
    measure_weights: Floats
    stages: Floats
    facts: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    # Room to compute in:
    buffer: Records
    cache: ColumnCache
    measures: Floats
    sums: Floats
    hidden: Floats


class Value(Restorable):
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
            buffer=np.zeros(1, FACT_BUFFER),
            cache=new_column_cache(),
            measures=np.zeros(MEASURE_COUNT, np.float32),
            sums=np.zeros(width, np.float32),
            hidden=np.zeros(units, np.float32),
        )

    def __call__(self, positions: Positions) -> Floats:
        """For each position, the logit of the result to expect."""
        logits = np.empty(len(positions), np.float32)
        _evaluate(compile_rules(self._rules), positions, self._network, logits)
        return logits


@inline
def _correction(rules: CompiledRules, position: Position, network: _Network) -> Any:
    buffer, table, sums, hidden = network.buffer[0], network.facts, network.sums, network.hidden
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
