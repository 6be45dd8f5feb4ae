"""Agents that play under Gymnasium wrappers."""

import copy
import json
import pickle
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import (
    FlattenObservation,
    FrameStackObservation,
    StickyAction,
    TimeAwareObservation,
    TimeLimit,
    TransformObservation,
)
from model import deck_of
from support import DATA, read_lines, stock_reordered, write_lines

from solitaire_agents import Agent, AgentError, check_results, compare_agents, evaluate_agent, export_results
from solitaire_env import Game, MaskInObservation, Simulator, SolitaireEnv

MENU = {"observation": "menu"}
evaluate = partial(evaluate_agent, "titan", deals=4, max_episode_steps=40)


def games(agent, **options):
    """The games of an evaluation, which must pass the audit."""
    evaluate(agent, out="games.jsonl", overwrite=True, **options)
    assert check_results("games.jsonl").faults == []
    return read_lines("games.jsonl")[1:]


def first_allowed(observations, masks):
    return masks.argmax(axis=1)


def checksum(observations, masks):
    """An allowed action that depends on every number in the observation."""
    sums = np.asarray(observations, np.float64).view(np.uint64).sum(axis=1) % 1009
    return [np.flatnonzero(mask)[int(total) % mask.sum()] for total, mask in zip(sums, masks, strict=True)]


class Rotating(gym.Wrapper):
    """Rotates the actions and the mask by one more place at each step."""

    def reset(self, **keywords):
        self.shift = 1
        observation, info = self.env.reset(**keywords)
        return observation, self.rotated(info)

    def step(self, action):
        *results, info = self.env.step((action - self.shift) % self.action_space.n)
        self.shift += 1
        return *results, self.rotated(info)

    def rotated(self, info):
        return info | {"action_mask": np.roll(info["action_mask"], self.shift)}


class Logged(gym.Wrapper):
    def reset(self, **keywords):
        self.played = []
        return self.env.reset(**keywords)

    def step(self, action):
        self.played.append(str(self.unwrapped.moves[action]))
        return self.env.step(action)


class Words(gym.Wrapper):
    """Observes the legal moves as text, and plays every move that a text names."""

    observation_space = action_space = spaces.Text(1000)

    def reset(self, **keywords):
        self.result = None, 0.0, False, False, self.env.reset(**keywords)[1]
        return self.prompt(), self.result[-1]

    def step(self, text):
        for word in text.split():
            self.result = self.env.step(list(map(str, self.unwrapped.moves)).index(word))
        return self.prompt(), *self.result[1:]

    def prompt(self):
        return " ".join(map(str, self.unwrapped.game.legal_moves()))


def stateful(env):
    return Rotating(FlattenObservation(FrameStackObservation(TimeAwareObservation(env), 3)))


@pytest.mark.parametrize("observation", ["board", "menu"])
def test_an_agent_plays_move_for_move_as_in_a_plain_loop(observation):
    expected = []
    for deal in range(4):
        env = stateful(
            Logged(gym.make("solitaire/Titan-v0", 40, observation=observation, on_illegal="raise"))
        )
        seen, info = env.reset(options={"deal": deal})
        terminated = truncated = False
        while not (terminated or truncated):
            [action] = checksum(seen[None], info["action_mask"][None])
            seen, _, terminated, truncated, info = env.step(action)
        expected.append(env.get_wrapper_attr("played"))
    played = games(checksum, wrap=stateful, env_options={"observation": observation}, batch_size=3)
    assert [game["moves"] for game in played] == expected


@pytest.mark.parametrize("agent", ["random", "greedy"])
def test_a_wrapper_that_changes_nothing_changes_no_game(agent):
    expected = games(agent, max_episode_steps=300, deals=6)
    assert games(agent, max_episode_steps=300, deals=6, wrap=gym.Wrapper) == expected


class Explores(gym.ActionWrapper):
    def action(self, action):
        return self.action_space.sample() if self.np_random.random() < 0.3 else action


def noisy(env):
    return StickyAction(Explores(env), 0.3)


