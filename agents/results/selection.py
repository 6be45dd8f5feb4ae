"""Which deals a set of games covers, and whether any are missing, duplicated or chosen by the user."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..storage.deals import SPLITS, Deal, Deals
from ..storage.files import digest_of
from ..storage.results import HELD_TO_MASK, UNCHECKED, Header


class Selection(NamedTuple):
    """Which deals a set of games covers, and whether it gives a valid win rate."""

    split: str | None
    """`test`, `validation` or `training`, if all the deals belong to that split."""
    description: str
    fault: str | None
    """Why these games do not give a valid win rate, or None if they do."""
    notes: list[str]
    """Caveats to report with the win rate."""
    effective_games: float | None = None
    """If decks are repeated, the number of independent games that would give the same precision."""


def examine(header: Header, deals: Deals) -> Selection:
    """Describe the deals that were played, in any order, and check them against the header."""
    selection = _examine_deals(header, deals)
    fault = selection.fault
    notes = list(selection.notes)
    if header.deals is None:
        notes.insert(0, "the header does not say how many deals were requested")
    elif header.deals != len(deals) and not fault:
        fault = f"the file holds {len(deals):,} games, but its header says {header.deals:,}"
    if header.details.get(HELD_TO_MASK):
        notes.append(f"{header.agent} takes no masks, so it was restricted to its best allowed action")
    if header.details.get(UNCHECKED):
        notes.append(f"the games of {header.agent} were resumed without a check that the agent was the same")
    return selection._replace(fault=fault, notes=notes)


def _examine_deals(header: Header, deals: Deals) -> Selection:
    if isinstance(deals, range):
        return Selection(*_describe_range(deals[0], deals[-1]), None, [])
    all_keys = np.sort(deal_keys(deals))
    has_decks = all_keys[0] < 0
    has_numbers = all_keys[-1] >= 0
    if has_decks and has_numbers:
        return Selection(None, "decks", "the file mixes numbered deals and decks", [])
    fault = None if header.first_deal is None else _gap_in_range(all_keys, header.first_deal)
    keys, copies = np.unique(all_keys, return_counts=True)
    if has_decks:
        return _examine_decks(copies, fault)
    split, description = _describe_range(int(keys[0]), int(keys[-1]))
    if len(keys) < len(deals):
        return Selection(split, description, fault or f"deal {keys[copies.argmax()]} is duplicated", [])
    if header.first_deal is None:
        note = "the deals were chosen by the user, and were not requested as a range"
        return Selection(split, f"chosen from {description}", fault, [note])
    return Selection(split, description, fault, [])


def _gap_in_range(sorted_keys: NDArray[np.int64], first_deal: int) -> str | None:
    """Describe the first deal that breaks the sequence from `first_deal` on, if there is one."""
    for expected, key in enumerate(map(int, sorted_keys), first_deal):
        if key != expected:
            found = f"deal {key}" if key >= 0 else "a deck"
            return f"{found} is where deal {expected} should be: a game is missing or duplicated"
    return None


def _examine_decks(copies: NDArray[np.int64], fault: str | None) -> Selection:
    """`copies` has the number of games of each distinct deck."""
    notes = ["the decks were chosen by the user, and are not a range of numbered deals"]
    games = int(copies.sum())
    repeats = games - len(copies)
    if repeats == 0:
        return Selection(None, "decks", fault, notes)
    notes.append(
        f"repeated decks count each time, in {repeats:,} of the games, but do not narrow the interval"
    )
    effective_games = games**2 / int((copies**2).sum())  # This is Kish's effective sample size.
    return Selection(None, "decks", fault, notes, effective_games)


def deal_keys(deals: Deals) -> NDArray[np.int64]:
    """An integer for each deal, by which deals can be sorted and compared."""
    if isinstance(deals, range):
        return deals.start + np.arange(len(deals), dtype=np.int64)
    return np.fromiter(map(_integer_key, deals), np.int64, len(deals))


def _integer_key(deal: Deal) -> int:
    """Return a deal's number, or for a deck a negative 64-bit hash."""
    if isinstance(deal, int):
        return deal
    return -1 - int(digest_of([deal.encode()]), 16) // 2


def _describe_range(low: int, high: int) -> tuple[str | None, str]:
    """Return the split that contains both deal numbers, if there is one, and a description."""
    for split, numbers in SPLITS.items():
        if low in numbers and high in numbers:
            return split, f"{split} deals {low} to {high}"
    return None, f"deals {low} to {high}, not within one split"
