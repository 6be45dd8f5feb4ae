"""The fast MaskablePPO, held to the stock one."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import TINY

from solitaire_agents import train_agent
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_agents.sb3.ppo import MoveScoringPPO, _sample
from solitaire_agents.sb3.tally import Tally
from solitaire_env import Rules

GAMES, STEPS = 8, 48


def model_of(algorithm, variant, features, limit=40, **settings):
    env = SolitaireVecEnv(
        Rules.of(variant, ranks=5 if variant == "titan" else 3),
        GAMES,
        max_episode_steps=limit,
        reward="shaped",
    )
    model = algorithm(
        MoveScoringPolicy,
        env,
        n_steps=STEPS,
        batch_size=128,
        n_epochs=2,
        ent_coef=0.01,
        clip_range=0.02,
        learning_rate=2e-3,
        policy_kwargs={"features": features},
        seed=0,
        **settings,
    )
    model.policy.scorer[-1].weight.data *= 100  # a policy that is far from uniform
    return model


def learn_twice(model):
    """Two rollouts, and for each minibatch the gradients."""
    gradients = []
    model.policy.optimizer.register_step_pre_hook(
        lambda *_: gradients.append([parameter.grad.clone() for parameter in model.policy.parameters()])
    )
    np.random.seed(0)
    model.learn(2 * GAMES * STEPS)
    return gradients


@pytest.mark.parametrize(("variant", "features"), [("titan", "basic"), ("imperial-guards", "extended")])
def test_losses_and_gradients_are_the_stock_ones_on_the_same_rollouts(variant, features, monkeypatch):
    monkeypatch.setattr("solitaire_agents.sb3.buffer._USUAL_MOVES", 1)  # so that the buffer has to grow
    fast, stock = (model_of(algorithm, variant, features, 70) for algorithm in (MoveScoringPPO, MaskablePPO))
    played, step = [], fast.env._batch.step

    def record(actions, buffers):
        played.append(torch.tensor(actions))
        step(actions, buffers)

    def replay(boards, action_masks):
        actions = played.pop(0)
        return actions, *stock.policy.evaluate_actions(boards, actions, action_masks)[:2]

    fast.env._batch.step, stock.policy.forward = record, replay
    torch.testing.assert_close(learn_twice(fast), learn_twice(stock), atol=2e-5, rtol=1e-3)
    ours, theirs = fast.logger.name_to_value, stock.logger.name_to_value
    assert ours["train/clip_fraction"] > 0
    assert ours == pytest.approx(theirs, abs=1e-5)
    assert ours["train/approx_kl"] == pytest.approx(theirs["train/approx_kl"], rel=0.01)
    lengths = [game["l"] for game in fast.ep_info_buffer]
    assert min(lengths) < max(lengths) == 70
    assert lengths == [game["l"] for game in stock.ep_info_buffer]
    assert fast.ep_success_buffer == stock.ep_success_buffer


def test_moves_are_drawn_from_their_softmax():
    chances, positions = np.array([0.1, 0.6, 0.3]), 20_000
    found = SimpleNamespace(positions=range(positions), offsets=3 * np.arange(positions + 1))
    scores = np.tile(np.log(chances) + 500, positions).astype(np.float32)
    played, log_probs = _sample(found, scores, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(played % 3) / positions, chances, atol=0.01)
    np.testing.assert_allclose(np.exp(log_probs), chances[played % 3], atol=1e-4)


def test_a_game_is_given_up_after_idle_steps_but_not_while_it_deals_or_gains():
    tally, no, endings = Tally(3, patience=4), np.zeros(3, bool), []
    for step in range(8):
        rewards = np.array([0.1 if step % 2 else -0.1, 0.1 * (step % 3 == 0), -0.1])
        seen = SimpleNamespace(rewards=rewards, terminated=no, truncated=no, is_success=no)
        endings.append(tally.add(seen, dealt=np.array([False, False, step % 3 == 0])))
    assert [ending.slots.tolist() for ending in endings] == [[], [], [], [0]] * 2
    assert (endings[-1].lengths, endings[-1].cut_short) == ([4], [False])


def test_patience_shortens_a_runs_games():
    def mean_length(patience):
        model = model_of(MoveScoringPPO, "titan", "basic", patience=patience).learn(GAMES * STEPS)
        return np.mean([game["l"] for game in model.ep_info_buffer])

    assert mean_length(2) < mean_length(0) / 2


def test_the_stock_class_loads_a_runs_model_and_trains_it_on():
    run = train_agent("titan", steps=1, overrides=TINY)
    model = MaskablePPO.load(run / "model.zip", SolitaireVecEnv("titan", 16))
    assert model.learn(256, reset_num_timesteps=False).num_timesteps == 512


def test_loaded_weights_bring_their_sizes_into_a_saved_model():
    run = train_agent("titan", steps=1, overrides=TINY | {"ppo.policy_layers": [8]})
    model = MaskablePPO(MoveScoringPolicy, SolitaireVecEnv("titan", 2), n_steps=32, n_epochs=1)
    model.policy.load_weights(run)
    before = model.policy.scorer[0].weight.clone()
    model.learn(64).save("mine.zip")
    weight = MaskablePPO.load("mine.zip").policy.scorer[0].weight
    assert (len(weight), torch.equal(weight, model.policy.scorer[0].weight)) == (8, True)
    assert not torch.equal(weight, before)
