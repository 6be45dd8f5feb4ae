"""A run of a user's own network is trained, stored and played as that network."""

import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from own_networks import Everything, Linear
from support import TINY, read_lines, run_python
from torch import nn

from solitaire_agents import (
    analyse_results,
    compare_agents,
    evaluate_agent,
    evaluate_puzzles,
    make_agent,
    train_agent,
)
from solitaire_agents.networks import PolicyNetwork, load_policy, ppo_loss
from solitaire_agents.networks.loading import find_class
from solitaire_agents.storage.weights import load_weights
from solitaire_agents.training.optimisers import hidden_matrices
from solitaire_env import VARIANTS, EnvOptions, Rules, SolitaireEnv, SolitaireVectorEnv

pytestmark = pytest.mark.usefixtures("short_validation")
SHORT = Rules.of("titan", ranks=5)
MODULE = """
import torch
from solitaire_agents.networks import PolicyNetwork
open("imported", "w").close()

class {name}(PolicyNetwork):
    observation = "menu"

    def __init__(self, rules, options):
        super().__init__(rules, options)
        self.hidden = torch.nn.Linear(self.observation_space.shape[0], {width})
        self.out = torch.nn.Linear({width}, 17)

    def forward(self, observations, masks):
        outputs = self.out(self.hidden(observations).{activation}())
        return outputs[:, 1:], outputs[:, 0]
"""


def train(policy=Linear, rules=SHORT, settings=None, **arguments):
    return train_agent(rules, policy=policy, overrides=TINY | (settings or {}), **{"steps": 256} | arguments)


def define(name="Edited", activation="tanh", width=8):
    """Define a class as a notebook's cell does."""
    cell = {"__name__": "notebook"}
    exec(MODULE.format(name=name, activation=activation, width=width), cell)
    return cell[name]


def test_a_run_plays_the_moves_of_the_module_that_was_trained():
    modules = []

    def loss(network, batch):
        assert network.training
        modules.append(network)
        return ppo_loss(network, batch)

    run = train(Everything, steps=1024, loss=loss)
    module = modules[-1].eval()
    assert module.body[1].num_batches_tracked == 8
    evaluate_agent(SHORT, run, deals=4, max_episode_steps=60, out="games.jsonl")
    for game in read_lines("games.jsonl")[1:]:
        env = SolitaireEnv(SHORT)
        board, info = env.reset(options={"deal": game["deal"]})
        for move in game["moves"]:
            mask = torch.tensor(info["action_mask"]).bool()
            logits = module(torch.tensor(board)[None], mask[None])[0][0]
            action = list(map(str, env.moves)).index(move)
            assert logits[action] >= logits.max() - 1e-5
            board, *_, info = env.step(action)
    for name, tensor in load_policy(run).state_dict().items():
        assert torch.equal(tensor, module.state_dict()[name])


def test_muon_gets_only_the_matrices_of_hidden_linear_layers_and_frozen_weights_stay():
    first = load_policy(train(Everything, settings={"ppo.learning_rate": 0}))
    assert hidden_matrices(first) == {"body.0.weight"}
    trained = load_policy(train(Everything))
    unchanged = {
        name for name, one in trained.named_parameters() if torch.equal(one, first.get_parameter(name))
    }
    assert unchanged - {"body.0.bias"} == {"frozen.weight", "frozen.bias", "unused.weight", "unused.bias"}


@pytest.mark.parametrize(
    ("variant", "observation"),
    list(zip(VARIANTS, itertools.cycle(["board", "onehot", "menu", "features"]))),
)
def test_any_observation_and_variant_trains_and_resumes(variant, observation):
    policy = type(f"On{observation}", (Linear,), {"observation": observation})
    rules = Rules.of(variant, ranks=5)
    run = train(policy, rules, {"ppo.policy_options.width": 3})
    train_agent(rules, out=run, steps=512, resume=True)
    last = load_weights(run / "last.safetensors")
    assert (last.notes["steps"], load_policy(run).hidden.out_features) == (512, 3)
    assert evaluate_agent(rules, run, deals=4, max_episode_steps=10).deals == 4
    assert make_agent(run, rules).options.observation == observation


def test_seeds_form_a_group_that_is_compared_with_the_default_network():
    train(seeds=[0, 1], out="sweep/mine")
    train(None, seeds=[0, 1], out="sweep/default")
    report = compare_agents(None, ["sweep"], deals=3, max_episode_steps=20)
    groups = [group["name"] for group in report.to_dict()["seed_groups"]]
    assert groups == ["ppo.policy=move-scoring", "ppo.policy=own_networks:Linear"]


