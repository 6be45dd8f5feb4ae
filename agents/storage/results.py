"""Result files: JSON Lines, a header and then one game a line."""

import dataclasses
import gzip
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pydantic

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.deals import check_deal
from solitaire_env.envs.options import option_keywords, resolve_options
from solitaire_env.unpickling import Restorable

from ..extras import versions
from .decks import Deal, normal_deck
from .files import check_format, checking, real_path
from .lines import MAX_STEP_LIMIT, TornFileError, read_lines

FORMAT = "solitaire-results/1"
WRAPPED_FORMAT = "solitaire-results/2"
"""The format of games that were played under wrappers. It adds the outcome `RESIGNED`."""
RESIGNED = "resigned"
AGENT_OUTCOMES = ("won", "lost", "stalled", "truncated")
SOLVER_OUTCOMES = ("won", "unwinnable", "undecided")
USER_DETAILS = "user"
"""The key of a header's details that holds the user's own."""
HELD_TO_MASK = "held_to_mask"
"""The key that marks a model which takes no masks, and so had its masked actions ruled out for it."""
WRAPPERS = "wrappers"
"""The key of the class names of the wrappers that `wrap` added, innermost first."""
VEC_WRAPPERS = "vec_wrappers"
"""The key of the names of the SB3 wrappers that a model brought with it, innermost first."""
TEXT_OPTIONS = {"show_rules": True, "show_moves": True, "max_illegal_replies": 3}
"""The keys of the options of a `TextInterface` among the wrappers, with their defaults."""
UNCHECKED = "resumed_unchecked"
"""The key that marks a file that was resumed with no evidence that the agent was the same."""


@dataclass(frozen=True)
class EnvConfig:
    """The environment that games are played in."""

    rules: Rules
    options: EnvOptions
    max_episode_steps: int | None

    @property
    def keywords(self) -> dict[str, Any]:
        return option_keywords(self.options) | {"max_episode_steps": self.max_episode_steps}


@dataclass(frozen=True)
class GameRecord:
    """One finished game."""

    deal: Deal
    outcome: str
    foundation_cards: int | None
    moves: list[str]
    replies: int | None = None
    """How many replies a `TextInterface` received, or None if the game was played without one."""
    illegal_replies: int | None = None
    """How many of those had no legal move."""

    @property
    def reset_options(self) -> dict[str, Deal]:
        return {"deal" if isinstance(self.deal, int) else "deck": self.deal}


@dataclass(frozen=True)
class Header(Restorable):
    """Who played what."""

    env: EnvConfig
    agent: str | None
    """None for the solver."""
    details: dict[str, Any]
    deals: int | None
    """How many were asked for."""
    first_deal: int | None = None
    versions: Any = None
    """The versions of the packages that began the file. None stands for those installed."""

    @property
    def is_wrapped(self) -> bool:
        return WRAPPERS in self.details

    @property
    def outcomes(self) -> tuple[str, ...]:
        if self.agent is None:
            return SOLVER_OUTCOMES
        return (*AGENT_OUTCOMES, RESIGNED) if self.is_wrapped else AGENT_OUTCOMES

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": dataclasses.asdict(self.env.rules),
            "env_options": option_keywords(self.env.options),
            "max_episode_steps": self.env.max_episode_steps,
            "agent": self.agent,
            "details": self.details,
            "first_deal": self.first_deal,
            "deals": self.deals,
        }


class _HeaderLine(pydantic.BaseModel, strict=True):
    rules: dict[str, Any]
    env_options: dict[str, Any]
    max_episode_steps: Literal[-1] | pydantic.PositiveInt | None
    agent: str | None
    details: dict[str, Any] = {}
    deals: pydantic.NonNegativeInt | None = None
    first_deal: pydantic.NonNegativeInt | None = None
    versions: Any = None


class _GameLine(pydantic.BaseModel, strict=True):
    deal: int | None = None
    deck: list[str] | str | None = None
    outcome: str
    foundation_cards: int | None = None
    moves: list[Any]
    replies: pydantic.NonNegativeInt | None = None
    illegal_replies: pydantic.NonNegativeInt | None = None


def encode_header(header: Header, path: Path) -> bytes:
    name = WRAPPED_FORMAT if header.is_wrapped else FORMAT
    return _encode([{"format": name, **header.to_dict(), "versions": header.versions or versions()}], path)


def encode_records(records: Iterable[GameRecord], path: Path) -> bytes:
    """Bytes to append to `path`. Gzipped, they are a member of their own, so a kill spoils no others."""
    return _encode(map(_game_line, records), path)


def read_results(path: Path) -> tuple[Header, Iterator[GameRecord]]:
    """A file's header, and its games as they are asked for."""
    objects = _read_objects(path)
    _, first = next(objects, (0, {}))
    if first.get("format") != FORMAT:
        check_format(path, first.get("format"), WRAPPED_FORMAT)
    with checking(f"{path}, header"):
        line = _HeaderLine.model_validate(first)
        env = EnvConfig(
            *resolve_options("titan", line.env_options | {"rules": line.rules}), line.max_episode_steps
        )
    header = Header(env, line.agent, line.details, line.deals, line.first_deal, line.versions)

    def records() -> Iterator[GameRecord]:
        for number, item in objects:
            with checking(f"{path}, line {number}"):
                record = _check_game(header, _GameLine.model_validate(item))
            yield record

    return header, records()


def _game_line(record: GameRecord) -> dict[str, Any]:
    line: dict[str, Any] = (
        {"deal": record.deal} if isinstance(record.deal, int) else {"deck": record.deal.split()}
    )
    line.update(outcome=record.outcome, foundation_cards=record.foundation_cards)
    if record.replies is not None:
        line.update(replies=record.replies, illegal_replies=record.illegal_replies)
    return line | {"moves": record.moves}


def _encode(objects: Iterable[dict[str, Any]], path: Path) -> bytes:
    data = "".join(json.dumps(item, separators=(",", ":")) + "\n" for item in objects).encode()
    is_gzipped = real_path(path).suffix.lower() == ".gz"
    return gzip.compress(data, compresslevel=4, mtime=0) if is_gzipped else data


def _read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in read_lines(path):
        try:
            item = json.loads(line)
        except (ValueError, RecursionError):
            if line.startswith("{") and not line.endswith("\n"):
                raise TornFileError(
                    f"{path} is cut short in line {number}; --resume finishes the run"
                ) from None
            item = None
        if not isinstance(item, dict):
            raise InputError(f"{path}, line {number}: a result file has one JSON object on each line")
        yield number, item


def _check_game(header: Header, line: _GameLine) -> GameRecord:
    deal = check_deal(line.deal) if line.deck is None else normal_deck(header.env.rules, line.deck)
    check_choice("outcome", line.outcome, header.outcomes)
    check_integer("foundation_cards", line.foundation_cards or 0, 0, header.env.rules.deck_size)
    if len(line.moves) > MAX_STEP_LIMIT:
        raise InputError(f"{len(line.moves):,} moves are past the step limit of {MAX_STEP_LIMIT:,}")
    if line.replies is not None:
        check_integer("illegal_replies", line.illegal_replies, 0, line.replies)
    return GameRecord(
        deal, line.outcome, line.foundation_cards, line.moves, line.replies, line.illegal_replies
    )
