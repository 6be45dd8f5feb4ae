"""Replies are read as models write them."""

import re
from re import _parser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solitaire_env import CutOffReply, Move, Rules, parse_reply
from solitaire_env.engine.rules import action_moves
from solitaire_env.envs.text import reasoning as reasoning_module
from solitaire_env.envs.text import reply as reply_module
from solitaire_env.envs.text.reply import MAX_REPLY_LENGTH, NotAMove, read_reply

EVERY_MOVE = action_moves(Rules(reserve="anytime"))


def read(reply):
    """The moves, with `?` before the text that is not one."""
    items = read_reply(reply)
    return " ".join(f"?{item.excerpt}" if isinstance(item, NotAMove) else str(item) for item in items)


@pytest.mark.parametrize(
    "reply",
    [
        "<answer>t0>t1:2, t3>f, fTH>t5, deal</answer>",
        "t0>t1:2 t3>f fTH>t5 deal",
        "So t5>t6 fails.\n< ANSWER >T0 -> T1 : 2; T 3 → F; F 10♥️ => t5; DEAL.< / Answer > Done!",
        "<answer>\n1. t0>t1:2\n2) t3>f\n3: f10h>t5\n10. Deal.\n</answer>",
        "<answer>\r\n- **t0>t1:2**\r\n* `t3` --> `f`\r\n• _fT♡>t5_\r\n> ✅ deal\r\n</answer>",
        "```text\nt0>t1:2\nt3>f\nfth>t5\ndeal\n```",
        "```xml\n<answer>```\nt0>t1:2, t3>f, fTH>t5, deal```</answer>\n```",
        '<answer>["t0>t1:2", "t3>f", "fTH>t5", "deal"]</answer>',
        "&lt;answer&gt;t0-&gt;t1:2, t3&gt;f, fTH\\>t5, deal&lt;/answer&gt;",
        "<answer>t0>t1:2, then t3>f and fTH>t5, and then deal 🎉</answer>",
        "\ufeff\x1b[1;31mt0>t1:2\x1b[0m\x00t3\u200b>f，fTH＞t5\u00a0deal",
        "<answer>t7>f</answer> No, wait. <answer>t0>t1:2, t3>f, fTH>t5, deal</answer>",
        "<answer>t7>f</answer> No, wait. <answer>t0>t1:2, t3>f, fTH>t5, deal",
        "My moves go in <answer> tags. <answer>t0>t1:2, t3>f, fTH>t5, deal</answer>",
        "<answer>t0>t1:2, t3>f, fTH>t5, deal</answer> I used the <answer> tag.",
        "<answer>t0>t1:2, t3>f, fTH>t5, deal</answer> and </answer>",
        "<think>t7>f? I should use <answer> tags.</think>\nt0>t1:2, t3>f, fTH>t5, deal",
        "<think>First idea: <answer>deal</answer>. No.</think>\nt0>t1:2, t3>f, fTH>t5, deal",
        "The prompt opened this. <answer>deal</answer>? No.</think>t0>t1:2, t3>f, fTH>t5, deal",
        "<Thinking><answer>deal</answer></Thinking><reasoning>r>f</reasoning>t0>t1:2, t3>f, fTH>t5, deal",
        '<think step="1"><answer>deal</answer></think><analysis>r>f</analysis>t0>t1:2, t3>f, fTH>t5, deal',
        "<|START_THINKING|><answer>deal</answer><|END_THINKING|>t0>t1:2, t3>f, fTH>t5, deal",
        "[THINK]<answer>deal</answer>[/THINK]t0>t1:2, t3>f, fTH>t5, deal",
        "<|channel|>analysis<answer>deal</answer><|channel|>final<|message|>t0>t1:2, t3>f, fTH>t5, deal",
        "<answer>t0>t1:2, t3>f, fTH>t5, deal</answer><think>Or <answer>deal</answer></think>",
        "<answer>t0>t1:2, t3>f, fTH>t5, deal</answer><think>Or <answer>deal</answer>, which",
    ],
)
def test_these_replies_all_mean_the_same(reply):
    assert read(reply) == "t0>t1:2 t3>f fTH>t5 deal"


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ("", ""),
        ("🃏 \x07 ...", ""),
        ("t0>f <answer></answer>", ""),
        ("<answer>t0>f</answer><answer>pass</answer>", "?pass"),
        ("```deal\n```", "deal"),
        ("deal t0>f deal r>f deal fAS>t0 deal", "deal t0>f deal r>f deal fAS>t0 deal"),
        ("t0>t1, t3>f:1, banana, t4>f", "t0>t1:1 t3>f ?banana"),
        ("I would not deal here", "?i would not deal her..."),
        ("Deal the cards later", "?deal the cards later"),
        ("<think>I could say <answer>deal</answer>, but", ""),
        ("Deal, or move first? I will not.", "?deal"),
        ("<answer>Deal, or move first?</answer>", "?deal"),
        ("Deal? No.", "?deal? no."),
        ("Deal. No, wait.", "?deal. no"),
        ("Deal and hope", "?deal and hope"),
        ("**Deal**:\nThat buries a card.", "?deal  :"),
        ("Deal.\nNothing else fits.", "deal ?nothing else fits."),
        ("t0>f, deal. That is all.", "t0>f deal ?that is all."),
        ("t0>f fails.", "?t0>f fails."),
        ("t0>f would be bad", "?t0>f would be bad"),
        ("t1>f\nt0>f, t2>f?\nt3>f", "t1>f ?t0>f"),
        ("<answer>t0>f because it fits</answer>", "t0>f ?because it fits"),
        ("dealt", "?dealt"),
        ("t0>t12", "?t0>t12"),
        ("t0>t1:100", "?t0>t1:100"),
        ("t0>t1:N", "?t0>t1:n"),
        ("t0>t1:0", "?t0>t1:0"),
        ("t0>t1>t2", "?t0>t1>t2"),
        ("t0>front", "?t0>front"),
        ("t0>f:2", "?t0>f:2"),
        ("t8>f", "?t8>f"),
        ('a"<b>\x1b{é}\nmore', "?a??b> ???"),
    ],
)
def test_reading_stops_at_what_is_not_a_move(reply, found):
    assert read(reply) == found


