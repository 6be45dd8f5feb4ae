"""Reading the moves in a model's reply.

Parsing takes linear time: the patterns repeat characters possessively, so they do not backtrack, and reading
stops at the first text that is not a move.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...engine.checks import InputError
from ...engine.moves import IllegalMoveError, Move
from .reasoning import without_reasoning

MAX_REPLY_LENGTH = 1_000_000
_EXCERPT_LENGTH = 20

_MARKUP = re.compile(
    r"```(?!deal)[a-z]++(?=\r?\n)"  # a code fence with the name of a language
    r"|\x1b\[[0-9;]*+m"  # a terminal's colour code
    r"|[*`\\\x00-\x08\x0e-\x1b\x7f\u200b-\u200d\u2060\ufe0e\ufe0f\ufeff]"  # Markdown and invisible characters
)
# The tokens that end or pad a turn, which a decoder may leave in the text: <|im_end|>, </s> and the like.
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}+>|<[a-z_]{1,20}+\|>|\[\|[a-z_]{1,20}+\|]|\[(?:eos|pad|sep)]"
    r"|<(?:/s|eos|eod|eot|eop|eoa|pad|sep|seed:eos|end_of_[a-z]++)>"
)
_TAG = re.compile(r"<\s*+(?P<closing>/\s*+)?answer\s*+>")
_ARROW = r"(?:[-–—=]*+\s*+[>＞]|[→⟶⇒➔➜➡])"
_COLUMN = r"t\s*+[0-7]"
_CARD = r"(?:10|[a2-9tjqk])\s*+[cdhs♣♦♥♠♧♢♡♤]"
_TRANSFER = (
    rf"(?P<source>{_COLUMN}|r|f\s*+{_CARD})\s*+{_ARROW}\s*+(?P<target>{_COLUMN}|r|f)"
    r"(?P<count>\s*+:\s*+[0-9]{1,2}+)?(?![^\W_]|\s*+:| *+>)"
)
# "Deal" is also an English word, so it is not a move if a sentence continues after it.
_WORD = r"(?!(?:and|then|deal)\b|[trf]\s*+[\W\d]|f[atjqk][cdhs♣♦♥♠♧♢♡♤])[a-z]++"
_DEAL = rf"deal(?![^\W_]| ++{_WORD}|, *+{_WORD} ++[a-z])"
_MOVE = re.compile(f"{_TRANSFER}|{_DEAL}")
_SEPARATOR = re.compile(r"[\W_]++|[0-9]++[.):]|(?:and|then)\b")  # bullets and list numbers too
_SENTENCE_END = re.compile(r"[.!\r\n]")
_PHRASE = re.compile(rf"[^\s,;]++,? ++{_WORD}|(?<=\w ){_WORD}")  # two words, or one directly after a move
# These find a number of cards that follows a move in another notation than ":3", as in "(3)" or "x3".
_COUNT_DISTANCE = 40  # characters
_NUMBER = r"[2-9]|1[0-3]|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen"
_NUMBER_OF_CARDS = re.compile(
    rf"\b(?:{_NUMBER})[ -]*+cards?\b|\b(?:run of|top|count|cards)\W*+(?:{_NUMBER})\b"
)
_NUMBER_AFTER_MOVE = re.compile(rf"[\W_]*+(?:[xn]\W*+)?(?!{_CARD}(?![a-z]))(?P<number>\d++)")
_LIST_NUMBER = re.compile(r"[^\w(]*+[0-9]++[.):]\W*+\w")


class _FoundMove(NamedTuple):
    move: Move
    start: int
    end: int


class NotAMove(NamedTuple):
    """Text that was found where a move was expected."""

    excerpt: str
    """The start of the text, reduced to a few ASCII characters that are safe to quote in a prompt."""


class CutOffReply(str):
    """A reply that a token limit ended. Return `CutOffReply(text)` from an agent in place of the text.

    It plays no move, because an answer in it may be a draft. `TextInterface` and evaluations count such
    replies apart from those without a legal move.
    """


def parse_reply(reply: str | None) -> list[Move]:
    """Return the moves of a language model's reply, as the text environments read them.

    Reasoning is skipped, and reading stops at the first text that is not a move. The moves need not be legal.
    None, a `CutOffReply` and a reply of over 1,000,000 characters have no move.
    """
    check_reply(reply)
    if reply is None or len(reply) > MAX_REPLY_LENGTH:
        return []
    return [move for move in read_reply(reply) if isinstance(move, Move)]


def check_reply(reply: object) -> None:
    """Raise for anything but text or None, such as a chat message, which would seem to have no move."""
    if not isinstance(reply, str | None):
        raise InputError(f"a reply is a string, not a {type(reply).__name__}; pass the text of the message")


def read_reply(reply: str) -> Iterator[Move | NotAMove]:
    """The moves of a reply's answer, up to and including the first text that is not a move."""
    if isinstance(reply, CutOffReply):
        return
    text = reply.lower().replace("&gt;", ">").replace("&lt;", "<")
    text = without_reasoning(_MARKUP.sub(" ", text))
    text = _SPECIAL_TOKEN.sub("\n", text)
    answer = _tagged_answer(text)
    if answer is None:
        moves, stop = _read_moves(text)
        stop = _start_of_prose(text, moves, stop)
    else:
        text = answer
        moves, stop = _read_moves(text)
    yield from (found.move for found in moves if found.start < stop)
    if stop < len(text):
        yield NotAMove(_excerpt(text, stop))


