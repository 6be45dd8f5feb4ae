"""The PPO of the move-scoring network: its arithmetic, its devices and its failures."""

import copy
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from learners import new_learner
from own_networks import Everything, StepCost, small_logits
from sb3_contrib import MaskablePPO
from stable_baselines3.common.buffers import RolloutBuffer
from support import TINY, needs_gpu
from torch.utils._python_dispatch import TorchDispatchMode

from solitaire_agents import make_agent, train_agent
from solitaire_agents.networks import load_policy
from solitaire_agents.networks.loss import masked_log_softmax
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.runs import open_run
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.memory import memory_needs
from solitaire_agents.training.muon import Muon
from solitaire_env import Rules, Simulator


@pytest.fixture
def learner_of(monkeypatch):
    """Build learners that compute in float32, on any processor."""
    monkeypatch.setattr("solitaire_agents.training.build.fast_precision", lambda device: torch.float32)
    return lambda **settings: new_learner("titan", TINY | {f"ppo.{key}": settings[key] for key in settings})


@pytest.fixture
def use_fixed_shapes(monkeypatch):
    """Choose between the network's computation for a GPU and that for a CPU."""
    name = "solitaire_agents.networks.move_scoring.needs_fixed_shapes"
    return lambda choice: monkeypatch.setattr(name, lambda _: choice)


@pytest.mark.parametrize("features", ["basic", "extended"])
@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_the_network_trains_the_policy_that_the_agent_plays(
    learner_of, use_fixed_shapes, features, fixed_shapes
):
    learner = learner_of(features=features, menu_size=64)
    use_fixed_shapes(fixed_shapes)
    learner.learn(0, 0.0)
    learner.module.scorer[-1].weight.data *= 30  # The moves then have clearly different probabilities.
    with torch.no_grad():
        logits, values = learner.module(learner.rollout.observations[-1], learner.rollout.masks[-1])
    log_probs = masked_log_softmax(logits, learner.rollout.masks[-1])
    simulator, agent = Simulator(), learner.agent()
    states, boards, masks, *_ = simulator.observe(learner.envs.states)
    np.testing.assert_allclose(values, agent.values(boards), atol=1e-3)
    table = simulator.moves(states)
    for game, (scores, menu) in enumerate(zip(agent.scores(boards, masks), learner.envs.moves, strict=True)):
        expected = torch.tensor([scores[table.index(move)] for move in dict.fromkeys(menu)]).log_softmax(0)
        np.testing.assert_allclose(log_probs[game, : len(expected)], expected, atol=1e-3)
        assert log_probs[game, len(expected) :].exp().sum() == 0


def test_advantages_are_those_of_sb3_and_only_a_truncated_game_is_bootstrapped(learner_of):
    learner = learner_of(max_episode_steps=9, patience=3, rollout_steps=32)
    learner.learn(0, 0.0)
    config, over, values = learner._config, learner.rollout.is_over.numpy(), learner.rollout.values.numpy()
    truncated = over[1:] & ~learner.rollout.terminated.numpy()
    assert truncated.any()
    assert learner.rollout.terminated.any()
    assert not learner.rollout.advantages[over[:-1]].any()
    space = SolitaireVecEnv().action_space
    for game in range(config.games):
        steps = np.flatnonzero(~over[:-1, game])  # SB3 resets in the same step, so it has no other steps.
        buffer = RolloutBuffer(len(steps), space, space, "cpu", config.gae_lambda, config.gamma)
        bootstrap = config.gamma * truncated[steps, game] * values[steps + 1, game]
        buffer.rewards[:, 0] = learner.rollout.rewards[steps, game].numpy() + bootstrap
        buffer.values[:, 0] = values[steps, game]
        buffer.episode_starts[1:, 0] = over[steps[:-1] + 1, game]
        buffer.compute_returns_and_advantage(torch.tensor(values[-1, game]), over[steps[-1] + 1, game, None])
        np.testing.assert_allclose(
            learner.rollout.advantages[steps, game], buffer.advantages[:, 0], atol=1e-4
        )


def test_moves_are_sampled_from_the_policy(learner_of):
    learner = learner_of(games=4000, rollout_steps=2, learning_rate=0, batch_size=8000)
    observations, info = learner.envs.reset(options={"deal": 1_000_001})
    learner.rollout.observations[-1], learner.rollout.masks[-1] = observations, info["action_mask"]
    learner.module.scorer[-1].weight.data *= 1000
    learner.learn(0, 0.0)
    shares = learner.rollout.actions[0].bincount()[learner.rollout.actions[0]] / 4000
    assert shares.max() - shares.min() > 0.1
    np.testing.assert_allclose(shares, learner.rollout.log_probs[0].exp(), atol=0.03)


