"""`compare_agents`: evaluating agents and loading result files, all on the same deals."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_env import Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.engine.checks import InputError, check_flag
from solitaire_env.engine.rules import describe_rules

from ..analysis.analyse import analyse_results
from ..evaluation.conditions import Conditions, conditions_for
from ..evaluation.deals import DealChoice, choose_deals, fingerprint
from ..evaluation.game_task import run_agent
from ..evaluation.runner import RunOptions
from ..players.lookup import find_agent, is_built_in_search, rules_of
from ..players.sources import USER_SOURCES, Source, agent_source
from ..results.summary import Evaluation, load_results
from ..storage.deals import Deals
from ..storage.deck_files import DeckSource
from ..storage.files import StrPath
from ..storage.runs import open_run
from .entrants import Entrant, gather_entrants
from .groups import unique_name
from .kept_games import KeptGames
from .report import Comparison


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
    value: Callable[[Any], Any] | str | None = None,
    batched: bool = True,
    wrap: Callable[[Any], Any] | str | None = None,
    trust: bool = False,
    check_model: bool = True,
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    adjust_for_luck: bool = False,
    out: StrPath | None = None,
    check_agent: bool = True,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Compare agents on the same deals. The first agent is the baseline for the differences.

    The arguments that are not described here, and the errors, are those of `evaluate_agent`. Results with
    different rules or deals raise `ValueError`.

    Args:
        rules: A variant's name or a `Rules`. With None, the rules are taken from the results, training runs
            or `Agent` instances in `agents`.
        agents: A list of agents, or a mapping from names to agents. Each is anything that `evaluate_agent`
            accepts, an `Evaluation`, a result file, or a folder of runs. A nested list is a seed group: one
            method, trained with several seeds. The runs in a folder are grouped by their settings, and each
            group is named by those in which it differs. Existing results are not played again.
        deals: The number of deals, or the deal numbers, as in `evaluate_agent`. If `agents` contains results
            and none of `deals`, `first_deal`, `split` and `decks` is given, the results' deals are played.
        value: A value function for the agent `"search"`, as in `evaluate_agent`. To compare two value
            functions, build the agents with `make_agent`.
        wrap: A function that wraps each game's env, as in `evaluate_agent`. It applies to your own functions,
            models and `Agent` classes, while built-in agents and training runs play without wrappers and with
            their own observations. If there are no agents of your own, it applies to every agent.
        adjust_for_luck: Also analyse every game, and report luck-adjusted win rates beside the plain ones.
            Each `Evaluation` in `agents` must then have a result file.
        out: A folder in which to keep a result file for each agent. A later call plays only the games that
            the folder lacks. Other weights, settings or deals, or another release, get another file.
        check_agent: Check that an agent of your own still repeats the first moves of its file in `out`.
    """
    groups = gather_entrants(agents)
    entrants = [member for group in groups for member in group.members]
    results = [(name or item.name, item) for item, name in entrants if isinstance(item, Evaluation)]
    runs = [Path(item) if agent_source(item) is Source.RUN else None for item, _ in entrants]
    known_rules = [result.rules for _, result in results]
    known_rules += [open_run(run)[0] for run in runs if run]
    known_rules += filter(None, (rules_of(item) for item, _ in entrants))
    if rules is None and not known_rules:
        raise InputError("name the variant to compare on, such as titan, before the agents")
    rules, _ = resolve_options(known_rules[0] if rules is None else rules, env_options or {})

    if results and all(choice is None for choice in (deals, first_deal, split, decks)):
        chosen = _deals_of(results[0][1])
    else:
        chosen = choose_deals(rules, deals, first_deal, split, decks)
    _check_comparable(results, rules, chosen)

    if value is not None and not any(is_built_in_search(agent) for agent, _ in entrants):
        raise InputError("a value function is for the agent 'search' only")
    if check_flag("adjust_for_luck", adjust_for_luck):
        for name, result in results:
            _check_has_moves(name, result)
    has_user_agents = any(_is_user_agent(agent) for agent, _ in entrants)

    def prepare(entrant: Entrant) -> Evaluation | Conditions:
        agent, name = entrant
        if isinstance(agent, Evaluation):
            return agent
        own_value = value if is_built_in_search(agent) else None
        own_wrapper = wrap if _is_user_agent(agent) or not has_user_agents else None
        spec = find_agent(
            agent,
            rules,
            nodes=nodes,
            value=own_value,
            batched=batched,
            wrapped=own_wrapper is not None,
            trust=trust,
            check_model=check_model,
        )
        if name and agent_source(agent) is not Source.RUN:  # A run's label changes when its sweep grows.
            spec = dataclasses.replace(spec, name=name)
        options = dict(env_options or {})
        if own_wrapper is not wrap and "observation" in spec.needs:
            # The requested observation is meant for the wrapped agents, and this agent needs its own.
            options.pop("observation", None)
            options.pop("menu_size", None)
        return conditions_for(spec, rules, options, max_episode_steps, own_wrapper)

    # Check every agent before the first one plays, so that errors are reported early.
    prepared = list(map(prepare, entrants))
    specs = [item.spec for item in prepared if isinstance(item, Conditions)]
    if nodes is not None and not any("nodes" in spec.details for spec in specs):
        raise InputError("nodes is a budget for search agents, and no agent that is to play searches")
    if out is not None and Path(out).is_file():
        raise InputError(f"{out} is a file; give a folder to keep the games in")
    options = RunOptions(workers, ray, progress, check_agent=check_flag("check_agent", check_agent))
    evaluations: dict[str, Evaluation] = {}
    analyses = {}
    with TemporaryDirectory() if adjust_for_luck and out is None else nullcontext(out) as folder:
        kept = KeptGames(Path(folder), chosen, seed) if folder else None
        for (_, given_name), item in zip(entrants, prepared, strict=True):
            if isinstance(item, Conditions):
                item = kept.evaluate(item, options) if kept else run_agent(item, chosen, seed, options)
                item.name = given_name or item.name
            name = unique_name(given_name or item.name, evaluations)
            evaluations[name] = item
            if adjust_for_luck and (path := item.path):
                analyses[name] = analyse_results(path, workers=workers, ray=ray, progress=progress)
                analyses[name].evaluation = item
    names = iter(evaluations)
    members = [(group, list(islice(names, len(group.members)))) for group in groups]
    seed_groups = [(group.name, own) for group, own in members if group.is_seed_group]
    run_of = {name: run for name, run in zip(evaluations, runs, strict=True) if run}
    return Comparison(evaluations, run_of, seed_groups, analyses)


