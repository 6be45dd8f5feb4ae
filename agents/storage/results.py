"""Result files. They are JSON Lines: a header, and then one line for each game."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.options import option_keywords, resolve_options
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.deals import check_deal
from solitaire_env.unpickling import Restorable

from .deals import Deal, normalise_deck
from .files import check_format, checking, versions
from .lines import MAX_STEP_LIMIT, Line, read_objects
from .upgrade import upgrade_details

FORMAT = "solitaire-results/1"
WRAPPED_FORMAT = "solitaire-results/2"
"""The format of games that were played under wrappers. It adds the outcome `RESIGNED`."""
RESIGNED = "resigned"
AGENT_OUTCOMES = ("won", "lost", "stalled", "truncated")
SOLVER_OUTCOMES = ("won", "unwinnable", "undecided")
REPLY_COUNTS = ("replies", "illegal_replies", "cut_off_replies")
"""The attributes of a `TextInterface` that each game records."""

# The following are keys of a header's `details`.
USER_DETAILS = "user"
"""The details that the user supplied."""
HELD_TO_MASK = "held_to_mask"
"""True if the model takes no action masks, so the evaluation applied the masks to its action scores."""
WRAPPERS = "wrappers"
"""The class names of the wrappers that `wrap` added, innermost first."""
VEC_WRAPPERS = "vec_wrappers"
"""The names of the SB3 `VecEnv` wrappers that were taken from a model's env, innermost first."""
TEXT_OPTIONS = {"show_rules": True, "show_moves": True, "max_illegal_replies": 3}
"""The options of a `TextInterface` among the wrappers, with their defaults."""
UNCHECKED = "resumed_unchecked"
"""True if the file was resumed with no evidence that the agent was the same."""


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
    replies: dict[str, int] | None = None
    """The `REPLY_COUNTS` of the game's `TextInterface`, or None if the game was played without one."""

    @property
    def reset_options(self) -> dict[str, Deal]:
        """The `options` with which an env's `reset` starts this game."""
        key = "deal" if isinstance(self.deal, int) else "deck"
        return {key: self.deal}


@dataclass(frozen=True)
class Header(Restorable):
    """The first line of a result file: the environment, the agent and the deals."""

    env: EnvConfig
    agent: str | None
    """The agent's name, or None for the solver."""
    details: dict[str, Any]
    deals: int | None
    """The number of deals that were requested."""
    first_deal: int | None = None
    versions: Any = None
    """The package versions when the file was created. None means the versions that are installed now."""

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
    max_episode_steps: int | None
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
    cut_off_replies: pydantic.NonNegativeInt = 0


def header_line(header: Header) -> Line:
    format_name = WRAPPED_FORMAT if header.is_wrapped else FORMAT
    return {"format": format_name, **header.to_dict(), "versions": header.versions or versions()}


def read_results(path: Path) -> tuple[Header, Iterator[GameRecord]]:
    """Return a file's header, and an iterator that reads and checks its games lazily."""
    objects = read_objects(path)
    _, first = next(objects, (0, {}))
    if first.get("format") != FORMAT:
        check_format(path, first.get("format"), WRAPPED_FORMAT)
    with checking(f"{path}, header"):
        line = _HeaderLine.model_validate(first)
        if line.max_episode_steps not in (None, -1):  # Both of these mean that there is no step limit.
            check_integer("max_episode_steps", line.max_episode_steps, 1)
        rules, options = resolve_options("titan", line.env_options | {"rules": line.rules})
    env = EnvConfig(rules, options, line.max_episode_steps)
    details = upgrade_details(line.details)
    header = Header(env, line.agent, details, line.deals, line.first_deal, line.versions)

    def records() -> Iterator[GameRecord]:
        for number, item in objects:
            with checking(f"{path}, line {number}"):
                record = _check_game(header, _GameLine.model_validate(item))
            yield record

    return header, records()


def game_line(record: GameRecord) -> Line:
    line: Line = {"deal": record.deal} if isinstance(record.deal, int) else {"deck": record.deal.split()}
    line["outcome"] = record.outcome
    line["foundation_cards"] = record.foundation_cards
    if record.replies is not None:
        line.update(record.replies)
    line["moves"] = record.moves
    return line


def _check_game(header: Header, line: _GameLine) -> GameRecord:
    deal = check_deal(line.deal) if line.deck is None else normalise_deck(header.env.rules, line.deck)
    check_choice("outcome", line.outcome, header.outcomes)
    check_integer("foundation_cards", line.foundation_cards or 0, 0, header.env.rules.deck_size)
    if len(line.moves) > MAX_STEP_LIMIT:
        raise InputError(f"{len(line.moves):,} moves are more than the step limit of {MAX_STEP_LIMIT:,}")
    replies = None
    if line.replies is not None:
        replies = {name: check_integer(name, getattr(line, name), 0, line.replies) for name in REPLY_COUNTS}
    return GameRecord(deal, line.outcome, line.foundation_cards, line.moves, replies)
