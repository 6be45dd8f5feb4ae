"""The planner, and the searches and trials that it is made of."""

from collections import Counter

import numpy as np
import pytest
from support import position

from solitaire_agents.search.planner import Planner
from solitaire_agents.search.strategies import STRATEGIES, Trial
from solitaire_agents.search.tree import Tree, deal_to
from solitaire_agents.search.trials import Outcomes, run_trials
from solitaire_env import VALIDATION_DEALS, Game, Rules
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import decode_move

TITAN = Rules()


def first_moves(game, pruned):
    tree = Tree(game.rules)
    tree.search(game_arrays(game)[0], 2, pruned=pruned)
    return {str(decode_move(move)) for move in tree.nodes.moves[1 : tree.size].tolist()}


@pytest.fixture(scope="module")
def endgames():
    """Where a weak player stands after the last deal."""
    tree, found = Tree(TITAN), []
    for deal in VALIDATION_DEALS[:60]:
        root, deck = game_arrays(Game(deal=deal))
        while root["stock_size"][0]:
            tree.search(root, 200, pruned=True)
            root = deal_to(TITAN, tree.nodes.positions[tree.best(1)], deck)
        found.append(root)
    return np.concatenate(found)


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
        Tree(TITAN).survey(endgames, nodes, 1, 1, pruned=nodes == 1000) for nodes in (1000, 5000)
    )
    assert pruned.won.sum() > unpruned.won.sum() > 5


def test_a_pruned_trial_gives_credit_for_coming_close_unless_it_ran_out_of_positions(endgames):
    outcomes = run_trials(Tree(TITAN), None, endgames, Trial(True, 0, 150, 0))
    assert set(outcomes.results[outcomes.sizes < 150]) == {0, 1}
    unfinished = outcomes.results[(outcomes.sizes >= 150) & (outcomes.results < 1)]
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
    root = game_arrays(game)[0]
    assert not Tree(TITAN).survey(root, 24_000, 1, 1, pruned=True).won
    for move in Planner(TITAN, None, 3000, STRATEGIES["pruned"]).plan(root, np.zeros(52, np.uint8), seed=0):
        game.play(decode_move(move))
    assert game.won


def test_the_best_nodes_come_in_a_stable_order_and_few_to_a_bucket(endgames):
    tree, taken, expected = Tree(TITAN), Counter(), []
    tree.search(endgames[np.argmax(endgames["starts"][:, -1] < 70), None], 2000)
    values = tree.nodes.values[: tree.size]
    for node in np.argsort(-values, kind="stable"):
        taken[tree.nodes.buckets[node]] += 1
        expected += [node] * (taken[tree.nodes.buckets[node]] <= 3)
    assert len(set(values[expected[:50]])) < 50 < len(expected) < tree.size
    assert tree.best(50, 3).tolist() == expected[:50]


def test_a_survey_finds_what_single_searches_do():
    tree, roots = (
        Tree(TITAN),
        np.concatenate([game_arrays(Game(deal=deal))[0] for deal in VALIDATION_DEALS[:8]]),
    )
    found = tree.survey(roots, 100, 12, 2, pruned=True)
    assert 0 < np.isinf(found.values).sum() < found.values.size
    for root, positions, values, size, _ in zip(roots[:, None], *found, strict=True):
        tree.search(root, 100, pruned=True)
        best = tree.nodes.positions[tree.best(12, 2)]
        assert size == tree.size
        np.testing.assert_array_equal(positions[values > -np.inf], best)


def test_trials_deal_the_same_unseen_cards_to_each_finalist_and_overrule_the_prior(monkeypatch):
    planner = Planner(TITAN, None, 60_000, STRATEGIES["pruned"])
    root, deck = game_arrays(Game(deal=1_000_000))
    unseen, rows = np.bincount(deck[24:] - 1, minlength=52), Counter()
    favourite = planner.plan(root, unseen, seed=0)
    nodes, _ = planner.shortlist(64)
    underdog = next(node for node in nodes[7::-1] if planner.tree.line(node) != favourite[:-1])

    def only_the_underdog_wins(tree, value, dealt, trial):
        [row] = {tuple(tops[:8]) for tops in dealt["tops"]}
        rows[row] += len(dealt)
        assert (np.bincount(np.array(row) - 1, minlength=52) <= unseen).all()
        expected = deal_to(TITAN, planner.tree.nodes.positions[[underdog]], np.resize(np.int8(row), 104))
        return Outcomes((dealt["hashes"] == expected["hashes"]).all(axis=1), np.zeros(len(dealt)), None, None)

    monkeypatch.setattr("solitaire_agents.search.planner.run_trials", only_the_underdog_wins)
    assert planner.plan(root, unseen, seed=0)[:-1] == planner.tree.line(underdog)
    assert set(rows.values()) == {8, 4, 2}