def _tagged_answer(text: str) -> str | None:
    """The last answer in tags, if there is one.

    A last `<answer>` that is not closed counts if a move follows it, because a stop sequence removes the
    closing tag. Otherwise it only mentions the tag.
    """
    closed: slice | None = None
    start: int | None = None
    for tag in _TAG.finditer(text):
        if not tag["closing"]:
            start = tag.end()
        elif start is not None:
            closed = slice(start, tag.start())
            start = None
    if start is not None and _begins_with_move(text[start:]):
        return text[start:]
    return text[closed] if closed else None


def _begins_with_move(text: str) -> bool:
    """Whether a move comes first, even one that cannot be played because its count is unclear."""
    moves, stop = _read_moves(text)
    return bool(moves or _MOVE.match(text, stop))


def _read_moves(text: str) -> tuple[list[_FoundMove], int]:
    """The moves at the start of the text, and the index of the first text that is not a move."""
    moves = []
    at = 0
    while at < len(text):
        if separator := _SEPARATOR.match(text, at):
            at = separator.end()
            continue
        match = _MOVE.match(text, at)
        if match is None or _has_unclear_count(text, match):
            break
        move = _move_of(match)
        if move is None:
            break
        moves.append(_FoundMove(move, at, match.end()))
        at = match.end()
    return moves, at


def _has_unclear_count(text: str, move: re.Match[str]) -> bool:
    """Whether a move without `:N` is followed on its line by what may be a number of cards other than 1.

    Playing it with one card could be another move than the reply means.
    """
    if move["count"] or move["target"] in (None, "f"):
        return False
    line = re.split(r"[\r\n]", text[move.end() : move.end() + _COUNT_DISTANCE])[0]
    next_move = _MOVE.search(line)
    remark = line[: next_move.start()] if next_move else line
    if _NUMBER_OF_CARDS.search(remark):
        return True
    found = _NUMBER_AFTER_MOVE.match(remark)
    if found is None or _LIST_NUMBER.match(line):
        return False
    number = int(found["number"])
    continues_list = text.endswith(f"({number - 1}) ", 0, move.start())  # as in "(1) t0>t5 (2) deal"
    return number != 1 and not (continues_list and next_move)


def _start_of_prose(text: str, moves: list[_FoundMove], stop: int) -> int:
    """Move `stop` back to the first sentence that only mentions its moves, in a reply without tags.

    Such a sentence is a question, or continues in words. The word "deal" alone must also end its line.
    """
    if not moves:
        return stop
    after_moves = text[moves[-1].end : stop]
    only_deals = all(found.move.source == "stock" for found in moves)
    if only_deals and stop < len(text) and ("\n" not in after_moves or after_moves.lstrip(" ")[0] == ":"):
        return moves[0].start
    end = text.find("?", moves[0].end, stop)
    if end < 0 and _PHRASE.match(text, stop):
        end = stop
    for found in reversed(moves):
        if found.end <= end:
            if _SENTENCE_END.search(text, found.end, end):
                break
            stop = end = found.start
    return stop


def _move_of(match: re.Match[str]) -> Move | None:
    """The matched move, or None if no game has such a move, as when two cards go to a foundation."""
    text = f"{match['source']}>{match['target']}{match['count'] or ''}" if match["source"] else "deal"
    with suppress(IllegalMoveError):
        return Move.parse("".join(text.split()))  # Remove whitespace, because `parse` caches its input.
    return None


def _excerpt(answer: str, at: int) -> str:
    item = re.split(r"[,;\r\n]", answer[at : at + _EXCERPT_LENGTH + 1])[0]
    plain = re.sub(r"[^a-z0-9 >:.-]", "?", item[:_EXCERPT_LENGTH]).strip()
    return f"{plain}..." if len(item) > _EXCERPT_LENGTH else plain
