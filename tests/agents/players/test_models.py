"""Users' SB3 models as agents."""

import pickle
import random
import zipfile
from functools import partial

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, StickyAction, TransformAction
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from support import read_lines

from solitaire_agents import evaluate_agent, load_results, make_agent
from solitaire_agents.sb3 import MoveScoringPolicy, SolitaireVecEnv
from solitaire_env import MaskInObservation, Rules


def trained(env):
    return MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64)


def games(agent, **options):
    evaluate_agent(
        "imperial-guards", agent, deals=3, max_episode_steps=30, out="a", overwrite=True, **options
    )
    return read_lines("a")[1:]


def onehot_env():
    return SolitaireVecEnv("imperial-guards", 4, observation="onehot")


def untrained(algorithm, env):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    if isinstance(env.observation_space, gym.spaces.Dict):
        policy = "MultiInputPolicy"
    keywords = {DQN: {"buffer_size": 100}, QRDQN: {"buffer_size": 100}, ARS: {"zero_policy": False}}
    shape = {QRDQN: {"n_quantiles": 2}, RecurrentPPO: {"lstm_hidden_size": 8}}.get(algorithm, {})
    policy_kwargs = {"net_arch": [8]} | shape
    return algorithm(policy, env, seed=0, policy_kwargs=policy_kwargs, **keywords.get(algorithm, {}))


def moves_in_a_plain_loop(env, deal, choose):
    observation, info = env.reset(options={"deal": deal})
    moves = []
    state = None
    over = False
    while not over:
        action, state = choose(observation, info["action_mask"], state)
        moves.append(str(env.unwrapped.moves[action]))
        observation, _, terminated, truncated, info = env.step(action)
        over = terminated or truncated
    return moves


@pytest.mark.parametrize(
    ("algorithm", "observation"),
    [
        *((algorithm, "menu") for algorithm in (PPO, A2C, DQN, MaskablePPO, RecurrentPPO, ARS)),
        (PPO, "features"),
    ],
)
def test_a_model_or_its_zip_plays_the_menu_that_it_was_made_for(algorithm, observation):
    env = gym.make("solitaire/ImperialGuards-v0", 30, observation=observation, menu_size=5)
    model = untrained(algorithm, env)
    model.save("model.zip")

    def choose(observation, mask, state):
        masks = {"action_masks": mask} if algorithm is MaskablePPO else {}
        return model.predict(observation, state, deterministic=True, **masks)

    expected = [moves_in_a_plain_loop(env, deal, choose) for deal in range(3)]
    for agent in (model, "model.zip"):
        assert [game["moves"] for game in games(agent)] == expected
        figures = load_results("a").to_dict()
        assert (figures["env_options"]["menu_size"], figures["notes"]) == (5, [])


@pytest.mark.parametrize(
    ("algorithm", "scores"),
    [
        (PPO, lambda policy, observation: policy.get_distribution(observation).distribution.logits),
        (DQN, lambda policy, observation: policy.q_net(observation)),
        (QRDQN, lambda policy, observation: policy.quantile_net(observation).mean(dim=1)),
    ],
)
def test_a_model_without_masks_plays_its_best_allowed_action_and_the_report_says_so(algorithm, scores):
    env = gym.make("solitaire/ImperialGuards-v0", 30, observation="onehot")
    model = untrained(algorithm, env)
    model.save("model.zip")

    def choose(observation, mask, _):
        found = scores(model.policy, torch.tensor(observation[None]))[0].detach().numpy()
        return np.where(mask, found, -np.inf).argmax(), None

    for agent in (model, "model.zip"):
        assert games(agent)[2]["moves"] == moves_in_a_plain_loop(env, 2, choose)
        assert "restricted to its best allowed action" in str(load_results("a"))
    assert scores(model.policy, torch.tensor(env.reset(seed=0)[0][None])).isfinite().all()


def test_a_model_of_another_env_and_an_empty_zip_are_refused():
    untrained(PPO, gym.make("CartPole-v1")).save("model.zip")
    with pytest.raises(ValueError, match=r"plays Discrete\(2\), but the env of imperial-guards"):
        games("model.zip")
    zipfile.ZipFile("model.zip", "w").close()
    with pytest.raises(ValueError, match="not an SB3 model"):
        games("model.zip")


@pytest.mark.parametrize("algorithm", [DQN, A2C])
def test_a_model_plays_with_the_statistics_of_its_training_or_is_refused(algorithm):
    def env():
        return SolitaireVecEnv("imperial-guards", 4, observation="menu")

    model = untrained(algorithm, VecNormalize(env())).learn(40)
    model.save("model.zip")
    model.env.save("statistics.pickle")
    assert games(algorithm.load("model.zip", VecNormalize.load("statistics.pickle", env()))) == games(model)
    for agent in ("model.zip", *(algorithm.load("model.zip", new) for new in (env(), VecNormalize(env())))):
        for wrap in (None, FlattenObservation):
            with pytest.raises(ValueError, match=r"VecNormalize\.load.*`check_model=False`"):
                games(agent, wrap=wrap)
    assert games("model.zip", check_model=False) == games(model.policy)

    for unchanged in (env(), VecNormalize(env(), norm_obs=False)):
        model = untrained(algorithm, unchanged).learn(40)
        model.save("model.zip")
        assert games("model.zip") == games("model.zip", wrap=FlattenObservation) == games(model)
        assert games(algorithm.load("model.zip", env()), check_model=False) == games(model)


