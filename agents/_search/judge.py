"""How a search rates positions: by a learned value while stock remains, and otherwise by a weighted score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_env.engine._jit import inline, kernel
from solitaire_env.engine._machine import unsigned
from solitaire_env.engine._position import Position
from solitaire_env.engine._rulebook import Rulebook
from solitaire_env.engine._rules import Rules

from .._features.measures import MEASURE_COUNT, Floats, weighted_score
from .._features.scores import DEALING, ENDGAME
from .._features.sparse import FACT_COUNT, SURVEY, list_facts


class Judge(NamedTuple):
    """Weights, and room to compute with them. The network has no units if no value was learned."""

    dealing: Floats
    endgame: Floats
    facts: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    survey: NDArray[np.void]
    measures: Floats
    sums: Floats
    hidden: Floats


def make_judge(rules: Rules, value: Mapping[str, Floats] | None) -> Judge:
    """A judge with the tensors of a trained value, or with weighted scores alone."""
    value = value or {
        "facts.weight": np.zeros((FACT_COUNT, 0), np.float32),
        "hidden.weight": np.zeros((0, 0), np.float32),
        "hidden.bias": np.zeros(0, np.float32),
        "output.weight": np.zeros((1, 0), np.float32),
    }
    units, width = value["hidden.weight"].shape
    return Judge(
        dealing=DEALING[rules.move_runs],
        endgame=ENDGAME[rules.move_runs],
        facts=value["facts.weight"].copy(),
        hidden_weights=value["hidden.weight"].T.copy(),
        hidden_bias=value["hidden.bias"].copy(),
        output_weights=value["output.weight"][0].copy(),
        survey=np.zeros(1, SURVEY),
        measures=np.zeros(MEASURE_COUNT, np.float32),
        sums=np.zeros(width, np.float32),
        hidden=np.zeros(units, np.float32),
    )


@inline
def _learned_value(rules: Rulebook, position: Position, judge: Judge) -> Any:
    """The log-odds of winning after a deal from here. `ValueNetwork` is the same sum in torch."""
    survey, table, sums, hidden = judge.survey[0], judge.facts, judge.sums, judge.hidden
    sums.fill(0)
    for index in range(0, list_facts(rules, position, survey), 4):
        facts = survey["facts"][index:]
        a, b, c, d = unsigned(facts[0]), unsigned(facts[1]), unsigned(facts[2]), unsigned(facts[3])
        for unit in range(len(sums)):
            sums[unit] += (table[a, unit] + table[b, unit]) + (table[c, unit] + table[d, unit])
    for unit in range(len(hidden)):
        hidden[unit] = judge.hidden_bias[unit]
    for source in range(len(sums)):
        active = max(sums[source], np.float32(0))
        for unit in range(len(hidden)):
            hidden[unit] += active * judge.hidden_weights[source, unit]
    value = sums[0]
    for unit in range(len(hidden)):
        value += max(hidden[unit], np.float32(0)) * judge.output_weights[unit]
    return value


@kernel
def rate(rules: Rulebook, position: Position, judge: Judge) -> Any:
    if position.stock_size and len(judge.sums):
        return _learned_value(rules, position, judge)
    return weighted_score(rules, position, judge.dealing if position.stock_size else judge.endgame, judge.measures)
