"""Scoring agents on puzzles, and storing their answers."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support import read_lines, write_lines

from solitaire_agents import (
    Agent,
    AgentError,
    Puzzle,
    evaluate_puzzles,
    make_puzzles,
    rescore_answers,
    score_answers,
)
from solitaire_agents.puzzles.answers import load_answers
from solitaire_env import CutOffReply, EnvOptions, Rules, SolitaireEnv, TextInterface


@pytest.mark.slow
@pytest.mark.xdist_group("ray")
@pytest.mark.usefixtures("running_workers")
def test_stronger_players_score_higher_on_any_observation_and_workers():
    random, greedy, search = (
        evaluate_puzzles("titan", agent, count=60, **options)
        for agent, options in [
            ("random", {"env_options": {"observation": "menu"}}),
            ("greedy", {}),
            ("search", {"nodes": 3000}),
        ]
    )
    assert random.ci95[1] < greedy.mean_score < search.mean_score < search.ci95[1]
    assert sum(level.puzzles * level.mean_score for level in greedy.by_level.values()) == pytest.approx(
        greedy.scores.sum()
    )
    assert (
        evaluate_puzzles("titan", "greedy", count=3, workers=2).scores.tolist() == greedy.scores[:3].tolist()
    )


@pytest.mark.parametrize("observation", ["board", "onehot", "menu", "features"])
def test_an_agent_gets_the_observation_that_it_needs(puzzles, observation):
    env = SolitaireEnv("titan", observation=observation)
    first_observation, info = env.reset(options={"game": puzzles[0].game})
    seen = []

    class FirstAllowed(Agent):
        def act(self, observations, masks, games):
            seen.append(observations[0].copy())
            return masks.argmax(axis=1)

    agent = FirstAllowed(Rules.of("titan"), EnvOptions(observation=observation))
    result = evaluate_puzzles("titan", agent, puzzles=puzzles[:1], max_episode_steps=5, out="answers")
    [answer] = read_lines("answers")[1:]
    np.testing.assert_array_equal(seen[0], first_observation)
    assert answer["moves"][0] == str(env.moves[info["action_mask"].argmax()])
    assert result.mean_score == answer["score"] == puzzles[0].score(answer["moves"])


def test_a_wrapped_function_plays_up_to_its_first_deal(puzzles):
    seen = []

    def agent(observation, mask):
        seen.append(observation)
        return 1152

    def wrap(env):
        return gym.wrappers.DtypeObservation(env, np.float32)

    assert evaluate_puzzles("titan", agent, puzzles=puzzles, wrap=wrap, batched=False).mean_score == 0
    np.testing.assert_array_equal(seen, [puzzle.board for puzzle in puzzles])


def test_a_text_agent_is_asked_once_for_each_puzzle_even_after_a_failure(puzzles, reply_of):
    replies = [reply_of(puzzle.best.moves[:2]) for puzzle in puzzles[:3]] + ["pass", CutOffReply("deal")]
    asked = []

    def agent(prompts, masks):
        if len(asked) == limit:
            raise ConnectionError
        asked.extend(prompts)
        return replies[len(asked) - len(prompts) : len(asked)]

    settings = {"count": 5, "wrap": TextInterface, "batch_size": 2, "out": "answers"}
    limit = 2
    with pytest.raises(AgentError):
        evaluate_puzzles("titan", agent, **settings)
    assert rescore_answers("answers").notes == ["3 of the requested puzzles have no answer"]
    limit = None
    result = evaluate_puzzles("titan", agent, resume=True, **settings)
    assert asked == [puzzle.prompt for puzzle in puzzles[:5]]
    assert result.scores.tolist() == score_answers(puzzles[:5], replies)
    assert [note[:20] for note in result.notes] == ["1 replies had no leg", "1 replies were cut o"]
    header, *lines = read_lines("answers")
    assert [line["reply"] for line in lines] == replies
    write_lines("answers", [header, *(line | {"score": 2.0} for line in lines)])
    assert rescore_answers("answers").to_dict() == result.to_dict()


@pytest.mark.parametrize("failure", [ConnectionError, KeyboardInterrupt])
def test_each_reply_of_an_agent_without_batches_is_stored_before_the_next_request(puzzles, failure):
    stored_counts = []

    def agent(prompt, mask):
        stored_counts.append(len(read_lines("answers")) - 1 if Path("answers").exists() else 0)
        if len(stored_counts) == 4:
            raise failure
        return "deal"

    settings = {"puzzles": puzzles[:5], "wrap": TextInterface, "batched": False, "out": "answers"}
    with pytest.raises((AgentError, KeyboardInterrupt)):
        evaluate_puzzles("titan", agent, **settings)
    assert evaluate_puzzles("titan", agent, resume=True, **settings).scores.tolist() == [0] * 5
    assert stored_counts == [0, 1, 2, 3, 3, 4]


def test_an_interrupt_during_the_scoring_loses_no_reply(puzzles, monkeypatch):
    asked = []

    def agent(prompts, masks):
        asked.extend(prompts)
        return ["deal"] * len(prompts)

    def interrupt(*_):
        raise KeyboardInterrupt

    settings = {"puzzles": puzzles[:3], "wrap": TextInterface, "out": "answers"}
    with monkeypatch.context() as patch:
        patch.setattr(Puzzle, "score_reply", interrupt)
        with pytest.raises(KeyboardInterrupt):
            evaluate_puzzles("titan", agent, **settings)
    assert load_answers("answers").scores.tolist() == [0, 0, 0]
    evaluate_puzzles("titan", agent, resume=True, **settings)
    assert len(asked) == 3
    assert [line["score"] for line in read_lines("answers")[1:]] == [0, 0, 0]


def test_an_agent_that_returns_chat_messages_gets_an_error_and_no_score(puzzles):
    def agent(prompt, mask):
        return {"role": "assistant", "content": "deal"}

    with pytest.raises(ValueError, match="a reply is a string, not a dict"):
        evaluate_puzzles("titan", agent, puzzles=puzzles[:1], wrap=TextInterface, batched=False)


def test_another_agent_or_other_puzzles_cannot_resume_a_file(puzzles):
    def player(first):
        return lambda _, masks: masks.argmax(axis=1) if first else [1152] * len(masks)

    evaluate_puzzles("titan", player(False), count=2, out="answers")
    for agent, chosen, cause in [
        ("greedy", puzzles, "its agent"),
        (player(True), puzzles, "differently"),
        (player(False), puzzles[1:], "not requested"),
        (player(False), make_puzzles("titan", 2, split="test-v1"), "it answers the set test-v2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluate_puzzles("titan", agent, puzzles=chosen, out="answers", resume=True)


def test_puzzles_of_other_rules_repeated_puzzles_and_a_visible_stock_are_refused(puzzles):
    with pytest.raises(ValueError, match="are of titan"):
        evaluate_puzzles("giant", "greedy", puzzles=puzzles)
    with pytest.raises(ValueError, match="puzzle 3 repeats puzzle 1"):
        evaluate_puzzles("titan", "greedy", puzzles=puzzles[:2] * 2)
    with pytest.raises(ValueError, match="without"):
        evaluate_puzzles("titan", "greedy", env_options={"perfect_information": True})
