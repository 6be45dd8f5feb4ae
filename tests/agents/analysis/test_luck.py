"""The luck that adjusts a win rate."""

import numpy as np
import pytest
from reviews import QUICK

from solitaire_agents.analysis.luck import measure_games
from solitaire_agents.analysis.rounds import split_into_rounds
from solitaire_env import VARIANTS, Game, Rules, Simulator


@pytest.mark.parametrize(
    "rules", [VARIANTS["titan"], pytest.param(Rules.of(QUICK, ranks=8), marks=pytest.mark.slow)]
)
def test_the_luck_of_each_deal_has_mean_zero(rules):
    opening = Game(rules, deal=1_000_004)
    sim = Simulator(rules)
    deals = ["deal"] * (rules.ranks - rules.opening_rows)
    games = [split_into_rounds(sim, Game(rules, deal=1_000_000 + deal), deals[:2]) for deal in range(150)]
    luck = measure_games(rules, games, 4).luck[:, :3]
    assert (luck.std(axis=0) > 0.01).all()
    assert (abs(luck.mean(axis=0)) < 3.5 * luck.std(axis=0) / np.sqrt(150)).all()
    redealt_games = [split_into_rounds(sim, opening.redealt(seed), deals[:1]) for seed in range(2)]
    first, second = measure_games(rules, redealt_games, 4).after
    assert first[0] == second[0]  # The expected win probability does not depend on the row that was dealt.
