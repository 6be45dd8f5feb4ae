"""The planner, and the searches and trials that it is made of."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from support import board_of, position

from solitaire_agents import afterstates, make_agent
from solitaire_agents.search.afterstates import find_afterstates
from solitaire_agents.search.boards import deal_rows
from solitaire_agents.search.planner import Planner
from solitaire_agents.search.strategies import STRATEGIES, TrialConfig
from solitaire_agents.search.tree import Tree
from solitaire_agents.search.trials import Trials, run_trials
from solitaire_env import VALIDATION_DEALS, Game, Rules, Simulator, split_board
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import decode_move
from solitaire_env.features.board import read_positions

TITAN = Rules()


def first_moves(game, pruned):
    tree = Tree(game.rules)
    tree.search(game_arrays(game)[0], 2, pruned=pruned)
    return {str(decode_move(move)) for move in tree.nodes.moves[1 : tree.size].tolist()}


@pytest.fixture(scope="module")
def endgames():
    """Where a weak player stands after the last deal."""
    sim = Simulator(TITAN, perfect_information=True)
    boards, stocks = np.hsplit(sim.observe(sim.start(VALIDATION_DEALS[:60])).observations, [174])
    for rows in np.hsplit(stocks[:, :80].astype(np.int8), 10):
        boards = deal_rows(TITAN, afterstates(TITAN, boards, nodes=200, count=1).boards, rows)
    return boards


@pytest.mark.parametrize(
    ("columns", "foundations", "move", "kept"),
    [
        (["9S 8H 7C", "8D"], "", "t0>t1:1", False),
        (["9S 8H 7C", "8D"], "7H", "t0>t1:1", True),  # the eight can then go up
        (["9S 8H 7C", "2D"], "", "t0>t2:1", False),
        (["9S 8H 7C", "2D 7S"], "", "t0>t2:1", True),  # the other seven can then move
        (["9S 8H 7C", "2D"], "", "t0>t2:2", False),
        (["2D 9S 8H 7C", "2D"], "", "t0>t2:3", True),  # a whole run
    ],
)
def test_a_run_is_split_only_for_a_purpose(columns, foundations, move, kept):
    game = position(TITAN, *columns, foundations=foundations)
    assert move in first_moves(game, pruned=False)
    assert (move in first_moves(game, pruned=True)) == kept


@pytest.mark.parametrize(("waiting", "kept"), [("JD", False), ("4S", True), ("3D", True)])
def test_a_card_comes_back_in_the_endgame_only_for_a_child_or_grandchild(waiting, kept):
    game = position(TITAN, "6S", waiting, foundations="5H", stock=0)
    assert "f5H>t0" in first_moves(game, pruned=False)
    assert ("f5H>t0" in first_moves(game, pruned=True)) == kept


@pytest.mark.parametrize(("card", "stock", "forced"), [("2H", 0, True), ("2H", 8, False), ("3S", 0, False)])
def test_only_a_safe_move_in_the_endgame_is_forced(card, stock, forced):
    moves = first_moves(
        position(TITAN, f"9D {card}", "8S", "9H", foundations="AH 2S", stock=stock), pruned=True
    )
    assert "t0>f" in moves
    assert (len(moves) == 1) == forced


def test_pruning_wins_more_endgames_in_a_fifth_of_the_nodes(endgames):
    pruned, unpruned = (
        find_afterstates(Tree(TITAN), endgames, nodes, 1, pruned=nodes == 1000) for nodes in (1000, 5000)
    )
    assert pruned.won.sum() > unpruned.won.sum() > 5


def test_a_pruned_trial_gives_credit_for_coming_close_unless_it_ran_out_of_positions(endgames):
    outcomes = run_trials(Tree(TITAN), None, endgames, TrialConfig(True, 0, 150, 0))
    assert set(outcomes.results[outcomes.found.nodes < 150]) == {0, 1}
    unfinished = outcomes.results[(outcomes.found.nodes >= 150) & (outcomes.results < 1)]
    assert 0 < unfinished.mean() < unfinished.max() <= 0.65


def test_an_endgame_that_pruning_loses_is_searched_again():
    game = Game.parse(
        """
        foundations: 5C 3C 9D 4D 2H 5S
        t0: 6S 8D 7C KC QH JS TD
        t1: 9S 8H 7C 6H 7S 4H
        t2: 6C 7H KH KD QH JC TD 9S AS
        t3: KH QC JH TS 9H 8S 7D 6C 5D 8C 5S
        t4: KD QC JD TC 9H 8C 7H 6S 5H 4S 3H 2S 4C
        t5: KS QD JC TH
        t6: 9C KS QD JS TH 9C 8H 7S 6H 6D 5C 4H 3S 2H KC
        t7: 3H 5H QS JD TC QS JH TS 9D 8S AH
        """,
        TITAN,
    )
    assert not afterstates(TITAN, board_of(game), nodes=24_000).won
    [plan] = make_agent("search", TITAN, nodes=3000).plans(board_of(game))
    for move in plan.moves:
        game.play(move)
    assert game.won


def test_the_best_nodes_come_in_a_stable_order_and_few_to_a_bucket(endgames):
    tree, taken, expected = Tree(TITAN), Counter(), []
    positions = read_positions(TITAN, endgames)
    tree.search(positions[np.argmax(positions["starts"][:, -1] < 70), None], 2000)
    values = tree.nodes.scores[: tree.size]
    for node in np.argsort(-values, kind="stable"):
        taken[tree.nodes.buckets[node]] += 1
        expected += [node] * (taken[tree.nodes.buckets[node]] <= 3)
    assert len(set(values[expected[:50]])) < 50 < len(expected) < tree.size
    assert tree.best(50, 3).tolist() == expected[:50]


def test_afterstates_are_the_best_nodes_of_single_searches():
    games = [Game(deal=deal) for deal in VALIDATION_DEALS[:8]]
    found = afterstates(TITAN, [board_of(game) for game in games], nodes=100, count=12)
    assert 0 < np.diff(found.offsets).min() < 12 == np.diff(found.offsets).max()
    tree = Tree(TITAN)
    for game, size, boards in zip(
        games, found.nodes, np.split(found.boards, found.offsets[1:-1]), strict=True
    ):
        tree.search(game_arrays(game)[0], 100, pruned=True)
        assert size == tree.size
        expected = tree.nodes.positions["hashes"][tree.best(12, 4)]
        np.testing.assert_array_equal(read_positions(TITAN, boards)["hashes"], expected)


def test_trials_deal_the_same_unseen_cards_to_each_finalist_and_overrule_the_prior(monkeypatch):
    board = board_of(Game(deal=1_000_000))
    prior = Planner(TITAN, None, 3000, STRATEGIES["pruned"]).rank(board[None], None, seed=0)
    underdog = prior.found.boards[prior.rows[7]]
    rows = Counter()

    def only_the_underdog_wins(tree, value, dealt, config):
        [row] = {tuple(tops[:8]) for tops in read_positions(TITAN, dealt)["tops"]}
        rows[row] += len(dealt)
        assert (np.bincount(np.array(row) - 1, minlength=52) <= split_board(board).unseen).all()
        results = (dealt == deal_rows(TITAN, underdog[None], np.int8(row))).all(axis=1)
        return Trials(results, SimpleNamespace(nodes=np.zeros(len(dealt))), None)

    monkeypatch.setattr("solitaire_agents.search.planner.run_trials", only_the_underdog_wins)
    ranking = Planner(TITAN, None, 15_000, STRATEGIES["pruned"]).rank(board[None], None, seed=0)
    np.testing.assert_array_equal(ranking.found.boards[ranking.rows[0]], underdog)
    assert set(rows.values()) == {8, 4, 2}
    assert sorted(ranking.rows) == list(range(len(ranking.rows)))
    assert (np.diff(ranking.logits) <= 0).all()