@pytest.mark.parametrize(
    "token",
    [
        *["<|im_end|>", "<|eot_id|>", "<|return|>", "<|END_OF_TURN_TOKEN|>", "<｜end▁of▁sentence｜>"],
        *["</s>", "<eos>", "<end_of_turn>", "<turn|>", "[|endofturn|]", " <|im_end|>\n<pad><pad>"],
    ],
)
@pytest.mark.parametrize(
    "reply", ["deal", "<think>No.</think>\ndeal", "t0>t5", "<answer>t0>f, deal", "Deal?"]
)
def test_an_end_of_turn_token_changes_nothing(reply, token):
    assert read(reply + token) == read(reply)


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ("<thinking><analysis>3D</analysis><answer>deal</answer> No, wait", ""),
        ("<think></reasoning><answer>deal</answer>", ""),
        ("[THINK]</think><answer>deal</answer>", ""),
        ("<|channel|>analysis<|message|></analysis><answer>deal</answer>", ""),
        ("<thinking><analysis>3D</analysis><answer>deal</answer></thinking>t0>f", "t0>f"),
        ("<think>I need no <analysis> tag.</think>t0>f", "t0>f"),
        ("<analysis>3D</analysis><answer>deal</answer></think>t0>f", "t0>f"),
    ],
)
def test_only_its_own_closing_tag_ends_reasoning(reply, found):
    assert read(reply) == found


@pytest.mark.parametrize(
    "count",
    [
        " (3)",
        "(3)",
        " [3]",
        " x3",
        "×3",
        "*3",
        " 3",
        "/3",
        "：3",
        " (n=3)",
        " (3 cards)",
        " with three cards",
    ],
)
@pytest.mark.parametrize("form", ["<answer>{}, deal</answer>", "{}\ndeal", "<answer>deal</answer><answer>{}"])
def test_a_count_in_another_notation_is_not_played_as_one_card(form, count):
    assert parse_reply(form.format(f"t0>t5{count}")) == []
    assert parse_reply(form.format(f"t1>f\nt0>t5{count}")) == [Move.parse("t1>f")]