def test_a_model_that_was_trained_without_a_normaliser_is_refused_under_one():
    untrained(A2C, onehot_env()).learn(20).save("model.zip")
    with pytest.raises(ValueError, match="trained without one"):
        games(A2C.load("model.zip", VecNormalize(onehot_env())))


def test_a_wrapper_that_normalises_needs_its_statistics():
    env = gym.wrappers.NormalizeObservation(menu_env())
    model = untrained(A2C, env).learn(10)

    def with_statistics(new):
        wrapper = gym.wrappers.NormalizeObservation(new)
        wrapper.obs_rms, wrapper.update_running_mean = env.obs_rms, False
        return wrapper

    with pytest.raises(ValueError, match="NormalizeObservation without statistics"):
        games(model, wrap=gym.wrappers.NormalizeObservation)
    assert games(model, wrap=with_statistics) != games(model, wrap=type(env), check_model=False)


def test_a_model_plays_with_its_normalisation_frozen():
    env = VecNormalize(onehot_env())
    model = trained(env)
    count = env.obs_rms.count
    onehot = {"env_options": {"observation": "onehot"}}

    def by_hand(change):
        return lambda observation, masks: model.predict(
            change(observation), action_masks=masks, deterministic=True
        )[0]

    expected = games(by_hand(env.normalize_obs), **onehot)
    assert games(model) == expected != games(by_hand(np.asarray), **onehot)
    assert env.obs_rms.count == count


def test_a_model_whose_observations_a_wrapper_changed_is_refused():
    env = gym.make("solitaire/ImperialGuards-v0", observation="onehot")
    model = trained(gym.wrappers.TransformObservation(env, lambda observation: observation / 2, None))
    model.save("model.zip")
    for agent in (model, "model.zip"):
        with pytest.raises(ValueError, match="a wrapper changed"):
            games(agent)


def test_evaluating_a_zip_does_not_change_the_global_random_generators():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    trained(onehot_env()).save("model.zip")
    before = states()
    games("model.zip")
    assert states() == before


def menu_env():
    return gym.make("solitaire/ImperialGuardsMenu-v0", 30)


def moves(agent, **options):
    return [game["moves"] for game in games(agent, **options)]


def moves_in_a_vec_env(model, env, deal):
    env.set_options({"deal": deal})
    observation = env.reset()
    over = [False]
    played = []
    while not over[0]:
        actions, _ = model.predict(observation, deterministic=True)
        played.append(str(env.get_attr("moves")[0][actions[0]]))
        observation, _, over, _ = env.step(actions)
    return played


def stacked(env):
    return VecFrameStack(env, 3)


def tripled(env):
    return FlattenObservation(FrameStackObservation(env, 3))


@pytest.mark.parametrize(
    ("vec_wrap", "wrap"),
    [
        (stacked, None),
        (lambda env: VecMonitor(stacked(VecNormalize(env))), None),
        (lambda env: VecNormalize(stacked(env)), None),
        (lambda env: VecFrameStack(env, 2, "first"), lambda env: FrameStackObservation(env, 2)),
        (lambda env: stacked(VecNormalize(env, norm_obs_keys=["observations"])), MaskInObservation),
    ],
)
def test_a_model_plays_under_its_vec_wrappers(vec_wrap, wrap):
    env = vec_wrap(DummyVecEnv([lambda: wrap(menu_env()) if wrap else menu_env()]))
    model = untrained(A2C, env).learn(20)
    if normaliser := model.get_vec_normalize_env():
        normaliser.training = False
    assert moves(model, wrap=wrap, batch_size=2) == [
        moves_in_a_vec_env(model, env, deal) for deal in range(3)
    ]
    assert "VecFrameStack" in str(load_results("a"))


def test_a_model_acts_on_tensors_in_a_game_that_was_not_started():
    agent = make_agent(untrained(RecurrentPPO, stacked(DummyVecEnv([menu_env]))), "imperial-guards")
    observation, info = menu_env().reset(seed=0)
    first = agent.act(torch.tensor(observation[None], requires_grad=True), info["action_mask"][None], [0])
    agent.start(0, seed=0)
    assert first == agent.act(observation[None], info["action_mask"][None], np.array([0]))


def test_vec_wrappers_can_be_sent_to_workers():
    model = untrained(DQN, VecNormalize(stacked(DummyVecEnv([menu_env])))).learn(40)
    sent = pickle.loads(cloudpickle.dumps(make_agent(model, "imperial-guards")))
    assert games(sent) == games(model)


def test_an_agent_that_release_1_0_0_pickled_still_plays():
    model = trained(onehot_env())
    old = make_agent(model, "imperial-guards")
    del old._vec_wrappers, old._memories
    # Protocol 2 stores a class's module as a line of text, so the old name can be substituted.
    data = cloudpickle.dumps(old, protocol=2)
    old_data = data.replace(b"solitaire_agents.players.models\n", b"solitaire_agents._players.adapters\n")
    assert old_data != data
    assert games(pickle.loads(old_data)) == games(model)