def test_random_wrappers_are_reproducible_for_any_batch_size_and_after_resuming():
    options = {"wrap": lambda env: noisy(env), "env_options": MENU}
    expected = games(first_allowed, **options)
    assert games(first_allowed, **options, seed=1) != expected
    assert games(first_allowed, **options, batch_size=1) == expected
    games(first_allowed, **options, deals=2)
    evaluate(first_allowed, **options, out="games.jsonl", resume=True)
    assert read_lines("games.jsonl")[1:] == expected


@pytest.mark.xdist_group("ray")
@pytest.mark.slow
def test_wrapped_games_are_the_same_on_ray(ray_address):
    options = {"wrap": lambda env: StickyAction(env, 0.5), "env_options": MENU}
    assert games("random", **options, ray=ray_address) == games("random", **options)


def test_other_wrappers_cannot_resume_a_file():
    def sticky(chance):
        return {"wrap": partial(StickyAction, repeat_action_probability=chance), "env_options": MENU}

    games("random", **sticky(0.1))
    for options, cause in ((sticky(0.9), "differently"), ({"env_options": MENU}, "StickyAction")):
        with pytest.raises(ValueError, match=cause):
            evaluate("random", **options, deals=5, out="games.jsonl", resume=True)


def test_a_wrapper_that_ends_the_episode_resigns():
    result = evaluate("greedy", wrap=partial(TimeLimit, max_episode_steps=7), out="games.jsonl")
    assert (result.outcomes["resigned"], result.wins, result.mean_moves) == (4, 0, 7)
    assert "wrappers=['TimeLimit']" in str(result)
    assert check_results("games.jsonl").faults == []
    episode = next(
        export_results(
            "games.jsonl", "resigned-v0", whole_games=True, allow_test_deals=True
        ).iterate_episodes()
    )
    assert (episode.truncations.tolist(), episode.terminations.any()) == ([False] * 6 + [True], False)

    header, *played = read_lines("games.jsonl")
    write_lines("games.jsonl", [header | {"max_episode_steps": 7}, *played])
    assert "recorded as resigned, and replays as truncated" in check_results("games.jsonl").faults[0]
    assert evaluate("greedy", wrap=partial(TimeLimit, max_episode_steps=40)).outcomes["truncated"] == 4


def test_only_wrapped_games_use_the_new_format():
    assert "resigned" not in evaluate("random", out="plain.jsonl").outcomes
    evaluate("random", out="wrapped.jsonl", wrap=gym.Wrapper)
    plain, wrapped = (read_lines(f"{name}.jsonl")[0] for name in ("plain", "wrapped"))
    assert (plain["format"], plain["details"]) == ("solitaire-results/1", {"seed": 0})
    assert (wrapped["format"], wrapped["details"]["wrappers"]) == ("solitaire-results/2", ["Wrapper"])


def test_a_stored_file_of_wrapped_games_still_replays():
    audit = check_results(DATA / "formats-2" / "wrapped.jsonl")
    assert (audit.faults, audit.evaluation.outcomes["resigned"]) == ([], 2)


def test_a_wrapper_may_take_text_and_several_steps_for_one_action():
    def reply(prompts, masks):
        assert (type(prompts), type(prompts[0]), masks.shape[0]) == (list, str, len(prompts))
        return ["deal deal" for _ in prompts]

    played = games(reply, wrap=Words, max_episode_steps=5)
    assert {(game["outcome"], *game["moves"]) for game in played} == {("truncated", *["deal"] * 5)}


def test_a_wrapper_that_never_steps_the_game_is_stopped():
    played = games(lambda prompt, mask: "", wrap=Words, batched=False)
    assert [(game["outcome"], game["moves"]) for game in played] == [("resigned", [])] * 4


def test_dicts_of_arrays_are_stacked_and_tuples_are_listed():
    expected = games(first_allowed)

    def from_dict(seen, masks):
        return seen["action_mask"].argmax(axis=-1)

    assert games(from_dict, wrap=MaskInObservation) == expected
    assert games(from_dict, wrap=MaskInObservation, batched=False) == expected

    def from_tuples(seen, masks):
        assert isinstance(seen, list)
        return [mask.argmax() for _, mask in seen]

    def paired(env):
        return TransformObservation(env, lambda seen: (seen, env.unwrapped.action_masks()), None)

    assert games(from_tuples, wrap=paired) == expected


