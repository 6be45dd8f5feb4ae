"""Games played on the menu are stored, audited, compared and exported like any others."""

import json
from functools import partial

import minari
import numpy as np
import pytest
from support import read_lines, write_lines

from solitaire_agents import AgentError, check_results, evaluate_agent, export_results, replay_game
from solitaire_env import Rules, SolitaireEnv

SHORT = Rules.of("titan", ranks=6)
MENU = {"observation": "menu", "menu_size": 5, "reward": "shaped"}
evaluate = partial(evaluate_agent, SHORT, deals=6, env_options=MENU, out="games.jsonl", max_episode_steps=80)


def last_row(observations, masks):
    """If there are fewer than five moves, this row repeats another one, and its mask entry is 0."""
    return np.full(len(masks), 4)


def test_a_file_stores_the_moves_and_not_the_row_numbers():
    result = evaluate(last_row)
    env = SolitaireEnv(SHORT, **MENU)
    assert len({record["length"] for record in result.records()}) > 1
    for game in read_lines("games.jsonl")[1:]:
        env.reset(options={"deal": game["deal"]})
        for text in game["moves"]:
            assert str(env.moves[4]) == text
            env.step(4)
        assert replay_game("games.jsonl", game["deal"])[-1][0] == env.game
    assert check_results("games.jsonl").faults == []


def test_a_row_past_the_end_of_the_menu_raises_an_agent_error():
    with pytest.raises(AgentError, match="no such action"):
        evaluate(lambda _, masks: np.full(len(masks), 5))


def test_the_audit_checks_moves_against_the_menu_size_in_the_header():
    evaluate(last_row)
    header, *games = read_lines("games.jsonl")
    write_lines("games.jsonl", [header | {"env_options": MENU | {"menu_size": 2}}, *games])
    assert "is not on the menu of 2 rows" in check_results("games.jsonl").faults[0]


def test_the_commands_play_the_menu_and_compare_it_with_the_board(solitaire):
    line = "evaluate titan --agent random --observation menu --menu-size 3 --deals 2 --out games.jsonl"
    assert "observation='menu', menu_size=3" in solitaire(line).out
    assert solitaire("replay games.jsonl --check").status == 0
    for agents in ("games.jsonl greedy", "greedy games.jsonl"):
        notes = json.loads(solitaire(f"compare {agents} --json").out)["notes"]
        assert any("other env options" in note for note in notes)
        assert any("menu_size=3" in note for note in notes)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", MENU),
        ("--menu-size 7 --reward win", {"observation": "menu", "menu_size": 7, "reward": "win"}),
        ("--observation board", {"reward": "shaped"}),
    ],
)
def test_an_export_has_the_observation_and_reward_asked_for(solitaire, flags, options):
    evaluate(last_row, deals=2)
    assert solitaire(f"export games.jsonl games-v0 --whole-games --allow-test-deals {flags}").status == 0
    dataset = minari.load_dataset("games-v0")
    for env in (SolitaireEnv(SHORT, **options), dataset.recover_environment().unwrapped):
        for episode, game in zip(dataset, read_lines("games.jsonl")[1:], strict=True):
            assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
            env.reset(options={"deal": game["deal"]})
            for step, action in enumerate(episode.actions):
                assert str(env.moves[action]) == game["moves"][step]
                observation, reward, *_ = env.step(action)
                assert reward == episode.rewards[step]
                assert np.array_equal(observation, episode.observations[step + 1])


def test_a_game_with_moves_off_the_menu_cannot_be_exported_with_the_menu_observation():
    evaluate("random", env_options={})
    with pytest.raises(
        ValueError, match=r"deal \d, move \d+: .* is not on the menu .* as 'board' or 'onehot'"
    ):
        export_results("games.jsonl", "games-v0", observation="menu", allow_test_deals=True)
    assert export_results("games.jsonl", "games-v0", allow_test_deals=True).total_episodes == 6
