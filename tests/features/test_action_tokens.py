"""`action_tokens` names the cards that a move takes and covers."""

import numpy as np
import pytest
from boards import played_boards

from solitaire_env import VARIANTS, Game, Simulator, action_table, action_tokens, card_tokens, game_from_board

CARD, PILE, HEIGHT, DEPTH, LIES_ON = range(5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_after_a_move_its_leading_card_lies_on_its_covered_card(variant):
    boards, masks = played_boards(variant, 24)
    games, actions = masks[:, :-1].nonzero()  # The last action deals a row.
    boards = boards[games]
    sim = Simulator(variant)
    after = card_tokens(sim.step(sim.from_observations(boards, 0), actions).observations)
    rows = action_tokens(variant, boards, actions[:, None])[:, 0]
    moves = action_table(variant)[actions]
    assert len(moves) > 24
    for old, new, (leading, covered), move in zip(card_tokens(boards), after, rows, moves, strict=True):
        source, target, count, _ = move
        assert old[leading, [PILE, DEPTH]].tolist() == [source, count - 1]
        covered_card = 0
        if covered >= 0:
            assert old[covered, [PILE, DEPTH]].tolist() == [target, 0]
            covered_card = old[covered, CARD]
        arrived = [old[leading, CARD], target, count - 1, covered_card]
        assert arrived in new[:, [CARD, PILE, DEPTH, LIES_ON]].tolist()


def test_a_card_that_the_board_lacks_has_the_row_minus_one():
    game = Game.parse("""
        rules: titan
        foundations: KC KC KD KD KH KH KS TS
        t0: KS JS
        t5: QS
    """)
    sim = Simulator("titan")
    states = sim.from_games(game)
    board = sim.observe(states).observations[0]
    assert game_from_board(board, "titan") == game
    moves = [str(move) for move in sim.moves(states)]
    expected = {
        "t0>t5:2": [0, 2],
        "t0>t1:1": [1, -1],
        "t0>f": [1, 103],
        "t5>f": [2, -1],
        "t0>t5:3": [-1, 2],
        "t1>f": [-1, -1],
        "fTS>t0": [103, 1],
        "fKS>t1": [93, -1],
        "f9S>t1": [-1, -1],
        "deal": [-1, -1],
    }
    rows = action_tokens("titan", board, [moves.index(move) for move in expected])
    assert dict(zip(expected, rows.tolist(), strict=True)) == expected


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([1153], "from 0 to 1152"),
        ([-1], "from 0 to 1152"),
        ([1.0], "must be integers"),
        (7, "a row of actions"),
        (np.zeros((3, 1), int), "a row of actions"),
    ],
)
def test_bad_actions_are_refused(actions, cause):
    with pytest.raises(ValueError, match=cause):
        action_tokens("titan", played_boards("titan", 2)[0], actions)