def _check_has_moves(name: str, result: Evaluation) -> None:
    if result.path is None or not result.path.is_file():
        raise InputError(f"adjusting for luck needs the moves of {name}; evaluate it with `out` to keep them")
    stored = load_results(result.path)
    if stored.header.to_dict() != result.header.to_dict() or not stored.has_results_of(result):
        raise InputError(f"{result.path} no longer holds the games of {name}")


def _deals_of(result: Evaluation) -> Deals:
    """Return a result's deals, as a range if they were requested as one. A file lists them one by one."""
    first = result.header.first_deal
    return result.played_deals if first is None else range(first, first + result.deals)


def _is_user_agent(agent: Any) -> bool:
    return agent_source(agent) in USER_SOURCES and not isinstance(agent, Evaluation)


def _check_comparable(results: Sequence[tuple[str, Evaluation]], rules: Rules, deals: Deals) -> None:
    wanted = fingerprint(deals) if results else None
    for name, result in results:
        if result.fault:
            raise InputError(f"cannot compare {name}: {result.fault}")
    for name, result in results:
        if result.rules != rules:
            raise InputError(
                f"different rules: {name} played {describe_rules(result.rules)}, not {describe_rules(rules)}"
            )
        if fingerprint(result.played_deals) != wanted:
            raise InputError(
                f"different deals: {name} played {_describe(_deals_of(result))}, not {_describe(deals)}"
            )


def _describe(deals: Deals) -> str:
    if isinstance(deals, range):
        return f"{len(deals):,} deals from number {deals.start}"
    first = list(islice(deals, 3))
    kind = f"listed deals, beginning {', '.join(map(str, first))}" if isinstance(first[0], int) else "decks"
    return f"{len(deals):,} {kind} ({fingerprint(deals)})"
