"""A board is read only under rules that could give it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ANY_RULES, any_positions, position

from solitaire_agents import make_agent
from solitaire_env import Game, Rules, Simulator, game_from_board, move_features, permute, position_features

MASKS = np.ones((2, 1153), np.int8)


def board_of(game):
    sim = Simulator(game.rules)
    return sim.observe(sim.from_games(game)).observations[0]


def act(name, boards):
    agent = make_agent(name, "titan", nodes=50)
    for game in range(2):
        agent.start(game, seed=0)
    agent.act(boards, MASKS, np.arange(2))


@pytest.mark.parametrize(
    "use",
    [
        lambda boards: move_features("titan", boards, MASKS),
        lambda boards: position_features("titan", boards),
        lambda boards: permute("titan", boards),
        lambda boards: game_from_board(boards[1], "titan"),
        lambda boards: Simulator("titan").from_observations(boards, 0),
        lambda boards: make_agent("ppo", "titan").values(boards),
        *[lambda boards, name=name: act(name, boards) for name in ("greedy", "search", "ppo")],
    ],
)
@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (Game(Rules(ranks=7), deal=0), "expected 104 cards, two of each, and got 56"),
        (Game("giant", deal=0), "up to 80 cards, not 96"),
        (position("imperial-guards", "KS", reserve="3H"), "no reserve"),
    ],
    ids=["pack length", "opening rows", "reserve"],
)
def test_a_board_of_other_rules_is_refused_with_the_cause(use, game, cause):
    with pytest.raises(ValueError, match=cause):
        use(np.stack([board_of(Game(deal=0)), board_of(game)]))


def accepts(read):
    try:
        read()
    except ValueError:
        return False
    return True


@settings(max_examples=100)
@given(any_positions(), ANY_RULES, st.booleans())
def test_the_compiled_check_accepts_exactly_what_a_game_accepts(game, rules, same_pack):
    if same_pack:
        rules = Rules.of(
            rules, ranks=game.rules.ranks, opening_rows=min(rules.opening_rows, game.rules.ranks - 1)
        )
    board = board_of(game)
    assert accepts(lambda: position_features(rules, board)) == accepts(lambda: game_from_board(board, rules))


@pytest.mark.parametrize(("written", "other"), [(3, 1), (1, 3), (3, 4)])
def test_a_pysolfc_board_must_have_the_opening_rows_of_the_rules(written, other):
    game = Game(Rules(opening_rows=written), deal=0)
    columns = [" ".join(map(str, column)) for column in game.tableau]
    board = "\n".join(["Talon:" + str(game).split("stock:")[1], *columns])
    assert Game(game.rules, deck=board) == game
    with pytest.raises(ValueError, match=f"columns of height {written}, but .* opening_rows={other}"):
        Game(Rules(opening_rows=other), deck=board)