@pytest.mark.parametrize(
    ("space", "decode", "encode"),
    [
        (spaces.Box(0, 1, (1153,)), np.argmax, lambda masks: masks * 0.5),
        (spaces.Dict(move=spaces.Discrete(1153)), lambda a: a["move"], lambda m: {"move": m.argmax(axis=1)}),
        (spaces.Discrete(1153), lambda a: a, lambda masks: masks.argmax(axis=1)[:, None]),
        (spaces.Discrete(1153), lambda a: a, lambda masks: (masks.argmax(axis=1), None)),
    ],
)
def test_actions_of_any_kind_reach_the_wrapper(space, decode, encode):
    wrap = partial(gym.wrappers.TransformAction, func=decode, action_space=space)
    assert games(lambda _, masks: encode(masks), wrap=wrap, deals=2) == games(first_allowed, deals=2)


def test_an_agent_class_keeps_state_for_each_wrapped_game():
    class RandomPlayer(Agent):
        def start(self, game, seed):
            vars(self).setdefault("rngs", {})[game] = np.random.default_rng(seed)

        def act(self, observations, masks, games):
            return [
                self.rngs[game].choice(np.flatnonzero(mask)) for game, mask in zip(games, masks, strict=True)
            ]

    assert games(RandomPlayer, wrap=MaskInObservation, batch_size=3) == games(RandomPlayer)


class Opens(gym.Wrapper):
    """Its reset runs a script of resets and moves."""

    def __init__(self, env, script):
        super().__init__(env)
        self.script = script.split()

    def reset(self, **keywords):
        for word in self.script:
            if word == "reset":
                observation, info = self.env.reset(seed=77)
            else:
                allowed = np.flatnonzero(info["action_mask"])
                observation, *_, info = self.env.step(allowed[-1 if word == "deal" else 0])
        return observation, info


def test_a_reset_may_be_repeated_and_may_take_steps():
    expected = games(first_allowed, deals=1)
    for script in ("reset reset", "reset first first", "reset first reset first"):
        assert games(first_allowed, deals=1, wrap=partial(Opens, script=script)) == expected
    assert games(first_allowed, wrap=partial(Opens, script="reset deal"))[0]["moves"][0] == "deal"
    [ended] = games(
        first_allowed, deals=1, max_episode_steps=1, wrap=partial(Opens, script="reset deal reset")
    )
    assert (ended["outcome"], ended["moves"]) == ("truncated", ["deal"])


@pytest.mark.parametrize("options", [{"deal": 77}, {"deck": deck_of(77)}, {"game": Game(deal=77)}])
def test_a_wrapper_that_chooses_its_own_start_is_refused(options):
    class OwnStart(gym.Wrapper):
        def reset(self, **_):
            return self.env.reset(options=options)

    with pytest.raises(AgentError, match=f"reset the env with the option {next(iter(options))!r}"):
        games(first_allowed, wrap=OwnStart)


def test_a_wrapper_that_resets_at_the_end_of_an_episode_keeps_the_game():
    class ResetsAtOnce(gym.Wrapper):
        def step(self, action):
            observation, reward, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                observation, info = self.env.reset()
            return observation, reward, terminated, truncated, info

    assert games("greedy", wrap=ResetsAtOnce) == games("greedy")
    early = games("greedy", wrap=lambda env: ResetsAtOnce(TimeLimit(env, 5)))
    assert early == games("greedy", wrap=lambda env: TimeLimit(env, 5))


class Broken(gym.ActionWrapper):
    def action(self, action):
        return {}[action]


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (Broken, r"the wrapper raised KeyError.*test_wrappers.py, line"),
        (lambda env: 1 / 0, "the wrapper raised ZeroDivisionError"),
        (lambda env: None, "must return a Gymnasium env, not a NoneType"),
        (lambda env: gym.make("solitaire/Titan-v0"), "must wrap the env that it is given"),
        (lambda env: gym.wrappers.TransformAction(env, lambda _: 0, None), "illegal action 0 in deal 0"),
        (lambda env: gym.wrappers.TransformAction(env, str, None), "in deal 0 .an action must be an integer"),
        (partial(Opens, script="reset deal reset"), "reset the env during deal 0"),
        (partial(Opens, script="reset " * 2000), "reset 1,000 times"),
        ([TimeLimit], "must be a callable or the module:name of one"),
        ("absent:wrap", "cannot import the wrapper absent:wrap"),
    ],
)
def test_a_wrappers_error_is_reported(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(first_allowed, wrap=wrap, deals=1, out="games.jsonl")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("returned", "cause"),
    [("deal", "returned 'deal'"), (["deal"], "not one action for each"), (None, "None")],
)
def test_a_wrapped_agent_must_return_an_action_for_each_game(returned, cause):
    with pytest.raises(AgentError, match=cause):
        evaluate(lambda prompts, masks: returned, wrap=Words)


