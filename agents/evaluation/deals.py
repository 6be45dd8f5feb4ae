"""Which deals an evaluation plays: a range of numbers, or a list of decks."""

from collections.abc import Iterable

from solitaire_env import TEST_DEALS, VALIDATION_DEALS, Rules
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.deals import LAST_DEAL, check_deal

from ..storage.decks import Deal, DealList, DeckSource, read_decks
from ..storage.files import digest_of

DEFAULT_DEALS = 1000
MAX_DEALS = 100_000_000
SPLITS = {"test": TEST_DEALS, "validation": VALIDATION_DEALS}

Deals = range | DealList


def choose_deals(
    rules: Rules, count: int | None, first_deal: int | None, split: str | None, decks: DeckSource | None
) -> Deals:
    count = None if count is None else check_integer("deals", count, 1, MAX_DEALS)
    if decks is not None:
        if first_deal is not None or split is not None:
            raise InputError("decks cannot be combined with a first deal or a split")
        return read_decks(rules, decks, count)
    count = count or DEFAULT_DEALS
    pool = range(LAST_DEAL + 1)
    if split is not None:
        check_choice("split", split, SPLITS)
        pool = SPLITS[split]
    first = pool.start if first_deal is None else check_deal(first_deal)
    if first < pool.start or first + count > pool.stop:
        limits = f"{split or 'the'} deals, {pool.start:,} to {pool.stop - 1:,}"
        raise InputError(f"{count:,} deals from number {first:,} on do not fit in {limits}")
    return range(first, first + count)


def fingerprint(deals: Iterable[Deal]) -> str:
    return digest_of(f"{deal}\n".encode() for deal in deals)
