"""A run with a user's own loss, deals or wrapper."""

import csv
import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from own_networks import StepCost, small_logits
from support import TINY

from solitaire_agents import compare_agents, train_agent
from solitaire_agents.networks import ppo_loss
from solitaire_agents.storage.runs import open_run, training_details
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.fingerprint import fingerprint
from solitaire_env import TRAINING_DEALS, Rules

pytestmark = pytest.mark.usefixtures("short_validation")

SHORT = Rules.of("titan", ranks=5)


def train(settings=None, **arguments):
    return train_agent(SHORT, overrides=TINY | (settings or {}), **{"steps": 256} | arguments)


def test_the_terms_of_a_loss_are_summed_trained_on_and_logged_by_name():
    points = []
    run = train(loss=small_logits, callback=points.append)
    terms = ("policy_gradient_loss", "weighted_value_loss", "weighted_entropy_loss", "logit_size")
    assert sum(points[0][f"train/{name}"] for name in terms) == pytest.approx(
        points[0]["train/loss"], abs=1e-5
    )
    [row] = csv.DictReader((run / "progress.csv").read_text().splitlines())
    assert float(row["train/logit_size"]) > 0
    plain, same = (
        load_weights(train(loss=loss)).digest() for loss in (None, lambda *given: ppo_loss(*given))
    )
    assert plain == same != load_weights(run).digest()


def test_a_wrapper_changes_the_rewards_of_training():
    points = []
    train({"ppo.max_episode_steps": 5}, wrap_envs=StepCost, callback=points.append)
    assert points[0]["rollout/ep_rew_mean"] == pytest.approx(-5, abs=0.5)


@pytest.mark.parametrize(
    ("deals", "expected"),
    [
        (3, TRAINING_DEALS[:3]),
        (TRAINING_DEALS[5:10:2], TRAINING_DEALS[5:10:2]),
        (np.array([9_000_000, 5_000_000]), [9_000_000, 5_000_000]),
    ],
)
def test_only_the_given_deals_are_played_also_after_resuming(deals, expected):
    played = set()

    class Recorder(gym.vector.VectorWrapper):
        def step(self, actions):
            results = self.env.step(actions)
            played.update(results[-1]["deal"].tolist())
            return results

    run = train({"ppo.max_episode_steps": 2}, deals=deals, wrap_envs=Recorder)
    train_agent(SHORT, out=run, steps=512, resume=True, wrap_envs=Recorder)
    assert played == set(expected)


@pytest.mark.parametrize(
    ("config", "settings"),
    [("mlp", TINY), ("search", {"value.games": 2, "value.memory": 50, "validation.deals": 1})],
)
def test_every_learner_takes_deals(config, settings):
    runs = [
        train_agent(SHORT, config=config, steps=1, deals=[deal], overrides=settings)
        for deal in TRAINING_DEALS[:2]
    ]
    assert load_weights(runs[0]).digest() != load_weights(runs[1]).digest()


def test_runs_group_by_their_deals_loss_and_wrapper():
    choices = [
        {},
        {"deals": 3},
        {"deals": 4},
        {"loss": partial(small_logits, weight=0.1)},
        {"loss": partial(small_logits, weight=0.2)},
        {"wrap_envs": StepCost},
    ]
    methods = [training_details(train(**choice))["method"] for choice in choices]
    assert len(set(methods)) == len(choices)
    assert training_details(train(seed=1, deals=list(TRAINING_DEALS[:3])))["method"] == methods[1]
    assert training_details(train(seed=1, wrap_envs="own_networks:StepCost"))["method"] == methods[5]


@pytest.mark.parametrize(
    ("setting", "code", "other"),
    [("loss", small_logits, partial(small_logits, weight=1)), ("wrap_envs", StepCost, lambda envs: envs)],
)
def test_a_run_resumes_only_with_its_own_loss_and_wrapper(setting, code, other):
    run = train(**{setting: code})
    resume = partial(train_agent, SHORT, out=run, resume=True)
    with pytest.raises(ValueError, match=f"pass it again as `{setting}`"):
        resume(steps=512)
    for wrong in (other, ""):
        with pytest.raises(ValueError, match=f"different {setting}"):
            resume(steps=512, **{setting: wrong})
    resume(steps=512, **{setting: code})
    resume(steps=768, trust=True)
    assert load_weights(run / "last.safetensors").notes["steps"] == 768


def of(text):
    """The fingerprint of the `loss` that a notebook's cell defines."""
    cell = {"__name__": "__main__", "Namespace": Namespace, "dataclass": dataclass, "np": np}
    exec(text, cell)
    return fingerprint(cell["loss"])


def test_a_fingerprint_follows_code_and_constants_but_not_comments_or_counters():
    text = """
W = 1
calls = 0
def helper(x):
    return x + W
def loss(x):
    global calls
    calls += 1
    return helper(x)
"""
    assert of(text) == of(text.replace("calls = 0", "calls = 5  # a comment"))
    assert len({of(text), of(text.replace("W = 1", "W = 2")), of(text.replace("x + W", "x - W"))}) == 3


