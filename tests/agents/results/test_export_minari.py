"""Exporting games as a Minari dataset."""

import minari
import numpy as np
import pytest
from support import read_lines

from solitaire_agents import evaluate_agent, export_results, solve_deals
from solitaire_env import Rules

SHORT = Rules.of("titan", ranks=7)


@pytest.mark.parametrize("solver", [False, True])
def test_an_export_loads_with_minari_and_replays_in_its_env(solver):
    if solver:
        solve_deals(SHORT, nodes=20_000, deals=4, out="games.jsonl")
    else:
        evaluate_agent(SHORT, "greedy", deals=4, max_episode_steps=90, out="games.jsonl")
    export_results("games.jsonl", "solitaire/games-v0", whole_games=True, allow_test_deals=True)
    dataset = minari.load_dataset("solitaire/games-v0")
    env = dataset.recover_environment()
    games = [game for game in read_lines("games.jsonl")[1:] if game["moves"]]
    assert games
    for episode, game in zip(dataset, games, strict=True):
        assert [str(env.unwrapped.moves[action]) for action in episode.actions] == game["moves"]
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
        assert episode.truncations[-1] == (game["outcome"] == "truncated") != episode.terminations[-1]
        first, _ = env.reset(options={"deal": game["deal"]})
        assert np.array_equal(
            episode.observations, [first] + [env.step(action)[0] for action in episode.actions]
        )
    with pytest.raises(FileExistsError):
        export_results("games.jsonl", "solitaire/games-v0", allow_test_deals=True)
