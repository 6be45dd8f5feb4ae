"""Which deals an evaluation plays: a range of numbers, a list of numbers, or a list of decks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from itertools import islice

import numpy as np

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.deals import LAST_DEAL, check_deal

from ..storage.deals import MAX_LISTED_DEALS, SPLITS, Deal, Deals
from ..storage.deck_files import DeckSource, read_decks
from ..storage.files import digest_of

DEFAULT_DEALS = 1000
MAX_DEALS = 100_000_000

DealChoice = int | Iterable[int]
"""A count of deals, or the deal numbers."""


def choose_deals(
    rules: Rules,
    deals: DealChoice | None,
    first_deal: int | None,
    split: str | None,
    decks: DeckSource | None,
) -> Deals:
    """Check the arguments of `evaluate_agent` that select deals, and return the deals."""
    if np.iterable(deals) and not isinstance(deals, str | bytes | Mapping):
        if first_deal is not None or decks is not None:
            raise InputError("a list of deal numbers cannot be combined with a first deal or with decks")
        if not isinstance(deals, range) or deals.step != 1 or not deals:  # These are not consecutive.
            return _check_listed(deals, split)
        # Consecutive numbers are treated as a first deal and a count.
        first_deal = deals.start
        deals = deals.stop - deals.start
    count = None if deals is None else check_integer("deals", deals, 1, MAX_DEALS)
    if decks is not None:
        if first_deal is not None or split is not None:
            raise InputError("decks cannot be combined with a first deal or a split")
        return read_decks(rules, decks, count)
    count = count or DEFAULT_DEALS
    allowed, description = _numbers_in_split(split)
    first = allowed.start if first_deal is None else check_deal(first_deal)
    if first < allowed.start or first + count > allowed.stop:
        raise InputError(f"{count:,} deals from number {first:,} on do not fit in {description}")
    return range(first, first + count)


def digest_of_deals(deals: Iterable[Deal]) -> str:
    """Return a hash of the deals, which depends on their order."""
    return digest_of(f"{deal}\n".encode() for deal in deals)


def _numbers_in_split(split: str | None) -> tuple[range, str]:
    """Return the deal numbers of a split, or all deal numbers, and a description for error messages."""
    if split is None:
        return range(LAST_DEAL + 1), f"the deals, 0 to {LAST_DEAL:,}"
    check_choice("split", split, SPLITS)
    allowed = SPLITS[split]
    return allowed, f"{split} deals, {allowed.start:,} to {allowed.stop - 1:,}"


def _check_listed(numbers: Iterable[object], split: str | None) -> list[int]:
    given = list(islice(numbers, MAX_LISTED_DEALS + 1))
    if not 0 < len(given) <= MAX_LISTED_DEALS:
        found = "more" if given else "none"
        raise InputError(f"a list of deals must have from 1 to {MAX_LISTED_DEALS:,} numbers, and has {found}")
    deals = list(map(check_deal, given))
    allowed, description = _numbers_in_split(split)
    for deal, copies in Counter(deals).items():
        if copies > 1:
            raise InputError(f"deal {deal} is listed {copies:,} times, and a deal may count only once")
        if deal not in allowed:
            raise InputError(f"deal {deal} is not among the {description}")
    return sorted(deals) if isinstance(numbers, Set) else deals
