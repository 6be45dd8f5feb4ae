"""Exporting games as conversations, in which a prompt and a reply stand for each round."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from solitaire_env import IllegalMoveError, Move
from solitaire_env.engine.checks import check_choice

from ..storage.deals import name_deal
from ..storage.lines import Line, write_lines
from ..storage.results import EnvConfig, GameRecord, Header
from .replay import moves_of

# The variant in this id does not matter, because every rule is passed as a keyword.
_TEXT_ENV = "solitaire_env:solitaire/TitanText-v0"
_MOST_MOVES_IN_A_REPLY = 50_000  # This many moves always fit within the length limit of a reply.


class ChatExport(NamedTuple):
    """The file that a chat export wrote, and its numbers of games and replies."""

    path: Path
    games: int
    replies: int


def export_chat(
    header: Header, records: Iterator[GameRecord], out: Path, text_options: Mapping[str, Any]
) -> ChatExport:
    """Write one line of JSON for each game. Its `messages` are a prompt and a reply for each round."""
    for name in text_options:
        check_choice("text option", name, ("show_rules", "show_moves"))
    env_options = _env_options(header.env) | dict(text_options)
    env = gym.make(_TEXT_ENV, **env_options)
    replies = []

    def lines() -> Iterator[Line]:
        for record in records:
            messages = _messages(env, record)
            replies.append(len(messages) // 2)
            about = record.reset_options | {"outcome": record.outcome, "env_options": env_options}
            yield {"messages": messages} | about

    write_lines(out, lines())
    return ChatExport(out, len(replies), sum(replies))


def _env_options(played: EnvConfig) -> dict[str, Any]:
    """Return the keywords of `gym.make` for a text env that allows every move of these games."""
    return {
        "rules": dataclasses.asdict(played.rules),
        # A position with its columns reordered counts as a repeat in the text env, but not under perfect
        # information. So games that were played with perfect information need `allow_repeats`.
        "allow_repeats": played.options.allow_repeats or played.options.perfect_information,
        "max_episode_steps": played.max_episode_steps or -1,
    }


def _messages(env: gym.Env[str, str], record: GameRecord) -> list[dict[str, str]]:
    """Play the game's replies through the env, which produces the prompts and checks every move."""
    prompt, _ = env.reset(options=record.reset_options)
    messages: list[dict[str, str]] = []
    played = 0
    for moves in _rounds(moves_of(record)):
        reply = f"<answer>{', '.join(map(str, moves))}</answer>"
        messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        prompt, _, terminated, truncated, info = env.step(reply)
        played += info["moves_played"]
        ends_early = (terminated or truncated) and played < len(record.moves)
        if info["refusal"] or ends_early:
            reason = info["refusal"] or "The game is already over."
            raise IllegalMoveError(f"{name_deal(record.deal)}: move {played + 1} does not replay. {reason}")
    return messages


def _rounds(moves: Sequence[Move]) -> Iterator[Sequence[Move]]:
    """Split the moves after each deal move. A round that is too long for one reply is split further."""
    start = 0
    for end, move in enumerate(moves, start=1):
        if move.source == "stock" or end == len(moves) or end - start == _MOST_MOVES_IN_A_REPLY:
            yield moves[start:end]
            start = end