@pytest.mark.parametrize(
    "text",
    [
        "args = Namespace(w=USED, seed=UNUSED)\ndef loss(x): return args.w * x",
        "@dataclass\nclass A:\n w: int\n seed: int\nargs = A(USED, UNUSED)\ndef loss(x): return args.w * x",
        "args = {'w': USED, 'seed': UNUSED}\ndef loss(x): x['mine'] = args['w']",
        "weights = {'a': [np.float32(USED)]}\ndef loss(x): return weights[x]",
        "class loss:\n def __init__(self, *, w=USED): self.w = w",
        "w = USED\nclass loss:\n def __init__(self): self.w = w",
        "log = [UNUSED]\ndef loss(x): log.append(USED)",
        "log = {'n': UNUSED}\ndef loss(x): log['n'] += USED",
        "log = {'n': UNUSED}\ndef loss(x): log['n'] = USED",
        "log = {'n': [UNUSED]}\ndef loss(x): log['n'].append(USED)",
    ],
)
def test_a_fingerprint_has_the_settings_that_the_code_reads_and_not_the_others_or_its_logs(text):
    first, same, other = (
        of(text.replace("UNUSED", unused).replace("USED", used)) for used, unused in ("12", "13", "42")
    )
    assert first == same != other


def test_the_command_keeps_the_traceback_of_a_file_error_in_a_users_code(solitaire, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("reads_a_file.py").write_text("open('teacher.pt')")
    with pytest.raises(FileNotFoundError):
        solitaire("train titan --loss reads_a_file:loss")
    assert solitaire("train titan --out reads_a_file.py --steps 1").status == 2


def test_the_command_and_a_config_take_the_same_choices(solitaire):
    flags = " ".join(f"--set={key}={value}" for key, value in TINY.items())
    code = "--policy own_networks:Linear --loss own_networks:small_logits --wrap-envs own_networks:StepCost"
    assert solitaire(f"train titan --steps 1 --out a --deal-list 5000000,7000000 {code} {flags}").status == 0
    assert solitaire("train titan --config a/config.toml --out b").status == 0
    assert open_run(Path("b"))[1].deals == [5_000_000, 7_000_000]
    assert load_weights("a").digest() == load_weights("b").digest()


def test_each_seed_of_a_curriculum_starts_from_its_own_and_they_form_one_group():
    first = train(seeds=[0, 1])
    second = train({"start_from": first, "ppo.learning_rate": 0}, seeds=[0, 1])
    for seed in ("seed-0", "seed-1"):
        assert load_weights(second / seed).digest() == load_weights(first / seed).digest()
    assert len(compare_agents(None, [second], deals=1, max_episode_steps=1).to_dict()["seed_groups"]) == 1
    with pytest.raises(ValueError, match=r"holds the seeds \[0, 1\], and not 2"):
        train({"start_from": first}, seed=2)


def test_a_seed_that_is_added_when_resuming_trains_as_the_others():
    root = train({"ppo.gamma": 0.9}, seeds=[0], loss=small_logits)
    with pytest.raises(ValueError, match="pass it again as `loss`"):
        train_agent(SHORT, out=root, resume=True, seeds=[1])
    train_agent(SHORT, out=root, resume=True, seeds=[0, 1], loss=small_logits)
    first, added = (training_details(root / seed) for seed in ("seed-0", "seed-1"))
    assert added == first | {"training_seed": 1}


class Narrower(gym.vector.VectorWrapper):
    single_action_space = gym.spaces.Discrete(2)


class Columns(gym.vector.VectorRewardWrapper):
    def rewards(self, rewards):
        return rewards[:, None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": lambda *given: sum(ppo_loss(*given).values())}, "must return a dict"),
        ({"loss": lambda *given: ppo_loss(*given) | {"mine": torch.ones(())}}, r"'mine' .* not shape \(\)"),
        ({"loss": lambda *given: ppo_loss(*given) | {"mine": 0.5}}, "'mine' .* not float"),
        ({"loss": lambda _, batch: {"mine": batch.actions}}, "tensor of floats"),
        ({"loss": lambda _, batch: {"mine": batch.returns}}, "no term of the loss depends"),
        ({"loss": 3}, "must be a function"),
        ({"loss": small_logits, "config": "mlp"}, "stock MaskablePPO"),
        ({"wrap_envs": Narrower}, "may not change the spaces"),
        ({"wrap_envs": Columns}, r"rewards a tensor of shape \(16,\)"),
        ({"wrap_envs": lambda envs: None}, "must return the env"),
        ({"deals": range(500)}, "deal 0 is not a training deal"),
        ({"deals": []}, "at least one"),
        ({"deals": [5_000_000] * 2}, "only once"),
        ({"deals": iter(TRAINING_DEALS)}, "at most 30,000"),
    ],
)
def test_a_faulty_choice_is_refused_before_any_folder_is_made(arguments, message):
    with pytest.raises(ValueError, match=message):
        train(**arguments)
    assert not Path("runs").exists()
