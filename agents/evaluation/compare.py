"""`compare_agents`: gathering agents and result files onto the same deals."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice, repeat, starmap
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..players.importing import find_callable
from ..players.lookup import find_agent, rules_of
from ..players.sources import USERS_SOURCES, Source, source_of
from ..storage.decks import DeckSource
from ..storage.runs import open_run
from .comparison import Comparison
from .conditions import conditions_for
from .deals import DealChoice, Deals, choose_deals, fingerprint
from .evaluate import run_agent
from .groups import gather_agents
from .runner import RunOptions
from .summary import Evaluation


def compare_agents(
    rules: str | Rules | None,
    agents: Sequence[Any] | Mapping[str, Any],
    *,
    deals: DealChoice | None = None,
    first_deal: int | None = None,
    split: str | None = None,
    decks: DeckSource | None = None,
    seed: int = 0,
    nodes: int | None = None,
    batched: bool = True,
    wrap: Callable[[Any], Any] | str | None = None,
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Compare agents on the same deals. The first is the baseline for the differences.

    Args:
        rules: A variant's name or a `Rules`. None takes them from the results, runs or `Agent` instances.
        agents: Anything that `evaluate_agent` takes, an `Evaluation`, a result file, or a folder of runs
            with several seeds. A list in one agent's place is a seed group: one method, trained several
            times. A mapping gives names. Results are not played again, and unless deals are chosen here,
            the other agents play the results' deals.
        wrap: As in `evaluate_agent`, for your own functions, models and `Agent` classes. Built-in agents and
            runs play beside them without wrappers, and with their own observations. If there are no agents
            of your own, every agent is wrapped.

    The other arguments are those of `evaluate_agent`.
    """
    if isinstance(agents, str | os.PathLike) or not agents:
        raise InputError("give a list of agents or results to compare")
    given = (
        zip(map(str, agents), agents.values(), strict=True)
        if isinstance(agents, Mapping)
        else zip(repeat(None), agents)
    )
    named, groups = gather_agents(given)
    results = [(name or item.name, item) for name, item in named if isinstance(item, Evaluation)]
    runs = [Path(item) if source_of(item) is Source.RUN else None for _, item in named]
    known = [result.rules for _, result in results] + [open_run(run)[0] for run in runs if run]
    known += [own for _, item in named if (own := rules_of(item))]
    if rules is None and not known:
        raise InputError("name the variant to compare on, as in: solitaire compare titan random greedy")
    rules, _ = resolve_options(known[0] if rules is None else rules, env_options or {})

    if results and all(choice is None for choice in (deals, first_deal, split, decks)):
        chosen = _deals_of(results[0][1])
    else:
        chosen = choose_deals(rules, deals, first_deal, split, decks)
    _check_alike(results, rules, chosen)

    wrapper = None if wrap is None else find_callable(wrap, "wrapper")
    has_users_agents = any(_is_users(agent) for _, agent in named)

    def prepare(name: str | None, agent: Any) -> Callable[[], Evaluation]:
        if isinstance(agent, Evaluation):
            return lambda: agent
        own_wrapper = wrapper if _is_users(agent) or not has_users_agents else None
        spec = find_agent(agent, rules, nodes=nodes, batched=batched, wrapped=own_wrapper is not None)
        spec = dataclasses.replace(spec, name=name or spec.name)
        options = dict(env_options or {})
        if own_wrapper is not wrapper and "observation" in spec.needs:
            options = {
                key: value for key, value in options.items() if key not in ("observation", "menu_size")
            }
        conditions = conditions_for(spec, rules, options, max_episode_steps, own_wrapper)
        return partial(run_agent, conditions, chosen, seed, RunOptions(workers, ray, progress))

    plays = list(starmap(prepare, named))  # every agent is checked before any plays
    played = [(name, play()) for (name, _), play in zip(named, plays, strict=True)]
    return Comparison([(name or result.name, result) for name, result in played], runs, groups)


def _deals_of(result: Evaluation) -> Deals:
    """A file lists its deals one by one, also where they were asked for as a range."""
    first = result._header.first_deal
    return result._deals if first is None else range(first, first + result.deals)


def _is_users(agent: Any) -> bool:
    return source_of(agent) in USERS_SOURCES and not isinstance(agent, Evaluation)


def _check_alike(results: Sequence[tuple[str, Evaluation]], rules: Rules, deals: Deals) -> None:
    wanted = fingerprint(deals) if results else None
    for name, result in results:
        if result._selection.fault:
            raise InputError(f"cannot compare {name}: {result._selection.fault}")
    for name, result in results:
        if result.rules != rules:
            raise InputError(
                f"different rules: {name} played {describe_rules(result.rules)}, not {describe_rules(rules)}"
            )
        if fingerprint(result._deals) != wanted:
            raise InputError(
                f"different deals: {name} played {_describe(_deals_of(result))}, not {_describe(deals)}"
            )


def _describe(deals: Deals) -> str:
    if isinstance(deals, range):
        return f"{len(deals):,} deals from number {deals.start}"
    first = list(islice(deals, 3))
    kind = f"listed deals, beginning {', '.join(map(str, first))}" if isinstance(first[0], int) else "decks"
    return f"{len(deals):,} {kind} ({fingerprint(deals)})"
