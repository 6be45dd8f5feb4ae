"""`compare_agents`: gathering agents and result files onto the same deals."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_flag
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..evaluation.comparison import Comparison
from ..evaluation.conditions import conditions_for
from ..evaluation.deals import DealChoice, Deals, choose_deals, fingerprint
from ..evaluation.evaluate import run_agent
from ..evaluation.groups import gather_agents
from ..evaluation.runner import RunOptions
from ..evaluation.summary import Evaluation, load_results
from ..players.importing import find_callable
from ..players.lookup import find_agent, is_built_in_search, rules_of
from ..players.sources import USERS_SOURCES, Source, source_of
from ..storage.decks import DeckSource
from ..storage.runs import open_run
from .analyse import analyse_results
from .comparison import AdjustedComparison
from .report import Analysis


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
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    adjust_for_luck: bool = False,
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
        value: A value function for the agent `"search"`. To compare two, build the agents with `make_agent`.
        adjust_for_luck: Also analyse every game, and give luck-adjusted rates beside the plain ones. An
            `Evaluation` among the agents must have a result file.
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

    if value is not None and not any(is_built_in_search(agent) for _, agent in named):
        raise InputError("a value function is for the agent 'search' only")
    if check_flag("adjust_for_luck", adjust_for_luck):
        for name, result in results:
            _check_has_moves(name, result)
    wrapper = None if wrap is None else find_callable(wrap, "wrapper")
    has_users_agents = any(_is_users(agent) for _, agent in named)

    def prepare(name: str | None, agent: Any) -> Callable[[RunOptions], Evaluation]:
        if isinstance(agent, Evaluation):
            return lambda _: agent
        own_value = value if is_built_in_search(agent) else None
        own_wrapper = wrapper if _is_users(agent) or not has_users_agents else None
        spec = find_agent(
            agent, rules, nodes=nodes, value=own_value, batched=batched, wrapped=own_wrapper is not None
        )
        spec = dataclasses.replace(spec, name=name or spec.name)
        options = dict(env_options or {})
        if own_wrapper is not wrapper and "observation" in spec.needs:
            options = {
                key: value for key, value in options.items() if key not in ("observation", "menu_size")
            }
        conditions = conditions_for(spec, rules, options, max_episode_steps, own_wrapper)
        return partial(run_agent, conditions, chosen, seed)

    # Every agent is checked before any plays.
    plays = [(name, prepare(name, agent)) for name, agent in named]
    run = RunOptions(workers, ray, progress)
    if adjust_for_luck:
        analyses = [(name, _play_and_analyse(play, run)) for name, play in plays]
        return AdjustedComparison(
            [(name or one.evaluation.name, one) for name, one in analyses], runs, groups
        )
    played = [(name, play(run)) for name, play in plays]
    return Comparison([(name or result.name, result) for name, result in played], runs, groups)


def _check_has_moves(name: str, result: Evaluation) -> None:
    if result._path is None or not result._path.is_file():
        raise InputError(f"adjusting for luck needs the moves of {name}; evaluate it with out= to keep them")
    stored = load_results(result._path)
    if (stored._header.to_dict(), stored._games) != (result._header.to_dict(), result._games):
        raise InputError(f"{result._path} no longer holds the games of {name}")


def _play_and_analyse(play: Callable[[RunOptions], Evaluation], run: RunOptions) -> Analysis:
    with TemporaryDirectory() as folder:
        result = play(run._replace(out=Path(folder, "games.jsonl.gz")))
        assert result._path is not None
        analysis = analyse_results(result._path, workers=run.workers, ray=run.ray, progress=run.progress)
    analysis.evaluation.seconds = result.seconds
    return analysis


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