def test_a_wrapper_learns_neither_the_deal_number_nor_the_stock():
    class Spy(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            observation, info = self.env.reset(seed=seed, options=options)
            env = self.unwrapped
            copies = [copy.deepcopy(self.env), pickle.loads(pickle.dumps(env))]
            found = [
                env.game,
                *Simulator(env.rules).games(env.states),
                *(copied.unwrapped.game for copied in copies),
            ]
            assert {game.tableau for game in found} == {Game(deal=5).tableau}
            dealt = [copied.step(np.flatnonzero(info["action_mask"])[-1])[0].tolist() for copied in copies]
            shown = [(str(game), game.deal) for game in found]
            learnt.append([seed, options, str(info), str(self.spec), env.render().tobytes(), dealt, shown])
            return observation, info

    learnt = []
    evaluate(first_allowed, wrap=Spy, deals=[5])
    evaluate(first_allowed, wrap=Spy, deals=1, decks=[stock_reordered(deck_of(5), 24)])
    assert learnt[0] == learnt[1]


def test_with_perfect_information_a_wrapper_sees_the_stock():
    def wrap(env):
        return TransformObservation(env, lambda _: env.unwrapped.game, None)

    def agent(seen, masks):
        assert isinstance(seen[0], Game)
        assert (seen[0], seen[0].deal) == (Game(deal=0), None)
        return masks.argmax(axis=1)

    options = {"perfect_information": True}
    assert evaluate(agent, wrap=wrap, deals=1, max_episode_steps=1, env_options=options).mean_moves == 1


def test_wrappers_get_an_env_like_that_of_gym_make_and_are_closed():
    class Counted(gym.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            assert isinstance(env.unwrapped, SolitaireEnv)
            assert (env.spec.id, env.spec.max_episode_steps) == ("solitaire/Titan-v0", 40)
            unclosed.append(self)

        def close(self):
            unclosed.remove(self)

    unclosed = []
    evaluate("random", wrap=Counted)
    with pytest.raises(AgentError):
        evaluate(lambda *_: 1 / 0, wrap=Counted)
    assert unclosed == []


def test_a_comparison_wraps_only_the_users_agents():
    options = {"wrap": stateful, "env_options": MENU}
    plain = evaluate("greedy", out="greedy.jsonl")
    agents = {"file": "greedy.jsonl", "greedy": "greedy", "mine": checksum}
    comparison = compare_agents("titan", agents, max_episode_steps=40, **options)
    assert comparison.results["greedy"].records() == plain.records()
    assert comparison.results["mine"].records() == evaluate(checksum, **options).records()
    assert [line.split()[0] for line in str(comparison).splitlines() if "Rotating" in line] == ["mine"]

    built_in = compare_agents("titan", ["random", "greedy"], deals=2, wrap=lambda env: TimeLimit(env, 3))
    assert [result.outcomes["resigned"] for result in built_in.results.values()] == [2, 2]
    with pytest.raises(ValueError, match="greedy needs the env's own observations"):
        evaluate("greedy", wrap=stateful)


def test_the_command_line_imports_the_wrapper(solitaire):
    Path("my_limit.py").write_text(
        "import gymnasium\ndef wrap(env): return gymnasium.wrappers.TimeLimit(env, 3)"
    )
    figures = json.loads(solitaire("evaluate titan --agent random --deals 2 --wrap my_limit:wrap --json").out)
    assert (figures["outcomes"]["resigned"], figures["details"]["wrappers"]) == (2, ["TimeLimit"])
    assert "TimeLimit" in solitaire("compare titan random greedy --deals 2 --wrap my_limit:wrap").out
    result = solitaire("evaluate titan --agent random --wrap my_limit:warp")
    assert result.status == 2
    assert "did you mean 'wrap'" in result.err
