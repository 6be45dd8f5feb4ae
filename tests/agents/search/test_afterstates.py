"""`afterstates`, on its own and through the env."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ANY_RULES, board_of, position

from solitaire_agents import afterstates
from solitaire_env import VARIANTS, Game, Rules, Simulator, SolitaireEnv, split_board

FIELDS = ("boards", "offsets", "scores", "won", "nodes")


def openings(rules, count, **options):
    sim = Simulator(rules, **options)
    return sim.observe(sim.start(range(1_000_000, 1_000_000 + count))).observations


def assert_same(first, second):
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    assert all(first.actions(row) == second.actions(row) for row in range(len(first.boards)))


def play_and_replay_every_row(rules, deal, nodes):
    """Follow the best row of each round, and replay every row in an env that refuses masked actions."""
    env, trial = SolitaireEnv(rules, on_illegal="raise"), SolitaireEnv(rules, on_illegal="raise")
    board, info = env.reset(options={"deal": deal})
    ended = False
    while not ended:
        has_stock = split_board(board).stock_size > 0
        found = afterstates(rules, board, nodes=nodes, count=5)
        assert 1 <= len(found.boards) <= (5 if has_stock else 1)
        assert (np.diff(found.scores) <= 0).all()
        for row in range(len(found.boards)):
            reached, _ = trial.reset(options={"states": env.states})
            actions = found.actions(row)
            for action in actions[:-1] if has_stock else actions:
                reached, *_ = trial.step(action)
            np.testing.assert_array_equal(reached, found.boards[row])
            assert trial.game.won == found.won[row]
            if has_stock:
                trial.step(actions[-1])
                assert trial.game.stock_size == env.game.stock_size - 8
        ended = not has_stock
        for action in found.actions(0):
            board, _, terminated, _, info = env.step(action)
            ended |= terminated
    return info["is_success"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_afterstate_replays_through_the_env(variant):
    play_and_replay_every_row(VARIANTS[variant], 1_000_000, nodes=300)
    assert play_and_replay_every_row(Rules.of(variant, ranks=6), 1_000_000, nodes=3000)


@given(ANY_RULES, st.integers(1_000_000, 1_999_999), st.sampled_from([1, 2, 100]))
def test_afterstates_replay_under_any_rules_and_budget(rules, deal, nodes):
    play_and_replay_every_row(rules, deal, nodes)


def test_the_stocks_order_makes_no_difference():
    shown = openings("titan", 6, perfect_information=True)
    shown[:, 174:254] = shown[:, 174:254][:, ::-1]
    assert_same(afterstates("titan", shown), afterstates("titan", openings("titan", 6)))


@pytest.mark.parametrize("threads", [2, 3, 50])
def test_threads_give_the_same_rows(threads):
    boards = openings("imperial-guards", 7)
    assert_same(
        afterstates("imperial-guards", boards, num_threads=threads), afterstates("imperial-guards", boards)
    )


def test_a_batch_may_mix_stages_be_read_only_or_be_empty():
    nearly_won = Game.parse("foundations: KC KC KD KD KH KH KS TS\nt0: JS KS QS", "titan")
    won = Game.parse("foundations: KC KC KD KD KH KH KS KS", "titan")
    boards = np.array([board_of(game) for game in (nearly_won, Game(deal=1_000_000), won)])
    boards.flags.writeable = False
    found = pickle.loads(pickle.dumps(afterstates("titan", boards, count=2)))
    assert (found.offsets.tolist(), found.won.tolist()) == ([0, 1, 3, 4], [True, False, False, True])
    assert (len(found.actions(0)), found.actions(-1)) == (5, [])
    empty = afterstates("titan", boards[:0], num_threads=2)
    assert (empty.boards.shape, empty.offsets.tolist()) == ((0, 174), [0])


def test_lines_longer_than_expected_are_returned_whole(monkeypatch):
    boards = openings("titan", 4)
    expected = afterstates("titan", boards)
    monkeypatch.setattr("solitaire_agents.search.afterstates._EXPECTED_ACTIONS", 1)
    assert_same(afterstates("titan", boards), expected)


def test_masks_keep_the_search_from_positions_that_the_env_has_seen():
    env = SolitaireEnv("imperial-guards")
    env.reset(options={"game": position(env.rules, "9S 8H", "2D", "3C 5C", "KS", "KS", "KH", "KH")})
    board, *_, info = env.step([str(move) for move in env.moves].index("t0>r:1"))
    for masks, all_allowed in ((None, False), (info["action_mask"], True)):
        found = afterstates(env.rules, board, count=200, masks=masks)
        assert (
            all(info["action_mask"][found.actions(row)[0]] for row in range(len(found.boards))) == all_allowed
        )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rules": Rules.of("titan", ranks=7)}, "not a position of titan ranks=7"),
        ({"boards": np.zeros((2, 174))}, "not 'board' observations|not a position"),
        ({"boards": np.zeros((2, 10))}, "174 numbers"),
        ({"boards": np.zeros((2, 2, 174))}, "one board or a list"),
        ({"masks": np.ones((2, 8))}, "masks of shape"),
        ({"nodes": 0}, "nodes must be"),
        ({"nodes": 10**9}, "nodes must be"),
        ({"count": 0}, "count must be"),
        ({"num_threads": 0}, "num_threads must be"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        afterstates(**{"rules": "titan", "boards": openings("titan", 2)} | change)
