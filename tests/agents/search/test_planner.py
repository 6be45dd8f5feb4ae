"""The planner, and the searches and trials that it is made of."""

from collections import Counter
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support import board_of, position

from solitaire_agents import afterstates, make_agent
from solitaire_agents.search.afterstates import find_afterstates
from solitaire_agents.search.boards import deal_rows
from solitaire_agents.search.planner import Planner
from solitaire_agents.search.tree import RANKING_ENTRY, Tree, best_first_search, choose_best
from solitaire_agents.search.trials import run_trials
from solitaire_env import VALIDATION_DEALS, Game, Rules, Simulator, split_board
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import decode_move
from solitaire_env.engine.rules import compile_rules

TITAN = Rules()


def search(rules, roots, budget, pruned):
    """The nodes of one search, and their number."""
    tree, no_mask, no_noise = Tree(rules), np.empty(0, np.int8), (0.0, np.uint64(0))
    nodes = tree.buffers(budget)
    arguments = compile_rules(rules), tree.scores, nodes, roots, no_mask, budget, False, pruned, no_noise
    return nodes, best_first_search(*arguments)[0]


def best_nodes(nodes, size, count, per_bucket):
    chosen = np.empty(count, np.int64)
    return chosen[: choose_best(nodes, np.empty(size, RANKING_ENTRY), per_bucket, chosen)]


def first_moves(game, pruned):
    nodes, size = search(game.rules, game_arrays(game)[0], 2, pruned)
    return {str(decode_move(move)) for move in nodes.moves[1:size].tolist()}


@cache
def positions_after(rows_dealt):
    """Where a weak player stands in 60 games after this many rows."""
    sim = Simulator(TITAN, perfect_information=True)
    boards, stocks = np.hsplit(sim.observe(sim.start(VALIDATION_DEALS[:60])).observations, [174])
    for rows in np.hsplit(stocks[:, :80].astype(np.int8), 10)[:rows_dealt]:
        boards = deal_rows(TITAN, afterstates(TITAN, boards, nodes=200, count=1).boards, rows)
    return boards


@pytest.fixture(scope="module")
def endgames():
    return positions_after(10)


@pytest.fixture(scope="module")
def last_rounds():
    return positions_after(9)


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
    results, found, _ = run_trials(Tree(TITAN), None, endgames, endgame_nodes=150)
    assert set(results[found.nodes < 150]) == {0, 1}
    unfinished = results[(found.nodes >= 150) & (results < 1)]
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
    taken, expected = Counter(), []
    positions = read_positions(TITAN, endgames)
    nodes, size = search(TITAN, positions[np.argmax(positions["starts"][:, -1] < 70), None], 2000, False)
    values = nodes.scores[:size]
    for node in np.argsort(-values, kind="stable"):
        taken[nodes.buckets[node]] += 1
        expected += [node] * (taken[nodes.buckets[node]] <= 3)
    assert len(set(values[expected[:50]])) < 50 < len(expected) < size
    assert best_nodes(nodes, size, 50, 3).tolist() == expected[:50]


def test_afterstates_are_the_best_nodes_of_single_searches():
    games = [Game(deal=deal) for deal in VALIDATION_DEALS[:8]]
    found = afterstates(TITAN, [board_of(game) for game in games], nodes=100, count=12)
    assert 0 < np.diff(found.offsets).min() < 12 == np.diff(found.offsets).max()
    for game, size, boards in zip(
        games, found.nodes, np.split(found.boards, found.offsets[1:-1]), strict=True
    ):
        nodes, searched = search(TITAN, game_arrays(game)[0], 100, pruned=True)
        assert size == searched
        expected = nodes.positions["hashes"][best_nodes(nodes, searched, 12, 4)]
        np.testing.assert_array_equal(read_positions(TITAN, boards)["hashes"], expected)


def test_trials_deal_the_same_unseen_cards_to_each_finalist_and_overrule_the_prior(monkeypatch):
    board = board_of(Game(deal=1_000_000))
    found, ranked = Planner(TITAN, None, 3000, "pruned").rank(board[None], None, seed=0)
    underdog = found.boards[ranked[7]]
    rows = Counter()

    def only_the_underdog_wins(tree, value, dealt):
        [row] = {tuple(tops[:8]) for tops in read_positions(TITAN, dealt)["tops"]}
        rows[row] += len(dealt)
        assert (np.bincount(np.array(row) - 1, minlength=52) <= split_board(board).unseen).all()
        results = (dealt == deal_rows(TITAN, underdog[None], np.int8(row))).all(axis=1)
        return results, SimpleNamespace(nodes=np.zeros(len(dealt))), None

    monkeypatch.setattr("solitaire_agents.search.planner.run_trials", only_the_underdog_wins)
    found, ranked = Planner(TITAN, None, 15_000, "pruned").rank(board[None], None, seed=0)
    np.testing.assert_array_equal(found.boards[ranked[0]], underdog)
    assert set(rows.values()) == {8, 4, 2}
    assert sorted(ranked) == list(range(len(ranked)))


def test_without_trials_the_adaptive_strategy_ranks_as_the_pruned_one(last_rounds):
    """`win_probability` is calibrated on this."""
    pruned, adaptive = (Planner(TITAN, None, 3000, name) for name in ("pruned", "adaptive"))
    for board in [*last_rounds[:10], *(positions_after(rows)[0] for rows in range(9))]:
        rankings = (planner.rank(board[None], None, seed=0) for planner in (pruned, adaptive))
        np.testing.assert_array_equal(*(found.boards[rows] for found, rows in rankings))


def test_before_the_last_row_the_adaptive_strategy_ranks_more_positions_and_none_twice(last_rounds):
    added = 0
    for board in last_rounds[:8]:
        seen = {}
        for name in ("pruned", "adaptive"):
            found, rows = Planner(TITAN, None, 12_000, name).rank(board[None], None, seed=0)
            columns = read_positions(TITAN, found.boards[rows])["hashes"]
            seen[name] = {tuple(sorted(hashes)) for hashes in columns}
            assert len(seen[name]) == len(rows)
        assert seen["pruned"] <= seen["adaptive"]
        added += len(seen["adaptive"]) - len(seen["pruned"])
    assert added > 50


@pytest.mark.parametrize(("result", "stops_early"), [(0.0, True), (1.0, True), (0.5, False)])
def test_adaptive_trials_stop_when_every_row_has_the_same_outcome(
    monkeypatch, last_rounds, result, stops_early
):
    finalists = []

    def constant(tree, value, dealt):
        finalists.append(len(dealt) // len({tuple(tops) for tops in read_positions(TITAN, dealt)["tops"]}))
        return np.full(len(dealt), result), SimpleNamespace(nodes=np.zeros(len(dealt))), None

    monkeypatch.setattr("solitaire_agents.search.planner.run_trials", constant)
    board = last_rounds[np.diff(afterstates(TITAN, last_rounds, count=32).offsets).argmax()]
    Planner(TITAN, None, 60_000, "adaptive").rank(board[None], None, seed=0)
    assert finalists[0] >= 32
    assert (finalists[-1] > 2) == stops_early
