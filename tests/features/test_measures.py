"""What the built-in agents see of a position."""

import numpy as np
import pytest
from support import position

from solitaire_env import VARIANTS, SolitaireEnv, SolitaireVectorEnv, position_features, sample_actions
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.rules import compile_rules
from solitaire_env.features.measures import MEASURE_SCALES, MEASURES, column_cache, measure


def measures_of(rules, board, cache):
    out = np.empty(len(MEASURES), np.float32)
    measure(compile_rules(rules)[0], read_positions(rules, board)[0], cache, out)
    return dict(zip(MEASURES, out.tolist(), strict=True))


def test_covering_a_ready_ace_makes_a_break_and_halves_its_nearness():
    def measured(*columns):
        env = SolitaireEnv("titan")
        board, _ = env.reset(options={"game": position("titan", *columns)})
        return measures_of(env.rules, board, column_cache())

    before, after = measured("AS", "5H 9C"), measured("AS 9C", "5H")
    assert measured("AS", "5H", "9C")["breaks"] == before["breaks"] - 1 == after["breaks"] - 1
    assert after["ready_nearness"] == pytest.approx(before["ready_nearness"] - 0.5)
    assert (before["moves_up"], after["moves_up"]) == (1, 0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_used_cache_gives_the_same_measures_as_a_new_one(variant):
    envs, rng, cache = SolitaireVectorEnv(8, variant), np.random.default_rng(0), column_cache()
    _, info = envs.reset(seed=0)
    for _ in range(150):
        boards, *_, info = envs.step(sample_actions(info["action_mask"], rng))
        for board in boards:
            assert measures_of(envs.rules, board, cache) == measures_of(envs.rules, board, column_cache())


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_searches_and_the_policy_see_the_same_measures(variant):
    envs, rng = SolitaireVectorEnv(8, variant), np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    for _ in range(60):
        boards, *_, info = envs.step(sample_actions(info["action_mask"], rng))
        contexts = position_features(variant, boards).features[:, : len(MEASURES)]
        for board, context in zip(boards, contexts, strict=True):
            measures = np.float32(list(measures_of(envs.rules, board, column_cache()).values()))
            np.testing.assert_array_equal(measures / MEASURE_SCALES, context)
