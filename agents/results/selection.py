"""The conditions of an evaluation: non-default options, and missing, duplicated or user-selected deals."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from solitaire_env import EnvOptions
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.options import MAX_EPISODE_STEPS

from ..search.planner import DEFAULT_NODES
from ..storage.deals import SPLITS, Deal, Deals, name_deal
from ..storage.files import digest_of
from ..storage.results import HELD_TO_MASK, TEXT_OPTIONS, UNCHECKED, VEC_WRAPPERS, WRAPPERS, Header

_DEFAULTS = dataclasses.asdict(EnvOptions()) | {
    "max_episode_steps": MAX_EPISODE_STEPS,
    "seed": 0,
    "nodes": DEFAULT_NODES,
    "value": None,
    WRAPPERS: None,
    VEC_WRAPPERS: None,
    **TEXT_OPTIONS,
}
_SOLVER_DEFAULTS = {"allow_repeats": True, "max_episode_steps": None, "nodes": None, "seconds": None}


class Selection(NamedTuple):
    """Which deals a set of games covers, and whether it gives a valid win rate."""

    split: str | None
    """`test`, `validation` or `training`, if all the deals belong to that split."""
    description: str
    fault: str | None
    """Why these games do not give a valid win rate, or None if they do."""
    notes: list[str]
    """Caveats to report with the win rate."""


def examine(header: Header, deals: Deals) -> Selection:
    """Describe the deals that were played, and check them against the header."""
    split, description, fault, notes = _examine_deals(header, deals)
    if header.deals is None:
        notes.insert(0, "the header does not say how many deals were requested")
    elif header.deals != len(deals) and not fault:
        fault = f"the file holds {len(deals):,} games, but its header says {header.deals:,}"
    if header.details.get(HELD_TO_MASK):
        notes.append(f"{header.agent} takes no masks, so it was restricted to its best allowed action")
    if header.details.get(UNCHECKED):
        notes.append(f"the games of {header.agent} were resumed without a check that the agent was the same")
    return Selection(split, description, fault, notes)


def _examine_deals(header: Header, deals: Deals) -> Selection:
    if isinstance(deals, range):
        return Selection(*_describe_range(deals[0], deals[-1]), None, [])
    fault = None
    for expected, deal in () if header.first_deal is None else enumerate(deals, header.first_deal):
        if deal != expected:
            fault = f"{name_deal(deal)} is where deal {expected} should be: a game is missing or duplicated"
            break
    keys, copies = np.unique(np.fromiter(map(_integer_key, deals), np.int64, len(deals)), return_counts=True)
    repeats = len(deals) - len(keys)
    if keys[0] < 0 <= keys[-1]:
        return Selection(None, "decks", fault or "the file mixes numbered deals and decks", [])
    if keys[0] < 0:
        notes = ["the decks were chosen by the user, and are not a range of numbered deals"]
        if repeats:
            notes.append(f"repeated decks count each time, in {repeats:,} of the games")
        return Selection(None, "decks", fault, notes)
    split, description = _describe_range(int(keys[0]), int(keys[-1]))
    if repeats:
        return Selection(split, description, fault or f"deal {keys[copies.argmax()]} is duplicated", [])
    if header.first_deal is None:
        note = "the deals were chosen by the user, and were not requested as a range"
        return Selection(split, f"chosen from {description}", fault, [note])
    return Selection(split, description, fault, [])


def unusual_options(header: Header) -> dict[str, Any]:
    """Return the env options, step limit, wrappers and agent settings that differ from the defaults."""
    defaults = _DEFAULTS | _SOLVER_DEFAULTS if header.agent is None else _DEFAULTS
    defaults = defaults | {"menu_size": OBSERVATIONS[header.env.options.observation].menu_size}
    settings = header.details | header.env.keywords
    return {key: value for key, value in settings.items() if key in defaults and value != defaults[key]}


def list_options(options: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in options.items())


def _integer_key(deal: Deal) -> int:
    """Return a deal's number, or for a deck a negative 64-bit hash."""
    return deal if isinstance(deal, int) else -1 - int(digest_of([deal.encode()]), 16) // 2


def _describe_range(low: int, high: int) -> tuple[str | None, str]:
    """Return the split that contains both deal numbers, if there is one, and a description."""
    for split, numbers in SPLITS.items():
        if low in numbers and high in numbers:
            return split, f"{split} deals {low} to {high}"
    return None, f"deals {low} to {high}, not within one split"