def test_a_zip_is_refused_without_its_frame_stack():
    untrained(PPO, stacked(DummyVecEnv([menu_env]))).save("model.zip")
    with pytest.raises(ValueError, match="VecFrameStack, pass the model with its env"):
        games("model.zip")


def as_image(env):
    space = gym.spaces.Box(0, 255, (8, 8, 1), np.uint8)
    return gym.wrappers.TransformObservation(
        env, lambda observation: np.uint8(observation[:64, None] * 200).reshape(8, 8, 1), space
    )


def falling_back(env):
    def legal(action):
        allowed = np.flatnonzero(env.unwrapped.action_masks())
        return allowed[action % len(allowed)]

    return TransformAction(env, legal, None)


@pytest.mark.parametrize(
    ("algorithm", "observation", "wrap"),
    [
        (PPO, "menu", tripled),
        (RecurrentPPO, "menu", tripled),
        (PPO, "menu", as_image),
        (MaskablePPO, "onehot", MaskInObservation),
        (MaskablePPO, "menu", lambda env: ActionMasker(env, lambda _: np.arange(env.action_space.n) == 1)),
        (DQN, "onehot", falling_back),
    ],
)
def test_a_model_or_its_zip_plays_under_wrap_as_in_a_plain_loop(algorithm, observation, wrap):
    class Logged(gym.ActionWrapper):
        def action(self, action):
            expected.append(str(self.unwrapped.moves[action]))
            return action

    env = wrap(Logged(gym.make("solitaire/ImperialGuards-v0", 30, observation=observation)))
    model = untrained(algorithm, env)
    model.save("model.zip")

    def choose(observation, _, state):
        masks = {"action_masks": env.get_wrapper_attr("action_masks")()} if algorithm is MaskablePPO else {}
        return model.predict(observation, state, deterministic=True, **masks)

    expected = []
    moves_in_a_plain_loop(env, 2, choose)
    for agent in (model, "model.zip"):
        assert moves(agent, wrap=wrap)[2] == expected
        assert load_results("a").notes == []


def test_a_wrapped_model_without_masks_plays_its_best_allowed_action():
    model = untrained(PPO, onehot_env())
    expected = games(model)
    assert games(model, wrap=FlattenObservation) == expected
    assert "restricted to its best allowed action" in str(load_results("a"))
    with pytest.raises(ValueError, match="but the env of imperial-guards has Box"):
        games(model, wrap=tripled)


class Repeats(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


@pytest.mark.parametrize(
    "wrap",
    [
        FlattenObservation,
        gym.wrappers.NormalizeReward,
        gym.wrappers.RecordEpisodeStatistics,
        partial(TransformAction, func=int, action_space=None),
    ],
)
def test_wrappers_that_do_not_change_play_need_no_argument(wrap):
    model = untrained(PPO, wrap(menu_env()))
    assert games(model) == games(model.policy)


@pytest.mark.parametrize(
    "wrap",
    [
        Repeats,
        partial(StickyAction, repeat_action_probability=0.5),
        partial(gym.wrappers.DelayObservation, delay=1),
        lambda env: ActionMasker(env, lambda _: np.arange(env.action_space.n) == 1),
    ],
)
def test_wrappers_that_change_play_must_be_given(wrap):
    model = untrained(PPO, wrap(menu_env().unwrapped))
    with pytest.raises(ValueError, match=r"a wrapper changed .* `wrap`"):
        games(model)


@pytest.mark.slow
def test_the_wrappers_of_a_subprocess_env_are_checked_only_while_it_is_open():
    env = SubprocVecEnv([lambda: TransformAction(menu_env(), int, None)], start_method="fork")
    model = untrained(PPO, env)
    with pytest.raises(ValueError, match="a wrapper changed"):
        games(model)
    env.close()
    assert games(model) == games(model.policy)


def test_a_policy_plays_the_pack_length_of_the_evaluation():
    def shipped(rules):
        model = MaskablePPO(MoveScoringPolicy, SolitaireVecEnv(rules), policy_kwargs={"rules": rules})
        model.policy.load_weights("ppo")
        return model

    short = shipped(Rules.of("imperial-guards", ranks=5))
    short.save("model.zip")
    assert games("model.zip") == games(short) == games(shipped(Rules.of("imperial-guards")))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_with_nan_is_refused(algorithm):
    model = untrained(algorithm, menu_env())
    with torch.no_grad():
        next(model.policy.parameters())[0, 0] = np.nan
    model.save("model.zip")
    for agent in (model, model.policy, "model.zip"):
        with pytest.raises(ValueError, match="weights or statistics contain NaN"):
            games(agent)


def test_a_model_whose_scores_become_nan_is_stopped():
    model = untrained(DQN, menu_env())
    with pytest.raises(ValueError, match="scores are NaN"):
        games(
            model,
            wrap=lambda env: gym.wrappers.TransformObservation(
                env, lambda observation: observation * np.nan, None
            ),
        )
