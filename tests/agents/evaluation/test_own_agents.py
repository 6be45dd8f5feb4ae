"""`Agent` instances, their names and details, and results by deal."""

import json
import pickle
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from model import deck_of
from support import read_lines, write_lines

from solitaire_agents import Agent, check_results, compare_agents, evaluate_agent, load_results, make_agent
from solitaire_env import EnvOptions, Rules

SHORT = Rules.of("titan", ranks=6)
evaluate = partial(evaluate_agent, SHORT, deals=4, max_episode_steps=40)


def random_agent(rules=SHORT, **options):
    class RandomPlayer(Agent):
        def start(self, game, seed):
            assert game not in self.rngs, "an earlier batch left its state"
            self.rngs[game] = np.random.default_rng([seed, self.salt])

        def act(self, observations, masks, games):
            assert observations.dtype == (np.float32 if self.options.observation == "onehot" else np.uint8)
            return [
                self.rngs[game].choice(mask.nonzero()[0]) for game, mask in zip(games, masks, strict=True)
            ]

    agent = RandomPlayer(rules, EnvOptions(**options))
    agent.rngs = {}
    agent.salt = 0
    return agent


def games(agent, **options):
    evaluate(agent, out="games.jsonl", overwrite=True, **options)
    return read_lines("games.jsonl")[1:]


@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
@pytest.mark.slow
def test_an_instance_plays_the_same_for_any_batch_size_or_workers_and_is_not_modified():
    agent = random_agent()
    expected = games(agent)
    assert games(agent, batch_size=1) == games(agent, workers=2) == expected
    assert agent.rngs == {}
    agent.salt = 1
    assert games(agent) != expected


def test_a_built_in_agent_plays_as_its_name_does():
    assert games(make_agent("greedy", SHORT)) == games("greedy")


def test_an_instance_supplies_its_rules_and_options():
    agent = random_agent(observation="onehot", allow_repeats=True)
    figures = compare_agents(None, [agent], deals=2, max_episode_steps=5).results["RandomPlayer"].to_dict()
    assert figures["rules"]["ranks"] == 6
    assert figures["env_options"]["observation"] == "onehot"
    assert figures["env_options"]["allow_repeats"] is True
    with pytest.raises(ValueError, match="built for titan ranks=6, not titan"):
        evaluate_agent("titan", agent)
    with pytest.raises(ValueError, match="needs allow_repeats=True"):
        evaluate(agent, env_options={"allow_repeats": False})


def test_an_instance_with_a_constructor_of_its_own_is_given_the_rules():
    class First(Agent):
        def __init__(self):
            pass

        def act(self, observations, masks, games):
            assert (self.rules, self.options.allow_repeats) == (SHORT, True)
            return masks.argmax(axis=1)

    assert evaluate(First(), env_options={"allow_repeats": True}).deals == 4


def test_an_instance_that_cannot_be_copied_is_rejected_with_advice():
    agent = random_agent()
    agent.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be copied .*pass its class"):
        evaluate(agent)


def test_a_name_and_details_are_stored_and_must_match_on_resuming():
    details = {"checkpoint": np.int64(3), "layers": (8, 4), "folder": Path("runs"), "note": "\x1b[2J\né"}
    label = {"name": "my | agent\x1b", "details": details, "out": "games.jsonl"}
    evaluate("random", **label)
    assert evaluate("random", **label, deals=5, resume=True).deals == 5
    loaded = load_results("games.jsonl")
    assert loaded.name == "my | agent\x1b"
    assert loaded.to_dict()["details"]["user"] == details | {"layers": [8, 4], "folder": "runs"}
    assert "'checkpoint': 3" in str(loaded)
    assert "\x1b" not in str(loaded)
    with pytest.raises(ValueError, match="its details"):
        evaluate("random", **label | {"details": {"checkpoint": 4}}, deals=6, resume=True)


def test_user_details_cannot_override_the_evaluations_own():
    results = [
        evaluate(
            "random", name=f"run {n}", details={"seed": 9, "weights": "a", "config": "b", "training_seed": n}
        )
        for n in range(2)
    ]
    figures = compare_agents(None, results).to_dict()
    assert figures["agents"][0]["details"]["seed"] == 0
    assert figures["seed_groups"] == []
    assert not any("weights" in note or "seed" in note for note in figures["notes"])


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ({"name": " "}, "name must be text"),
        ({"name": 3}, "name must be text"),
        ({"name": "x" * 201}, "1 to 200 characters"),
        ({"details": ["a"]}, "must be a dict"),
        ({"details": {"model": object()}}, "is not JSON serializable"),
        ({"details": {"loss": np.nan}}, "storable as JSON"),
        ({"details": {"notes": "x" * 100_000}}, "limit of 100,000"),
    ],
)
def test_an_invalid_name_or_details_are_rejected_before_playing(label, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate("random", out="games.jsonl", **label)
    assert not Path("games.jsonl").exists()


def test_the_command_line_keeps_a_name_and_details_as_text(solitaire):
    line = "evaluate titan --agent random --deals 1 --json --name 007 --detail step=007 --detail rule=a=b"
    figures = json.loads(solitaire(line).out)
    assert (figures["agent"], figures["details"]["user"]) == ("007", {"step": "007", "rule": "a=b"})


@pytest.mark.parametrize("deals", [{"deals": 8}, {"deals": [900, 17]}, {"deals": 1, "decks": [deck_of(0)]}])
def test_records_are_the_games_of_the_file(deals):
    result = evaluate_agent("titan", "greedy", max_episode_steps=220, out="games.jsonl", **deals)
    expected = [
        {
            "deal": game["deal"] if "deal" in game else " ".join(game["deck"]),
            "outcome": game["outcome"],
            "foundation_cards": game["foundation_cards"],
            "length": len(game["moves"]),
        }
        for game in read_lines("games.jsonl")[1:]
    ]
    assert result.records() == check_results("games.jsonl").evaluation.records() == expected
    assert pickle.loads(pickle.dumps(load_results("games.jsonl"))).records() == expected


def test_foundation_cards_are_none_if_the_file_omits_them():
    first, second = games("random", deals=2)
    write_lines("games.jsonl", [read_lines("games.jsonl")[0], first | {"foundation_cards": None}, second])
    cards = [record["foundation_cards"] for record in load_results("games.jsonl").records()]
    assert cards == [None, second["foundation_cards"]]
