"""Only the agent that began a result file may resume it."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import read_lines, write_lines

from solitaire_agents import evaluate_agent, make_agent
from solitaire_env import Rules, sample_actions, split_board

evaluate = partial(evaluate_agent, Rules.of("titan", ranks=6), out="games.jsonl", max_episode_steps=30)


def test_another_function_of_the_same_name_cannot_resume_a_file():
    evaluate(lambda _, masks: masks.argmax(axis=1), deals=4)
    before = Path("games.jsonl").read_bytes()
    with pytest.raises(ValueError, match="plays deal 0 differently"):
        evaluate(lambda _, masks: masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1), deals=6, resume=True)
    assert Path("games.jsonl").read_bytes() == before
    assert evaluate(lambda _, masks: masks.argmax(axis=1), deals=6, resume=True).deals == 6


def test_an_agent_that_is_not_reproducible_resumes_with_a_warning():
    rng = np.random.default_rng(0)

    def unseeded(_, masks):
        return sample_actions(masks, rng)

    evaluate(unseeded, deals=4)
    with pytest.warns(UserWarning, match="does not repeat its own games"):
        assert "without a check" in str(evaluate(unseeded, deals=6, resume=True))


def test_a_model_with_other_weights_cannot_resume_a_file():
    from sb3_contrib import MaskablePPO

    from solitaire_agents.sb3 import SolitaireVecEnv

    first, second = (MaskablePPO("MlpPolicy", SolitaireVecEnv(), n_steps=64, seed=seed) for seed in (0, 1))
    evaluate(first, deals=2)
    with pytest.raises(ValueError, match="weights"):
        evaluate(second, deals=3, resume=True)
    assert evaluate(first, deals=3, resume=True).deals == 3


def test_the_check_of_the_agent_is_bounded_and_can_be_switched_off(solitaire):
    def counted(observation, mask):
        calls.append(1)
        return mask.argmax()

    calls = []
    options = {"batched": False, "max_episode_steps": 100, "deals": 10}
    assert evaluate(counted, **options).mean_moves > 32
    calls.clear()
    assert evaluate(counted, **options, resume=True).notes == []
    assert 0 < len(calls) <= 4 * 100
    calls.clear()
    evaluate(counted, **options, resume=True, check_agent=False)
    assert calls == []

    line = "evaluate titan --name mine --out a.jsonl --max-steps 9"
    solitaire(f"{line} --agent random --deals 2")
    assert "--no-check-agent" in solitaire(f"{line} --agent greedy --deals 3 --resume").err
    assert solitaire(f"{line} --agent greedy --deals 3 --resume --no-check-agent").status == 0
    assert "without a check" in solitaire(f"{line} --agent random --deals 3 --resume --no-check-agent").out
    assert read_lines("a.jsonl")[0]["details"]["resumed_unchecked"] is True


def test_an_agent_with_the_same_weights_is_checked_too():
    evaluate("ppo", deals=2)
    header, first, second = read_lines("games.jsonl")
    write_lines("games.jsonl", [header, first | {"moves": second["moves"]}, second])
    with pytest.raises(ValueError, match="plays deal 0 differently"):
        evaluate("ppo", deals=3, resume=True)


def test_an_agent_that_differs_only_in_the_endgame_cannot_resume_a_file():
    greedy = make_agent("greedy", "titan")

    def version(is_mended):
        def policy(boards, masks):
            is_broken = (split_board(boards).stock_size == 0) & (not is_mended)
            return np.where(is_broken, masks.argmax(axis=1), greedy.act(boards, masks, None))

        return policy

    play = partial(evaluate_agent, "titan", out="games.jsonl", max_episode_steps=250)
    play(version(False), deals=4)
    with pytest.raises(ValueError, match="differently"):
        play(version(True), deals=5, resume=True)


def test_the_game_that_went_furthest_is_checked():
    evaluate("greedy", deals=9)
    header, *games = read_lines("games.jsonl")
    games[7] |= {"foundation_cards": 48, "moves": games[7]["moves"][:-1]}
    write_lines("games.jsonl", [header, *games])
    with pytest.raises(ValueError, match="plays deal 7 differently"):
        evaluate("greedy", deals=10, resume=True)


def test_a_finished_file_that_is_not_checked_is_reported_so_and_stays_as_it_is():
    evaluate("random", deals=2)
    before = Path("games.jsonl").read_bytes()
    assert "without a check" in str(evaluate("random", deals=2, resume=True, check_agent=False))
    assert Path("games.jsonl").read_bytes() == before
