"""The conditions behind a win rate: unusual options, and deals that are missing, doubled or chosen."""

import dataclasses
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from solitaire_env import TRAINING_DEALS, EnvOptions
from solitaire_env.envs.options import MAX_EPISODE_STEPS

from ..search.planner import DEFAULT_NODES
from ..storage.deal_list import Deal
from ..storage.results import HELD_TO_MASK, TEXT_OPTIONS, UNCHECKED, VEC_WRAPPERS, WRAPPERS, Header
from .deals import SPLITS, Deals
from .games import name_deal

_POOLS = SPLITS | {"training": TRAINING_DEALS}
_USUAL = dataclasses.asdict(EnvOptions()) | {
    "menu_size": EnvOptions(observation="menu").menu_size,
    "max_episode_steps": MAX_EPISODE_STEPS,
    "seed": 0,
    "nodes": DEFAULT_NODES,
    "value": None,
    WRAPPERS: None,
    VEC_WRAPPERS: None,
    **TEXT_OPTIONS,
}
_USUAL_FOR_SOLVER = {"allow_repeats": True, "max_episode_steps": None, "nodes": None, "seconds": None}


class Selection(NamedTuple):
    split: str | None
    """`test`, `validation` or `training`, if all the deals are of one."""
    description: str
    fault: str | None
    """Why no rate should be taken from these games."""
    notes: list[str]
    """What a reader of the rate should know."""


def examine(header: Header, deals: Deals) -> Selection:
    count = len(deals)
    fault = None if isinstance(deals, range) else _misplaced(header, deals)
    notes = [] if header.deals is not None else ["the header does not say how many deals were asked for"]
    if isinstance(deals, range):
        split, description = _describe(deals[0], deals[-1])
    else:
        keys, copies = np.unique(np.fromiter(map(_key, deals), np.int64, count), return_counts=True)
        low, high, repeats = int(keys[0]), int(keys[-1]), count - len(keys)
        split, description = _describe(low, high) if low >= 0 else (None, "decks")
        if low < 0 <= high:
            fault = fault or "the file mixes numbered deals and decks"
        elif low < 0:
            notes.append("the decks were chosen by whoever ran this, and are not a range of numbered deals")
            notes += [f"repeated decks count each time, in {repeats:,} of the games"] * bool(repeats)
        elif repeats:
            fault = fault or f"deal {keys[copies.argmax()]} is doubled"
        elif header.first_deal is None:
            notes.append("the deals were chosen by whoever ran this, and were not asked for as a range")
            description = f"chosen from {description}"
    if header.deals not in (None, count):
        fault = fault or f"the file holds {count:,} games, and its header announces {header.deals:,}"
    if header.details.get(HELD_TO_MASK):
        notes.append(f"{header.agent} takes no masks, so it was held to its best allowed action")
    if header.details.get(UNCHECKED):
        notes.append(f"the games of {header.agent} were resumed without a check that the agent was the same")
    return Selection(split, description, fault, notes)


def unusual_options(header: Header) -> dict[str, Any]:
    """The env options, step limit, wrappers and agent's settings that are not the defaults."""
    usual = _USUAL | (_USUAL_FOR_SOLVER if header.agent is None else {})
    return {
        key: value
        for key, value in (header.details | header.env.keywords).items()
        if value != usual.get(key, value)
    }


def list_options(options: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in options.items())


def _key(deal: Deal) -> int:
    """A deal's number, or for a deck a negative hash."""
    return deal if isinstance(deal, int) else ~(int.from_bytes(blake2b(deal.encode()).digest()[:8]) >> 1)


def _describe(low: int, high: int) -> tuple[str | None, str]:
    split = next((name for name, pool in _POOLS.items() if low in pool and high in pool), None)
    return split, f"{split} deals {low} to {high}" if split else f"deals {low} to {high}, of no one split"


def _misplaced(header: Header, deals: Deals) -> str | None:
    if header.first_deal is not None:
        for expected, deal in enumerate(deals, start=header.first_deal):
            if deal != expected:
                return f"{name_deal(deal)} stands where deal {expected} should: a game is missing or doubled"
    return None
