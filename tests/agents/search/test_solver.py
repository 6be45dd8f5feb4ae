import pytest
from model import Model, deck_of
from support import read_lines

from solitaire_agents import check_results, solve_deals, solve_position
from solitaire_env import VARIANTS, Game, Rules


@pytest.mark.parametrize(
    "rules",
    [
        Rules(
            ranks=7,
            opening_rows=6,
            move_runs=False,
            empty_column="king",
            take_back="never",
            deal_when="stuck",
        ),
        pytest.param(
            Rules(ranks=8, opening_rows=7, empty_column="king", take_back="stock-empty"),
            marks=pytest.mark.slow,
        ),
        pytest.param(Rules(ranks=10, opening_rows=9), marks=pytest.mark.slow),
    ],
)
def test_verdicts_equal_brute_force_on_short_packs(rules):
    result = solve_deals(rules, nodes=12_000, deals=40, split="validation", out="solved.jsonl")
    assert min(result.outcomes["won"], result.outcomes["unwinnable"]) >= 2
    assert check_results("solved.jsonl").faults == []
    for game in read_lines("solved.jsonl")[1:]:
        model = Model(rules, deck_of(game["deal"], rules.ranks))
        if game["outcome"] == "unwinnable":  # A win is proved by its replay.
            assert model.is_winnable(20_000) is False
        for move in game["moves"]:
            assert move in model.legal_moves()
            model.play(move)
        assert model.won == (game["outcome"] == "won")


def test_a_proof_does_not_send_up_a_card_whose_twin_needs_the_place():
    # Only the 2C on t1 frees the AC beneath it. The other 2C must wait, though it could go up at once.
    text = """rules: titan ranks=3 opening_rows=1 empty_column=king take_back=never
        foundations: AC 3D 3D 3H 3H 3S 3S
        t0: 2C
        t1: AC 3C 2C
        t2: 3C"""
    outcome, moves, _ = solve_position(Game.parse(text), nodes=1000)
    assert (outcome, str(moves[0])) == ("won", "t1>f")


@pytest.mark.parametrize("variant", VARIANTS)
def test_wins_replay_and_a_node_budget_repeats(variant):
    for name in "ab":
        result = solve_deals(variant, nodes=100_000, deals=4, split="validation", out=f"{name}.jsonl")
    assert result.wins >= 1
    assert read_lines("a.jsonl") == read_lines("b.jsonl")
    assert check_results("a.jsonl").faults == []


@pytest.mark.parametrize("budget", [{"nodes": 5}, {"seconds": 1e-5}])
def test_a_search_cut_short_is_undecided_and_counts_both_ways(budget):
    figures = solve_deals("titan", deals=3, **budget).to_dict()
    assert figures["outcomes"] == {"won": 0, "unwinnable": 0, "undecided": 3}
    assert (figures["winnable"], figures["agent"]) == ((0, 1), None)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_position_from_the_middle_of_a_game_is_solved_and_left_as_it_was(variant):
    game = Game(Rules.of(variant, ranks=8), deal=1_000_000)
    for move in solve_position(game, nodes=100_000).moves[:12]:
        game.play(move)
    before = game.copy()
    solution = solve_position(game, nodes=100_000)
    assert (solution.outcome, game) == ("won", before)
    assert 0 < solution.nodes <= 101_000
    for move in solution.moves:
        game.play(move)
    assert game.won
    assert solve_position(game, nodes=1) == ("won", [], 0)


def test_a_position_without_moves_is_unwinnable():
    text = """rules: titan ranks=3 opening_rows=1 empty_column=king take_back=never move_runs=false
        foundations: 3D 3D 3H 3H 3S 3S
        t0: 3C AC AC 3C 2C 2C"""
    assert solve_position(Game.parse(text), seconds=5)[:2] == ("unwinnable", [])


@pytest.mark.parametrize(
    ("game", "limits", "cause"),
    [
        ("titan", {}, "expected a Game"),
        (Game(deal=0), {"nodes": 0}, "nodes must be"),
        (Game(deal=0), {"seconds": float("nan")}, "seconds must be"),
        (Game(deal=0), {"nodes": 1, "seconds": 1}, "either seconds or nodes"),
    ],
)
def test_bad_input_to_the_solver_names_its_cause(game, limits, cause):
    with pytest.raises(ValueError, match=cause):
        solve_position(game, **limits)
