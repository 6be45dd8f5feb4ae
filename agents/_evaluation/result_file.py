"""Result files: JSON Lines, a header and then one game a line."""

import dataclasses
import gzip
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine._checks import InputError, check_choice, check_integer
from solitaire_env.engine._deals import check_deal
from solitaire_env.envs._options import MAX_EPISODE_STEPS, step_limit

from .._environment import versions
from .._files import check_format
from .._search.planner import DEFAULT_NODES
from .deals import normal_deck
from .games import AGENT_OUTCOMES, SOLVER_OUTCOMES, Record, Setting
from .lines import MAX_STEP_LIMIT, TornFileError, read_lines

FORMAT = "solitaire-results/1"
_USUAL = dataclasses.asdict(EnvOptions()) | {
    "max_episode_steps": MAX_EPISODE_STEPS,
    "seed": 0,
    "nodes": DEFAULT_NODES,
}
_USUAL_FOR_SOLVER = {"allow_repeats": True, "max_episode_steps": None, "nodes": None, "seconds": None}


@dataclass(frozen=True)
class Header:
    """Who played what."""

    setting: Setting
    agent: str | None
    """None for the solver."""
    details: dict[str, Any]
    deals: int | None
    """How many were asked for."""
    first_deal: int | None = None

    @property
    def outcomes(self) -> tuple[str, ...]:
        return SOLVER_OUTCOMES if self.agent is None else AGENT_OUTCOMES

    def unusual_options(self) -> dict[str, Any]:
        """The env options, step limit and agent's settings that are not the defaults."""
        setting, usual = self.setting, _USUAL | (_USUAL_FOR_SOLVER if self.agent is None else {})
        given = self.details | dataclasses.asdict(setting.options)
        given["max_episode_steps"] = setting.max_episode_steps
        return {key: value for key, value in given.items() if key in usual and value != usual[key]}

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": dataclasses.asdict(self.setting.rules),
            "env_options": dataclasses.asdict(self.setting.options),
            "max_episode_steps": self.setting.max_episode_steps,
            "agent": self.agent,
            "details": self.details,
            "first_deal": self.first_deal,
            "deals": self.deals,
        }


def encode_header(header: Header, path: Path) -> bytes:
    return _encode([{"format": FORMAT, **header.to_dict(), "versions": versions()}], path)


def encode_records(records: Iterable[Record], path: Path) -> bytes:
    """Bytes to append to `path`. Gzipped, they are a member of their own, so a kill spoils no others."""
    return _encode(
        (
            {"deal" if isinstance(record.deal, int) else "deck": _deal_value(record)}
            | {"outcome": record.outcome, "foundation_cards": record.foundation_cards, "moves": record.moves}
            for record in records
        ),
        path,
    )


def read_results(path: Path) -> tuple[Header, Iterator[Record]]:
    """A file's header, and its games as they are asked for."""
    objects = _read_objects(path)
    _, first = next(objects, (0, {}))
    check_format(path, first.get("format"), FORMAT)
    try:
        header = _parse_header(first)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}, header: {_cause(error)}") from None

    def records() -> Iterator[Record]:
        for number, line in objects:
            try:
                yield _parse_record(header, line)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{path}, line {number}: {_cause(error)}") from None

    return header, records()


def _deal_value(record: Record) -> int | list[str]:
    return record.deal if isinstance(record.deal, int) else record.deal.split()


def _encode(objects: Iterable[dict[str, Any]], path: Path) -> bytes:
    data = "".join(json.dumps(item, separators=(",", ":")) + "\n" for item in objects).encode()
    return gzip.compress(data, compresslevel=4, mtime=0) if path.suffix.lower() == ".gz" else data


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


def _parse_header(line: dict[str, Any]) -> Header:
    step_limit(limit := line["max_episode_steps"])
    setting = Setting(Rules.of("titan", **line["rules"]), EnvOptions(**line["env_options"]), limit)
    deals, first = (
        None if line.get(key) is None else check_integer(key, line[key], 0) for key in ("deals", "first_deal")
    )
    agent = None if line["agent"] is None else str(line["agent"])
    return Header(setting, agent, dict(line.get("details", {})), deals, first)


def _parse_record(header: Header, line: dict[str, Any]) -> Record:
    rules, moves, cards = header.setting.rules, line["moves"], line.get("foundation_cards")
    deal = normal_deck(rules, line["deck"]) if "deck" in line else check_deal(line["deal"])
    check_choice("outcome", line["outcome"], header.outcomes)
    if not isinstance(moves, list):
        raise InputError("moves must be a list")
    if len(moves) > MAX_STEP_LIMIT:
        raise InputError(f"{len(moves):,} moves are past the step limit of {MAX_STEP_LIMIT:,}")
    cards = None if cards is None else check_integer("foundation_cards", cards, 0, rules.deck_size)
    return Record(deal, line["outcome"], cards, moves)


def _cause(error: Exception) -> str:
    return f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
