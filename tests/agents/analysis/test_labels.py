"""`label_positions`."""

import numpy as np
import pytest

from solitaire_agents import evaluate_agent, label_positions, make_agent
from solitaire_agents.search.probability import WinEstimator
from solitaire_env import VALIDATION_DEALS, VARIANTS, Rules, Simulator, SolitaireEnv, split_board


def positions_of_a_game(rules, every):
    env, greedy = SolitaireEnv(rules), make_agent("greedy", rules)
    board, info = env.reset(options={"deal": 1_000_001})
    positions = []
    while len(positions) < 200 and info["action_mask"].any():
        positions.append((board, info["action_mask"]))
        board, *_, info = env.step(greedy.act(board[None], info["action_mask"][None], np.arange(1))[0])
    return map(np.array, zip(*positions[::every], strict=True))


@pytest.mark.parametrize("rules", [VARIANTS["titan"], Rules.of("giant", ranks=4)])
def test_the_labels_are_the_searchs_action_and_plans(rules):
    boards, masks = positions_of_a_game(rules, every=11)
    assert 0 < np.count_nonzero(split_board(boards).stock_size) < len(boards)
    labels = label_positions(rules, boards, masks, nodes=500, count=3)
    search = make_agent("search", rules, nodes=500)
    assert labels.actions.tolist() == search.act(boards, masks, np.arange(len(boards))).tolist()
    errors = []
    for board, mask, afterstates, chances in zip(boards, masks, *labels[1:], strict=True):
        plans = search.plans(board, mask, count=3, samples=32)
        np.testing.assert_array_equal(afterstates[: len(plans)], [plan.board for plan in plans])
        assert np.isnan(chances).tolist() == [index >= len(plans) for index in range(3)]
        errors += [chance - plan.win_probability for chance, plan in zip(chances, plans, strict=False)]
    assert np.abs(errors).mean() < 0.06
    np.testing.assert_equal(label_positions(rules, boards, masks, nodes=500, count=3, num_threads=3), labels)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"deal_when": "stuck"}, {"ranks": 11}])
def test_under_other_rules_the_labels_need_no_play_outs_and_predict_the_win_rate(monkeypatch, changes):
    rules = Rules.of("titan", **changes)
    simulator = Simulator(rules)
    boards = simulator.observe(simulator.start(VALIDATION_DEALS[:100])).observations
    monkeypatch.setattr(WinEstimator, "after_dealing", None)  # Every play-out starts with this method.
    predicted = label_positions(rules, boards).win_probabilities[:, 0]
    games = evaluate_agent(rules, "search", nodes=3000, deals=100, max_episode_steps=600, split="validation")
    assert predicted.mean() == pytest.approx(games.win_rate, abs=0.12)


def test_masks_are_optional_and_a_batch_may_be_empty():
    boards, masks = positions_of_a_game("titan", every=200)
    np.testing.assert_equal(label_positions("titan", boards[0]), label_positions("titan", boards, masks))
    assert label_positions("titan", boards[:0], masks[:0]).afterstates.shape == (0, 4, 174)
    with pytest.raises(ValueError, match="allows no action"):
        label_positions("titan", boards, 0 * masks)