@pytest.mark.parametrize(
    "answer",
    [
        "1. t0>t5 2. t1>t2",
        "1) t0>t5, 2) t1>t2",
        "(1) t0>t5 (2) t1>t2",
        "t0>t5\n(2) t1>t2",
        "t0>t5 (1), t1>t2",
        "t0>t5:1 (3), t1>t2",
        "t0>t5, t1>t2 (3D onto 4C)",
        "t0>t5, t1>t2 because the 3 fits",
    ],
)
def test_a_list_number_or_a_card_is_not_a_count(answer):
    assert parse_reply(f"<answer>{answer}</answer>") == [Move.parse("t0>t5"), Move.parse("t1>t2")]


def test_parse_reply_returns_the_moves_that_the_env_would_try():
    reply = "<answer>t0>t5, deal, pass, t1>f</answer>"
    assert parse_reply(reply) == [Move.parse("t0>t5"), Move.parse("deal")]
    assert parse_reply(None) == parse_reply(CutOffReply(reply)) == []
    assert parse_reply(reply.rjust(MAX_REPLY_LENGTH + 1)) == []
    with pytest.raises(ValueError, match="not a list"):
        parse_reply([{"role": "assistant", "content": reply}])


@st.composite
def written(draw, move):
    text = str(move).replace(">", draw(st.sampled_from([">", "->", " → ", "-&gt;", " => "])))
    text = draw(st.sampled_from([text, text.upper(), text.lower(), re.sub(":1$", "", text)]))
    return draw(st.sampled_from(["{}", "**{}**", "`{}`", "- {}", "7. {}.", "({})"])).format(text)


@given(st.data(), st.lists(st.sampled_from(EVERY_MOVE) | st.just(Move.parse("deal")), max_size=6), st.text())
def test_any_moves_are_found_after_any_reasoning(data, moves, reasoning):
    separator = data.draw(st.sampled_from([",", ", ", " ", "\n", ";\r\n", " then "]))
    answer = separator.join(data.draw(written(move)) for move in moves)
    assert list(read_reply(f"{reasoning}<answer>{answer}</answer>")) == moves


PIECES = st.sampled_from([*"<>/:,-`*tfr0179h \n\ud800", "<answer>", "</answer>", "deal", "t0>t1", "&gt;"])


@settings(max_examples=100)
@given(st.lists(PIECES | st.text(max_size=30)).map("".join))
def test_any_text_gives_moves_and_at_most_one_short_plain_excerpt(reply):
    *moves, last = [Move.parse("deal"), *read_reply(reply)]
    assert all(isinstance(move, Move) for move in moves)
    assert isinstance(last, Move) or re.fullmatch(r"[a-z0-9 >:.?-]{1,23}", last.excerpt)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        *(("", piece) for piece in ("<answer>", "</answer>", "< ", "`", "```a", "</think>", "\x1b[1", "1")),
        *((start, " ") for start in ("<", "</", "<answer", "t", "t0", "t0>", "t0>t1:", "f1")),
        ("t0", "-"),
        ("&#", "9"),
        ("```", "a"),
    ],
)
def test_the_longest_repetitive_replies_are_read(start, repeated):
    """A parser that took quadratic time would not finish these."""
    reply = start + repeated * (MAX_REPLY_LENGTH // len(repeated)) + "x"
    assert [type(item) for item in read_reply(reply)] == [NotAMove]
    assert read(f"{reply}<answer>t0>f</answer>") == "t0>f"


def backtracking_repeats(parsed):
    """The repetitions of more than one that are not possessive, at any depth of a parsed pattern."""
    if not isinstance(parsed, list | tuple | _parser.SubPattern):
        return []
    if len(parsed) == 2 and any(parsed[0] is kind for kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT)):
        _, most, repeated = parsed[1]
        return [parsed] if most > 1 else backtracking_repeats(repeated)
    return [found for part in parsed for found in backtracking_repeats(part)]


def test_no_pattern_can_backtrack_through_a_repetition():
    values = [*vars(reply_module).values(), *vars(reasoning_module).values()]
    patterns = [value.pattern for value in values if isinstance(value, re.Pattern)]
    assert patterns
    assert not any(backtracking_repeats(_parser.parse(pattern)) for pattern in patterns)
    assert backtracking_repeats(_parser.parse(r"a|(?!b(c+))?"))