def test_muon_takes_the_steps_of_torchs_muon():
    ours = torch.randn(12, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    start, theirs = ours.detach().clone(), copy.deepcopy(ours)
    optimisers = [
        Muon([ours], torch.tensor(0.1), torch.float32),
        torch.optim.Muon([theirs], 0.1, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
    ]
    for step in range(3):
        for matrix, optimiser in zip((ours, theirs), optimisers, strict=True):
            matrix.grad = start.roll(step).sin()
            optimiser.step()
    assert (ours - theirs).norm() < 0.1 * (theirs - start).norm()  # Torch's computes in bfloat16.


def test_the_gpus_rollout_and_update_read_no_value_on_the_cpu(learner_of, use_fixed_shapes):
    """A CUDA graph cannot hold an operation whose result, or whose result's shape, goes to the CPU."""
    used = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            used.add(operation)
            return operation(*args, **kwargs or {})

    def waiting_operations(fixed_shapes):
        used.clear()
        use_fixed_shapes(fixed_shapes)
        with Recorder():
            learner._play()
            learner._update()
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return [operation for operation in used if waits & set(operation.tags)]

    learner = learner_of()
    learner.learn(0, 0.0)
    learner.optimisers.pop(0)  # The CPU's fused Adam reads its learning rate, and CUDA's does not.
    assert waiting_operations(fixed_shapes=False)
    assert not waiting_operations(fixed_shapes=True)


def test_the_defaults_suit_the_device_and_a_files_own_settings_come_first():
    on_cpu, on_gpu = (
        load_config(None, "imperial-guards", {"device": name}).ppo for name in ("cpu", "cuda:1")
    )
    assert on_gpu.games >= 16 * on_cpu.games
    assert sum(memory_needs(load_policy("ppo"), on_gpu, torch.float32).values()) < 6e9
    Path("mine.toml").write_text('device = "cuda"\n[ppo]\ngames = 7\n[cuda.ppo]\nepochs = 3')
    mine = load_config("mine.toml", "titan", {}).ppo
    assert (mine.games, mine.epochs, mine.batch_size) == (7, 3, on_gpu.batch_size)


def test_settings_of_the_earlier_trainer_open_only_in_the_formats_that_had_them():
    settings = "[ppo]\nmin_probability = 0.003\ngae_warmup_steps = 5"
    Path("mine.toml").write_text(f'format = "solitaire-config/3"\n{settings}')
    assert load_config("mine.toml", "titan", {}) == load_config("titan", "titan", {})
    Path("mine.toml").write_text(settings)
    with pytest.raises(ValueError, match="unknown key 'min_probability'"):
        load_config("mine.toml", "titan", {})


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"ppo.games": 2**16, "ppo.rollout_steps": 64}, "lower ppo.games or ppo.rollout_steps"),
        (
            {"ppo.games": 2**11, "ppo.batch_size": 2**20, "ppo.policy_layers": [4096]},
            "lower ppo.batch_size",
        ),
    ],
)
def test_settings_that_do_not_fit_name_the_one_to_lower(monkeypatch, settings, advice):
    memory = psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    with pytest.raises(ValueError, match=f"which has 1.0 GB free; {advice}"):
        train_agent("titan", steps=1, overrides=TINY | settings)
    assert not Path("runs").exists()


def test_weights_that_stop_being_finite_end_the_run_and_keep_the_last_checkpoint(monkeypatch):
    def spoil(point):
        if point["steps"] == 512:
            monkeypatch.setattr("solitaire_agents.networks.loss._VALUE_WEIGHT", float("nan"))

    with pytest.raises(ValueError, match=r"finite after 512 steps.*lower ppo.learning_rate"):
        train_agent(
            "titan", steps=9999, overrides=TINY | {"checkpoint_seconds": 0}, out="run", callback=spoil
        )
    assert load_weights("run").notes["steps"] == 512


def test_stock_sb3_loads_a_runs_model_plays_its_moves_and_trains_it_on():
    run = train_agent("titan", steps=1, overrides=TINY | {"start_from": "ppo"})
    env = SolitaireVecEnv("titan", 16)
    model = MaskablePPO.load(run / "model.zip", env)
    boards, masks = env.reset(), env.action_masks()
    scores = make_agent(run, "titan").scores(boards, masks)
    played = scores[range(16), model.predict(boards, action_masks=masks, deterministic=True)[0]]
    np.testing.assert_allclose(played, scores.max(axis=1), atol=1e-3)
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


@needs_gpu
def test_a_run_learns_on_the_gpu_and_resumes_on_either_device():
    rules = Rules.of("imperial-guards", ranks=8)
    settings = {"ppo.games": 512, "ppo.batch_size": 1024, "validation.deals": 100}
    points = []
    run = train_agent(rules, steps=500_000, device="cuda", overrides=settings, callback=points.append)
    assert points[-1]["validation_win_rate"] > 0.8
    for steps, device in ((550_000, "cpu"), (600_000, "cuda")):
        train_agent(rules, steps=steps, device=device, out=run, resume=True, callback=points.append)
        assert (points[-1]["validation_win_rate"] > 0.8, open_run(run)[1].device) == (True, device)


@needs_gpu
def test_a_users_network_loss_and_wrapper_train_on_the_gpu_and_leave_its_generator_alone():
    before = torch.cuda.get_rng_state()
    arguments = {"steps": 1024, "device": "cuda", "overrides": TINY}
    for choice in ({"policy": Everything}, {"loss": small_logits}, {"wrap_envs": StepCost}):
        run = train_agent(Rules(ranks=5), **arguments, **choice)
        assert make_agent(run, Rules(ranks=5))
    assert torch.equal(torch.cuda.get_rng_state(), before)
