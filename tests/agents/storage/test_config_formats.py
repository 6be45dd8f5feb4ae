"""A partial config takes today's defaults, and a run's own config keeps its meaning."""

import shutil
from pathlib import Path

import pytest
from support import DATA, TINY

from solitaire_agents import train_agent
from solitaire_agents.storage.config import load_config
from solitaire_agents.storage.runs import open_run
from solitaire_agents.storage.weights import load_weights

OLD_RUN = DATA / "formats-1" / "run"


@pytest.mark.parametrize("first_line", ["", *(f'format = "solitaire-config/{n}"' for n in (1, 2, 3))])
@pytest.mark.parametrize(
    ("text", "name", "settings"),
    [
        ("[ppo]\ngames = 32", "titan", {"ppo.games": 32}),
        ('extends = "mlp"', "mlp", {}),
        ('algorithm = "value"\n[value]\nwidth = 8', "search", {"value.width": 8}),
    ],
)
def test_a_partial_file_takes_todays_defaults_whatever_its_format(first_line, text, name, settings):
    Path("mine.toml").write_text(f"{first_line}\n{text}")
    assert load_config("mine.toml", "titan", {}) == load_config(name, "titan", settings)


def test_a_copy_of_an_old_runs_config_gives_the_settings_that_it_trained_with():
    config = load_config(shutil.copy(OLD_RUN / "config.toml", "mine.toml"), "imperial-guards", {})
    assert config == open_run(OLD_RUN)[1]
    ppo = config.ppo
    assert (ppo.features, ppo.reward, ppo.patience, ppo.optimiser) == ("basic", "progress", 0, "adam")


@pytest.mark.parametrize(("version", "start_from"), [(4, "./cards"), (5, "cards")])
def test_cards_is_a_folder_in_a_config_from_before_the_shipped_player(version, start_from):
    Path("mine.toml").write_text(f'format = "solitaire-config/{version}"\nstart_from = "cards"')
    assert load_config("mine.toml", "titan", {}).start_from == start_from


def test_an_old_run_resumes_with_its_own_settings():
    run, before = shutil.copytree(OLD_RUN, Path("run")), open_run(OLD_RUN)[1]
    with pytest.raises(ValueError, match="without `config`"):
        train_agent("titan", config="titan", out=run, resume=True)
    for steps in (768, 1024):
        train_agent("titan", out=run, steps=steps, resume=True)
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


@pytest.mark.parametrize(("given", "strategy"), [("unpruned", "pruned"), ("adaptive", "adaptive")])
def test_a_value_is_stored_with_the_strategy_that_its_config_trains_for(given, strategy):
    Path("mine.toml").write_text(f'algorithm = "value"\n[value]\nstrategy = "{given}"')
    settings = {"start_from": "search", "value.games": 2, "value.memory": 50, "validation.deals": 1}
    for steps in (1, 100):
        run = train_agent(
            "titan", config="mine.toml", steps=steps, overrides=settings, out="run", resume=True
        )
    assert load_weights(run).strategy == load_weights(run / "last.safetensors").strategy == strategy
