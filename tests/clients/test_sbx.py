"""SBX's models are SB3 algorithms whose weights are in JAX, so they have an empty `state_dict`."""

from functools import partial

import jax
import numpy as np
import pytest
import sbx
from support import read_lines, write_lines

from solitaire_agents import evaluate_agent
from solitaire_agents.sb3 import SolitaireVecEnv

evaluate = partial(evaluate_agent, "titan", deals=4, max_episode_steps=40)


def untrained(algorithm=sbx.DQN, seed=0):
    memory = {"buffer_size": 64} if algorithm is sbx.DQN else {}
    return algorithm("MlpPolicy", SolitaireVecEnv("titan", 2, observation="menu"), seed=seed, **memory)


@pytest.mark.parametrize("algorithm", [sbx.DQN, sbx.PPO])
def test_a_model_and_its_zip_play_as_predict_does(algorithm):
    model = untrained(algorithm)
    model.save("model.zip")
    menu = {"observation": "menu"}
    evaluate(
        lambda observation, _: model.predict(observation, deterministic=True),
        env_options=menu,
        out="expected.jsonl",
    )
    for agent in (model, "model.zip"):
        evaluate(agent, out="games.jsonl", overwrite=True, trust=True)
        assert read_lines("games.jsonl")[1:] == read_lines("expected.jsonl")[1:]


def test_only_the_same_model_resumes_a_file():
    first, second = untrained(seed=0), untrained(seed=1)
    evaluate(first, out="games.jsonl")
    with pytest.raises(ValueError, match="weights"):
        evaluate(second, deals=5, out="games.jsonl", resume=True)

    header, *games = read_lines("games.jsonl")
    header["details"]["weights"] = "e3b0c44298fc1c14"  # Release 1.1.0 recorded this for every SBX model.
    write_lines("games.jsonl", [header, *games])
    with pytest.raises(ValueError, match="plays deal 0 differently"):
        evaluate(second, deals=5, out="games.jsonl", resume=True)
    assert evaluate(first, deals=5, out="games.jsonl", resume=True).deals == 5


def test_a_model_with_nan_is_refused():
    model = untrained()
    state = model.policy.qf_state
    model.policy.qf_state = state.replace(params=jax.tree.map(lambda weights: weights * np.nan, state.params))
    with pytest.raises(ValueError, match="NaN"):
        evaluate(model)