@pytest.mark.slow
@pytest.mark.usefixtures("running_workers")
def test_a_notebooks_class_plays_on_workers_answers_puzzles_and_is_analysed():
    run = train(define(), "titan")
    for out, workers in (("here", 1), ("there", 2)):
        evaluate_agent("titan", run, deals=2, max_episode_steps=30, batch_size=1, workers=workers, out=out)
    assert read_lines("here")[1:] == read_lines("there")[1:]
    assert analyse_results("here").evaluation.deals == 2
    assert "2" in str(evaluate_puzzles("titan", run, count=2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "relu"}, "gives other outputs"),
        ({"width": 9}, r"hidden.weight is \(8, \d+\) in the weights"),
    ],
)
def test_a_class_that_has_changed_is_refused_until_it_is_restored(change, message):
    run = train(define())
    define(**change)
    for use in (
        load_policy,
        lambda run: make_agent(run, SHORT),
        lambda run: train(None, out=run, resume=True),
    ):
        with pytest.raises(ValueError, match=f"has changed.*{message}"):
            use(run)
    define()
    assert type(load_policy(run)).__name__ == "Edited"


def test_two_classes_with_one_name_are_not_seeds_of_one_method():
    for seed, activation in enumerate(["tanh", "relu", "tanh"]):
        run = train(define(activation=activation), seed=seed)
        evaluate_agent(SHORT, run, deals=1, max_episode_steps=1, out=str(seed))
    first, other, same = (read_lines(name)[0]["details"]["method"] for name in "012")
    assert first == same != other


