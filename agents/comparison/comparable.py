"""The rules and the deals that all entrants of a comparison must share."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_env import Rules
from solitaire_env.core.options import resolve_options
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..evaluation.deals import digest_of_deals
from ..players.lookup import rules_of
from ..players.sources import Source, agent_source
from ..results.selection import deal_keys
from ..results.summary import Evaluation
from ..storage.deals import Deals
from ..storage.runs import is_run, open_run
from ..storage.weights import load_weights
from .entrants import Entrant


def common_rules(
    given: str | Rules | None, entrants: Sequence[Entrant], env_options: Mapping[str, Any]
) -> Rules:
    """Return the rules that were given, or else those that all the entrants were made for."""
    if given is not None:
        rules, _ = resolve_options(given, env_options)
    else:
        rules = _inferred_rules(entrants, env_options)
    for entrant in entrants:
        if entrant.is_result and entrant.agent.rules != rules:
            played = describe_rules(entrant.agent.rules)
            raise InputError(f"different rules: {entrant.label} played {played}, not {describe_rules(rules)}")
    return rules


def _inferred_rules(entrants: Sequence[Entrant], env_options: Mapping[str, Any]) -> Rules:
    first_with: dict[Rules, str] = {}
    for entrant in entrants:
        own = _own_rules(entrant)
        if own is not None:
            rules, _ = resolve_options(own, env_options)
            first_with.setdefault(rules, entrant.label)
    if not first_with:
        raise InputError("name the variant to compare on, such as titan, before the agents")
    if len(first_with) > 1:
        first, second, *_ = (f"{name} is for {describe_rules(rules)}" for rules, name in first_with.items())
        raise InputError(
            f"different rules: {first}, and {second}. A comparison plays one game: name the variant on which "
            "all the runs shall play, or compare those of each game apart"
        )
    [rules] = first_with
    return rules


def _own_rules(entrant: Entrant) -> Rules | None:
    """The rules that an entrant was played with, built for or trained on, if they are known."""
    if entrant.is_result:
        return Rules.of(entrant.agent.rules)
    return rules_of(entrant.agent) or _training_rules(entrant.agent)


def _training_rules(agent: Any) -> Rules | None:
    match agent_source(agent):
        case Source.RUN:
            return open_run(Path(agent))[0]
        case Source.MODEL_ZIP if is_run(Path(agent).parent):
            return open_run(Path(agent).parent)[0]
        case Source.WEIGHTS:
            return load_weights(agent).rules
    return None


def note_on_training_rules(name: str, agent: Any, rules: Rules) -> str | None:
    """A note if an agent played other rules than it was trained on."""
    trained = _training_rules(agent)
    if trained is None or trained == rules:
        return None
    return f"{name} was trained on {describe_rules(trained)}, and played {describe_rules(rules)}."


def deals_of(result: Evaluation) -> Deals:
    """Return a result's deals, as a range if they were requested as one. A file lists them one by one."""
    first = result.header.first_deal
    if first is None:
        return result.played_deals
    return range(first, first + result.deals)


def check_same_deals(results: Sequence[Entrant], deals: Deals, in_order: bool) -> None:
    """Raise unless each result has one game for each of the deals, and with `in_order` in their order."""
    for entrant in results:
        if entrant.agent.fault:
            raise InputError(f"cannot compare {entrant.label}: {entrant.agent.fault}")
    for entrant in results:
        played = deals_of(entrant.agent)
        if not _are_same_deals(played, deals, in_order):
            raise InputError(
                f"different deals: {entrant.label} played {_describe(played)}, not {_describe(deals)}"
            )
    if not isinstance(deals, range) and len(np.unique(deal_keys(deals))) < len(deals):
        raise InputError("a deck is repeated, and a paired test needs each deck once; remove the copies")


def _are_same_deals(first: Deals, second: Deals, in_order: bool) -> bool:
    if len(first) != len(second):
        return False
    if in_order:
        return digest_of_deals(first) == digest_of_deals(second)
    return np.array_equal(np.sort(deal_keys(first)), np.sort(deal_keys(second)))


def _describe(deals: Deals) -> str:
    if isinstance(deals, range):
        return f"{len(deals):,} deals from number {deals.start}"
    first = list(islice(deals, 3))
    kind = "decks"
    if isinstance(first[0], int):
        kind = f"listed deals, beginning {', '.join(map(str, first))}"
    return f"{len(deals):,} {kind} ({digest_of_deals(deals)})"
