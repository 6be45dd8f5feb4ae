"""Games played through the text interface are stored, resumed, audited and compared with their replies."""

import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest
from support import listed_moves, read_lines, write_lines

from solitaire_agents import (
    AgentError,
    check_results,
    compare_agents,
    evaluate_agent,
    export_results,
    load_results,
)
from solitaire_env import CutOffReply, TextInterface

evaluate = partial(evaluate_agent, "titan", wrap=TextInterface, deals=6, split="validation")


class Model:
    """Plays to a foundation or deals. Its reply is illegal when the stock has 40 cards, and at the end."""

    def __init__(self, budget=None):
        self.replies = []
        self.budget = budget

    def __call__(self, prompts, masks):
        if self.budget is not None and len(self.replies) >= self.budget:
            raise TimeoutError("no answer")
        self.replies += map(self.reply, prompts)
        return self.replies[-len(prompts) :]

    @staticmethod
    def reply(prompt):
        if "Stock: 40" in prompt and "Played: nothing" not in prompt:
            return None
        return next((move for move in listed_moves(prompt) if move.endswith((">f", "deal"))), None)


@pytest.mark.parametrize("wrap", [TextInterface, lambda env: gym.Wrapper(TextInterface(env))])
def test_the_replies_are_counted_in_the_report_the_file_and_the_json(solitaire, wrap):
    model = Model()
    result = evaluate(model, wrap=wrap, out="games.jsonl")
    replies = len(model.replies)
    illegal = model.replies.count(None)
    assert 0 < illegal < replies
    for evaluation in (result, load_results("games.jsonl")):
        assert (evaluation.replies, evaluation.illegal_reply_rate) == (replies, illegal / replies)
        assert f"{replies} replies, {illegal / replies:.1%} without a legal move" in str(evaluation)
    audit = json.loads(solitaire("replay games.jsonl --check --json").out)
    assert (audit["fault_count"], audit["replies"], audit["illegal_replies"]) == (0, replies, illegal)


def test_a_model_that_never_answers_legally_loses_every_game():
    result = evaluate(lambda prompts, _: ["🤔\x00"] * len(prompts), out="games.jsonl")
    assert (result.outcomes["resigned"], result.replies, result.illegal_reply_rate) == (6, 18, 1)
    assert check_results("games.jsonl").fault_count == 0


def test_replies_that_were_cut_off_are_reported_apart():
    result = evaluate(
        lambda prompts, _: [CutOffReply("<think>")] * len(prompts), name="mine", out="games.jsonl"
    )
    for evaluation in (result, load_results("games.jsonl")):
        assert evaluation.cut_off_replies == evaluation.to_dict()["cut_off_replies"] == 18
        assert "18 of the 18 replies of mine were cut off at a token limit" in str(evaluation)


def test_exported_replies_reproduce_an_agents_games_and_can_be_compared_with_them():
    greedy = evaluate("greedy", wrap=None, out="greedy.jsonl")
    assert greedy.replies is None
    assert "replies" not in greedy.to_dict()
    assert "replies" not in str(greedy)
    made = export_results("greedy.jsonl", "chat.jsonl", format="chat", whole_games=True)
    texts = [message["content"] for line in read_lines("chat.jsonl") for message in line["messages"]]
    answers = dict(zip(texts[::2], texts[1::2], strict=True))
    result = evaluate(lambda prompt, _: answers[prompt], batched=False, name="model", out="model.jsonl")
    assert result.records() == greedy.records()
    assert result.replies == made.replies
    assert result.illegal_reply_rate == 0
    assert "TextInterface" in str(compare_agents("titan", ["greedy.jsonl", "model.jsonl"]))


@pytest.mark.parametrize("check_agent", [True, False])
def test_resuming_keeps_the_counts_and_does_not_play_finished_games_again(check_agent):
    whole = evaluate(Model(), out="whole.jsonl")
    with pytest.raises(AgentError, match="no answer"):
        evaluate(Model(budget=whole.replies - 5), batch_size=1, out="games.jsonl")
    kept = load_results("games.jsonl")
    model = Model()
    resumed = evaluate(model, out="games.jsonl", resume=True, check_agent=check_agent)
    assert kept.deals == 5
    assert resumed.replies == whole.replies
    assert resumed.illegal_reply_rate == whole.illegal_reply_rate
    repeated = len(model.replies) - (whole.replies - kept.replies)
    one_game = [game["replies"] for game in read_lines("whole.jsonl")[1:]]
    assert repeated in (one_game if check_agent else [0])
    assert read_lines("games.jsonl")[1:] == read_lines("whole.jsonl")[1:]


def test_unusual_text_options_are_reported_and_must_match_on_resuming():
    assert "show_" not in str(evaluate(Model(), deals=1, out="games.jsonl"))
    harder = partial(TextInterface, show_moves=False)
    assert "show_moves=False" in str(evaluate(Model(), deals=1, wrap=harder))
    with pytest.raises(ValueError, match=r"cannot resume.*show_moves"):
        evaluate(Model(), wrap=harder, out="games.jsonl", resume=True, check_agent=False)


@pytest.mark.parametrize("counts", [{"illegal_replies": 10**6}, {"illegal_replies": None}, {"replies": "7"}])
def test_impossible_counts_are_refused(counts):
    evaluate(Model(), deals=1, out="games.jsonl")
    header, game = read_lines("games.jsonl")
    write_lines("games.jsonl", [header, game | counts])
    with pytest.raises(ValueError, match=r"line 2.*replies"):
        load_results("games.jsonl")


@pytest.mark.parametrize("wrap", [None, gym.Wrapper])
@pytest.mark.parametrize(
    ("agent", "batched"),
    [
        (lambda prompts, _: ["deal"] * len(prompts), True),
        (lambda prompt, _: "deal", True),
        (lambda prompt, _: "deal", False),
        (lambda prompt, _: prompt.splitlines()[-1], False),
        (lambda prompt, _: listed_moves(prompt)[0], False),
        (lambda prompt, _: json.dumps({"content": prompt}), False),
        (lambda prompt, _: "Play well. " + prompt, False),
    ],
)
def test_a_text_agent_without_its_wrapper_is_told_to_pass_it(agent, batched, wrap):
    with pytest.raises(AgentError, match="pass `wrap=TextInterface`"):
        evaluate(agent, batched=batched, wrap=wrap)


def test_the_flag_that_a_text_agent_is_told_to_pass_works(solitaire):
    Path("dealer.py").write_text("def act(prompts, masks):\n    return ['deal'] * len(prompts)")
    line = "evaluate titan --agent dealer:act --deals 1"
    flag = solitaire(line).err.split(" pass ")[-1]
    assert solitaire(f"{line} {flag}").status == 0