def test_a_module_is_imported_only_with_trust(solitaire, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_networks.py").write_text(MODULE.format(name="Imported", activation="tanh", width=8))
    flags = " ".join(f"--set={key}={value}" for key, value in TINY.items())
    assert solitaire(f"train titan --policy my_networks:Imported --steps 1 --out run {flags}").status == 0
    for line in (
        "evaluate titan --agent run --deals 1 --max-steps 5",
        "train titan --out run --resume --steps 300",
    ):
        del sys.modules["my_networks"]
        monkeypatch.setattr("solitaire_agents.networks.policy._defined", {})
        Path("imported").unlink()
        refused = solitaire(line)
        assert (refused.status, "--trust" in refused.err, Path("imported").exists()) == (2, True, False)
        assert solitaire(f"{line} --trust").status == 0
    del sys.modules["my_networks"]


@pytest.mark.parametrize(
    ("name", "message"), [("os:system", "subclass of PolicyNetwork"), ("__main__:Gone", "is missing")]
)
def test_weights_that_name_anything_but_a_network_call_nothing(name, message):
    weights = load_weights(train())
    type(weights)(**vars(weights) | {"network": name}).save(Path("other.safetensors"))
    with pytest.raises(ValueError, match=message):
        load_policy("other.safetensors", trust=True)


def test_a_scripts_class_has_the_scripts_name_in_a_process_of_multiprocessing():
    Path("sweep.py").write_text(MODULE.format(name="Swept", activation="tanh", width=8))
    swept = runpy.run_path("sweep.py", run_name="__mp_main__")["Swept"]
    assert find_class("sweep:Swept", trust=True) is swept


def faulty(forward=None, **members):
    if forward:
        members["forward"] = lambda self, *inputs: forward(*Linear.forward(self, *inputs))
    return type("Faulty", (Linear,), members)


class ScalesInPlace(Linear):
    observation = "menu"

    def forward(self, observations, masks):
        observations *= 2
        return super().forward(observations, masks)


class Unstored(Linear):
    def __init__(self, rules, options):
        super().__init__(rules, options)
        self.layers = [nn.Linear(1, 1)]

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return logits, self.layers[0](values[:, None])[:, 0]


class UnstoredBeforeZeros(Unstored):
    def __init__(self, rules, options):
        super().__init__(rules, options)
        self.scale = nn.Parameter(torch.zeros(()))

    def forward(self, observations, masks):
        logits, values = super().forward(observations, masks)
        return logits, self.scale * values


@pytest.mark.parametrize(
    ("policy", "settings", "message"),
    [
        (faulty(lambda logits, values: logits), {}, "must return the pair"),
        (faulty(lambda logits, values: (logits, values[:, None])), {}, r"values .* shape \(1,\)"),
        (faulty(lambda logits, values: (logits, values.squeeze())), {}, r"values .* not \(\)"),
        (faulty(lambda logits, values: (logits[:, 1:], values)), {}, r"logits .* shape \(1, 16\)"),
        (faulty(lambda logits, values: (logits.long(), values)), {}, "tensor of floats, not torch.int64"),
        (faulty(lambda logits, values: (logits * torch.nan, values)), {}, "NaN"),
        (faulty(lambda logits, values: (logits.detach(), values.detach())), {}, "none of its parameters"),
        (faulty(observation="featurs"), {}, "did you mean 'features'"),
        (ScalesInPlace, {}, "in place"),
        (UnstoredBeforeZeros, {}, "nn.ModuleList"),
        (Unstored, {}, "nn.ModuleList"),
        (nn.Linear, {}, "subclass of PolicyNetwork"),
        (PolicyNetwork(SHORT, EnvOptions()), {}, "not an instance"),
        ("nowhere:Net", {}, "there is no module nowhere"),
        ("move-scorng", {}, "did you mean 'move-scoring'"),
        (Linear, {"ppo.policy_options": {"depth": 2}}, "unexpected keyword argument 'depth'"),
        (Linear, {"ppo.policy_options": {"width": nn.Tanh}}, "only numbers, text"),
        (Linear, {"ppo.policy_layers": [8]}, "has no effect"),
        (None, {"ppo.policy_options": {"width": 2}}, "takes no policy_options"),
    ],
)
def test_a_faulty_network_is_refused_before_any_folder_is_made(policy, settings, message):
    with pytest.raises(ValueError, match=message):
        train(policy, settings=settings)
    assert not Path("runs").exists()


def test_a_network_whose_checkpoint_could_not_be_read_is_refused(monkeypatch):
    monkeypatch.setattr("solitaire_agents.networks.blueprint.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="would pass the limit"):
        train()


def test_an_error_in_forward_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError) as error:
        train(faulty(lambda logits, values: 1 / 0))
    assert error.traceback[-1].path == Path(__file__)


def test_a_run_starts_from_the_weights_and_the_options_of_another():
    first = train(settings={"ppo.policy_options": {"width": 3}})
    second = train(rules=Rules.of("titan", ranks=6), settings={"start_from": first, "ppo.learning_rate": 0})
    assert load_weights(second).digest() == load_weights(first).digest()


def test_the_shipped_policy_loads_as_a_module_that_scores_as_its_agent():
    network, agent = load_policy("ppo"), make_agent("ppo", "titan")
    observations, info = SolitaireVectorEnv(3, observation="features", device="cpu").reset(seed=0)
    boards, board_info = SolitaireVectorEnv(3).reset(seed=0)
    masks = info["action_mask"].bool()
    logits, values = (tensor.detach() for tensor in network(observations, masks))
    np.testing.assert_allclose(values, agent.values(boards), atol=1e-3)
    best = agent.scores(boards, board_info["action_mask"]).max(axis=1)
    np.testing.assert_allclose(logits.where(masks, -torch.inf).amax(dim=1), best, atol=1e-3)
    with pytest.raises(ValueError, match="no PolicyNetwork"):
        load_policy("search")


@pytest.mark.slow
def test_a_scripts_class_trains_on_workers_and_is_imported_by_the_scripts_name():
    main = f"""
if __name__ == "__main__":
    from solitaire_agents import train_agent
    train_agent("titan", policy=Scripted, steps=1024, workers=2, overrides={TINY}, out="run")
"""
    Path("script.py").write_text(MODULE.format(name="Scripted", activation="tanh", width=8) + main)
    run_python("import subprocess, sys; subprocess.run([sys.executable, 'script.py'], check=True)")
    assert load_weights("run").network == "script:Scripted"
    assert evaluate_agent("titan", "run", deals=1, max_episode_steps=5, trust=True).deals == 1


@pytest.mark.slow
def test_the_shipped_policy_gives_the_same_outputs_in_onnx_for_any_number_of_games():
    import onnxruntime

    network = load_policy("ppo")
    observations, info = SolitaireVectorEnv(5, observation="features", device="cpu").reset(seed=0)
    masks = info["action_mask"].bool()
    torch.onnx.export(network, (observations[:2], masks[:2]), "ppo.onnx", dynamic_shapes=[{0: "games"}] * 2)
    inputs = {"observations": observations.numpy(), "masks": masks.numpy()}
    exported_logits, exported_values = onnxruntime.InferenceSession("ppo.onnx").run(None, inputs)
    logits, values = (tensor.detach() for tensor in network(observations, masks))
    np.testing.assert_allclose(exported_logits[masks], logits[masks], atol=1e-3)
    np.testing.assert_allclose(exported_values, values, atol=1e-3)
