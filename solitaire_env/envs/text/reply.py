"""Reading the moves in a model's reply.

Parsing takes linear time: the patterns repeat characters possessively, so they do not backtrack, and reading
stops at the first text that is not a move.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...engine.moves import IllegalMoveError, Move

MAX_REPLY_LENGTH = 1_000_000
_EXCERPT_LENGTH = 20

_MARKUP = re.compile(
    r"```(?!deal)[a-z]++(?=\r?\n)"  # a code fence with the name of a language
    r"|\x1b\[[0-9;]*+m"  # a terminal's colour code
    r"|[*`\\\x00-\x08\x0e-\x1b\x7f\u200b-\u200d\u2060\ufe0e\ufe0f\ufeff]"  # Markdown and invisible characters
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
_DEAL = r"deal(?![^\W_]| ++(?!(?:and|then|deal)\b|[trf]\s*+[\W\d]|f[atjqk][cdhs♣♦♥♠♧♢♡♤])[a-z])"
_MOVE = re.compile(f"{_TRANSFER}|{_DEAL}")
_SEPARATOR = re.compile(r"[\W_]++|[0-9]++[.):]|(?:and|then)\b")  # bullets and list numbers too


class NotAMove(NamedTuple):
    """Text that was found where a move was expected."""

    excerpt: str
    """The start of the text, reduced to a few ASCII characters that are safe to quote in a prompt."""


def read_reply(reply: str) -> Iterator[Move | NotAMove]:
    """The moves of a reply's answer, up to and including the first text that is not a move."""
    text = _MARKUP.sub(" ", reply.lower().replace("&gt;", ">").replace("&lt;", "<"))
    return _read_moves(_answer_in(text))


def _answer_in(text: str) -> str:
    """The last answer in tags, or else all the text after any `<think>` block.

    A last `<answer>` that is not closed counts if a move follows it, because a stop sequence or a token
    limit removes the closing tag. Otherwise it only mentions the tag.
    """
    closed: slice | None = None
    start: int | None = None
    for tag in _TAG.finditer(text):
        if not tag["closing"]:
            start = tag.end()
        elif start is not None:
            closed = slice(start, tag.start())
            start = None
    if start is not None and isinstance(next(_read_moves(text[start:]), None), Move):
        return text[start:]
    return text[closed] if closed else text.rpartition("</think>")[2]


def _read_moves(answer: str) -> Iterator[Move | NotAMove]:
    at = 0
    while at < len(answer):
        if separator := _SEPARATOR.match(answer, at):
            at = separator.end()
        elif (match := _MOVE.match(answer, at)) and (move := _move_of(match)):
            yield move
            at = match.end()
        else:
            yield NotAMove(_excerpt(answer, at))
            return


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
