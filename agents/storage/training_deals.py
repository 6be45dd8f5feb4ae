"""The setting `deals` of a training config: the forms that users give, and the one form that is stored."""

from collections.abc import Iterable, Mapping
from itertools import islice

from solitaire_env import TRAINING_DEALS, VALIDATION_DEALS
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.engine.deals import check_deal

from .files import digest_of

ALL = "all"
MAX_LISTED = 30_000  # A run's config lists them, and must stay within the size limit of a config.

StoredDeals = str | dict[str, int] | list[int]
"""`ALL`, a range as a table with `start`, `stop` and `step`, or a sorted list of numbers."""


def store_deals(given: object) -> StoredDeals:
    """Check `"all"`, a count of the first training deals, a range, its table, or deal numbers."""
    if isinstance(given, str):
        if given != ALL:
            raise InputError(f"give 'all', a count or a list of deal numbers, not {given!r}")
        return ALL
    deals = _as_sequence(given)
    if not deals:
        raise InputError("there must be at least one deal")
    check_deal(deals[-1])
    if deals[0] < VALIDATION_DEALS.stop:
        raise InputError(
            f"deal {deals[0]:,} is not a training deal: the numbers below {VALIDATION_DEALS.stop:,} are for "
            "testing and validation; use, for example, TRAINING_DEALS[:500]"
        )
    if deals == TRAINING_DEALS:
        return ALL
    if isinstance(deals, range):
        return {"start": deals[0], "stop": deals[-1] + 1, "step": deals.step}
    return deals


def read_deals(stored: StoredDeals) -> range | list[int]:
    if isinstance(stored, str):
        return TRAINING_DEALS
    if isinstance(stored, dict):
        return range(stored["start"], stored["stop"], stored["step"])
    return stored


def describe_deals(stored: StoredDeals) -> str:
    """A short text that differs for different deals."""
    if isinstance(stored, str):
        return stored
    if isinstance(stored, list):
        return f"{len(stored)} listed ({digest_of([str(stored).encode()])})"
    span = f"{stored['start']}..{stored['stop'] - 1}"
    return span if stored["step"] == 1 else f"{span} by {stored['step']}"


def _as_sequence(given: object) -> range | list[int]:
    """The deals in ascending order, as a range if they were given as one or are consecutive."""
    if isinstance(given, Mapping):
        if not {"start", "stop"} <= given.keys() <= {"start", "stop", "step"}:
            raise InputError("a table of deals has the keys start and stop, and may have step")
        step = check_integer("step", given.get("step", 1), 1)
        stop = check_integer("stop", given["stop"], 0, TRAINING_DEALS.stop)
        return range(check_deal(given["start"]), stop, step)
    if isinstance(given, range):
        return given if given.step > 0 else given[::-1]
    if not isinstance(given, Iterable):
        return TRAINING_DEALS[: check_integer("a count of deals", given, 1)]
    listed = sorted(map(check_deal, islice(given, MAX_LISTED + 1)))
    if len(listed) > MAX_LISTED:
        raise InputError(f"a list may have at most {MAX_LISTED:,} deals; give more as a range")
    if len(set(listed)) < len(listed):
        raise InputError("a deal may be listed only once")
    if listed and listed[-1] - listed[0] + 1 == len(listed):
        return range(listed[0], listed[-1] + 1)
    return listed
