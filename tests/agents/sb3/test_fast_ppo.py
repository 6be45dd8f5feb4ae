"""The fast MaskablePPO, held to the stock one."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import TINY

from solitaire_agents import train_agent
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_agents.sb3.episode_stats import EpisodeStats
from solitaire_agents.sb3.feature_buffer import FeatureBuffer, Features
from solitaire_agents.sb3.ppo import MoveScoringPPO
from solitaire_agents.sb3.softmax import sample_moves
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.loop import _torch_settings, build_learner
from solitaire_env import Rules
from solitaire_env.features.dense import BASIC, columns_of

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


def record_actions(shard):
    """Returns a list that receives the actions of each step that the shard plays."""
    played = []
    step = shard._batch.step

    def record(actions, buffers):
        played.append(torch.tensor(actions))
        step(actions, buffers)

    shard._batch.step = record
    return played


@pytest.mark.parametrize(
    ("variant", "features", "threads"), [("titan", "basic", 1), ("imperial-guards", "extended", 3)]
)
def test_losses_and_gradients_are_the_stock_ones_on_the_same_rollouts(
    variant, features, threads, monkeypatch
):
    monkeypatch.setattr("solitaire_agents.sb3.feature_buffer._USUAL_MOVES", 1)  # The buffer has to grow.
    fast = model_of(MoveScoringPPO, variant, features, 70, threads=threads)
    stock = model_of(MaskablePPO, variant, features, 70)
    records = [record_actions(shard) for shard in fast._shards]

    def replay(boards, action_masks):
        actions = torch.cat([played.pop(0) for played in records])
        return actions, *stock.policy.evaluate_actions(boards, actions, action_masks)[:2]

    stock.policy.forward = replay
    torch.testing.assert_close(learn_twice(fast), learn_twice(stock), atol=2e-5, rtol=1e-3)
    ours, theirs = fast.logger.name_to_value, stock.logger.name_to_value
    assert ours["train/clip_fraction"] > 0
    assert ours == pytest.approx(theirs, abs=1e-5)
    assert ours["train/approx_kl"] == pytest.approx(theirs["train/approx_kl"], rel=0.01)
    lengths = [game["l"] for game in fast.ep_info_buffer]
    assert min(lengths) < max(lengths) == 70
    assert lengths == [game["l"] for game in stock.ep_info_buffer]
    assert fast.ep_success_buffer == stock.ep_success_buffer


def test_a_seed_repeats_a_run_on_threads():
    settings = TINY | {"threads": 2, "ppo.games": 256, "ppo.rollout_steps": 4, "ppo.batch_size": 256}
    runs = [train_agent(Rules(ranks=4), steps=4096, seed=seed, overrides=settings) for seed in (1, 1, 2)]
    first, again, other = (load_weights(run).digest() for run in runs)
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "settings", "shards", "torch_threads"),
    [
        ("titan", {"threads": 2}, 2, 1),
        ("titan", {"threads": 64, "ppo.games": 512, "ppo.batch_size": 512}, 4, 1),
        ("titan", {"threads": 2, "ppo.games": 16}, 1, 1),
        ("mlp", {"threads": 2}, 0, 2),
    ],
)
def test_threads_go_to_large_enough_shards_or_else_to_torch(name, settings, shards, torch_threads):
    config = load_config(name, "titan", settings)
    with _torch_settings(config):
        assert len(getattr(build_learner(Rules(), config)._model, "_shards", [])) == shards
        assert torch.get_num_threads() == torch_threads


def test_a_minibatch_with_fewer_steps_than_threads_has_the_same_gradient():
    gradients = []
    for threads in (1, 6):
        model = model_of(MoveScoringPPO, "titan", "basic", threads=threads)
        model.batch_size = GAMES * STEPS - 2  # The last minibatch has two steps.
        gradients.append(learn_twice(model)[:2])
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize(("warmup", "steps", "expected"), [(1000, 250, 0.9), (1000, 5000, 0.6), (0, 0, 0.6)])
def test_lambda_falls_from_one_during_its_warmup(warmup, steps, expected):
    def advantages(gae_lambda, warmup):
        settings = TINY | {"ppo.gae_lambda": gae_lambda, "ppo.gae_warmup_steps": warmup}
        learner = build_learner(Rules(), load_config("titan", "titan", settings))
        learner.learn(steps, 0.0)
        return learner._model.rollout_buffer.advantages

    np.testing.assert_allclose(advantages(0.6, warmup), advantages(expected, 0), atol=1e-6)
    assert not np.allclose(advantages(0.6, warmup), advantages(1.0, 0), atol=1e-4)


def test_unlikely_moves_are_stored_only_if_they_were_played():
    probabilities = np.array([0.6, 0.05, 0.35, 0.9, 0.06, 0.04, 0.95, 0.05], np.float32)
    moves = np.arange(8, dtype=np.float32)[:, None].repeat(len(columns_of(BASIC).own), axis=1)
    positions = np.arange(3, dtype=np.float32)[:, None].repeat(BASIC.positions, axis=1)
    buffer = FeatureBuffer([slice(0, 3)], 1, BASIC, min_probability=0.1)
    buffer.add(0, 0, Features(positions, moves, np.array([0, 3, 6, 8])), probabilities, np.array([2, 5, 6]))
    features, choices = buffer.select(np.array([1, 2, 0]))
    assert features.positions[:, -1].tolist() == [1, 2, 0]
    assert features.moves[:, -1].tolist() == [3, 5, 0, 2]
    assert features.offsets.tolist() == [0, 2, 2, 4]
    assert choices.played.tolist() == [1, 0, 1]
    np.testing.assert_allclose(np.exp(choices.log_probs), [0.04 / 0.94, 1, 0.35 / 0.95], rtol=1e-5)


def test_moves_are_drawn_from_their_softmax():
    expected = np.array([0.1, 0.6, 0.3])
    positions = 20_000
    scores = np.tile(np.log(expected) + 500, positions).astype(np.float32)
    played = np.empty(positions, np.int64)
    probabilities = np.empty_like(scores)
    uniforms = np.random.default_rng(0).random(positions)
    sample_moves(scores, 3 * np.arange(positions + 1), uniforms, played, probabilities)
    np.testing.assert_allclose(np.bincount(played % 3) / positions, expected, atol=0.01)
    np.testing.assert_allclose(probabilities, np.tile(expected, positions), atol=1e-4)


def test_a_game_is_given_up_after_idle_steps_but_not_while_it_deals_or_gains():
    stats = EpisodeStats(3, patience=4)
    no = np.zeros(3, bool)
    endings = []
    for step in range(8):
        rewards = np.array([0.1 if step % 2 else -0.1, 0.1 * (step % 3 == 0), -0.1])
        seen = SimpleNamespace(rewards=rewards, terminated=no, truncated=no, is_success=no)
        endings.append(stats.add(seen, dealt=np.array([False, False, step % 3 == 0])))
    assert [ending.slots.tolist() for ending in endings] == [[], [], [], [0]] * 2
    assert (endings[-1].lengths, endings[-1].truncated) == ([4], [False])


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
