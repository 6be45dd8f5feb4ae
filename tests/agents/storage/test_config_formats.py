"""Configs and runs of earlier formats keep their meaning, though the defaults have changed."""

import shutil
from pathlib import Path

import pytest
from support import DATA, TINY

from solitaire_agents import train_agent
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.files import digest_of
from solitaire_agents.storage.runs import open_run
from solitaire_agents.storage.weights import load_weights

OLD_RUN = DATA / "formats-1" / "run"


@pytest.mark.parametrize(
    ("text", "digest"),
    [
        ("minutes = 2", "7cf38422174efa65"),
        ('format = "solitaire-config/1"\nextends = "imperial-guards"', "18bdd7b7f681b5f7"),
        ('extends = "ppo-titan"', "c037dddcc0f86537"),
        ('extends = "ppo-imperial-guards"', "d54f2074098e785a"),
        ('extends = "mlp"', "a4166d11e9d3d124"),
        ('algorithm = "value"', "9961104679d735d5"),
        ('extends = "search-imperial-guards"', "eae25c9790504b33"),
    ],
)
def test_a_partial_file_of_format_1_gives_the_settings_that_it_did_in_its_release(text, digest):
    Path("mine.toml").write_text(text)
    assert digest_of([load_config("mine.toml", "titan", {}).model_dump_json().encode()]) == digest


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("titan", "fc76d1e92783c3d6"),
        ("imperial-guards", "dc44f1e6854244d2"),
        ("ppo-titan", "b5f7823132cfb355"),
        ("ppo-imperial-guards", "6feca129c7bb4499"),
        ("mlp", "81c7e05cce4bd51f"),
        ("search", "21de56c9b26a8aa5"),
        ("search-imperial-guards", "99295fdb498c0027"),
    ],
)
def test_a_partial_file_of_format_2_gives_the_settings_that_it_did_in_its_release(name, digest):
    Path("mine.toml").write_text(f'format = "solitaire-config/2"\nextends = "{name}"')
    assert digest_of([load_config("mine.toml", "titan", {}).model_dump_json().encode()]) == digest


def test_a_partial_file_of_format_3_extends_todays_defaults():
    Path("mine.toml").write_text('format = "solitaire-config/3"')
    assert load_config("mine.toml", "titan", {}) == load_config(None, "titan", {})


def test_an_old_run_resumes_by_the_command_that_began_it():
    run, before = shutil.copytree(OLD_RUN, Path("run")), open_run(OLD_RUN)[1]
    settings = TINY | {"validation.deals": 2, "ppo.policy_layers": [8], "ppo.value_layers": [2]}
    for steps in (768, 1024):
        train_agent("titan", config="titan", overrides=settings, out=run, steps=steps, resume=True)
    assert open_run(run)[1] == before.model_copy(update={"steps": 1024})
    assert len((run / "progress.csv").read_text().splitlines()) == 1 + 4


def test_weights_to_start_from_bring_their_sizes():
    settings = TINY | {"start_from": OLD_RUN}
    for steps in (256, 512):
        run = train_agent("titan", config="titan", steps=steps, overrides=settings, out="run", resume=True)
    ppo = open_run(run)[1].ppo
    assert (ppo.features, ppo.policy_layers, ppo.value_layers) == ("basic", [8], [2])
    with pytest.raises(ValueError, match=r"policy_layers = \[8\]"):
        train_agent("titan", overrides=settings | {"ppo.policy_layers": [9]})


@pytest.mark.parametrize(("version", "strategy"), [(1, "unpruned"), (2, "pruned"), (3, "adaptive")])
def test_a_value_is_stored_with_the_strategy_that_its_config_trains_for(version, strategy):
    Path("mine.toml").write_text(f'format = "solitaire-config/{version}"\nalgorithm = "value"')
    settings = {"start_from": "search", "value.games": 2, "value.memory": 50, "validation.deals": 1}
    for steps in (1, 100):
        run = train_agent(
            "titan", config="mine.toml", steps=steps, overrides=settings, out="run", resume=True
        )
    assert load_weights(run).strategy == load_weights(run / "last.safetensors").strategy == strategy
