"""`compare_agents`: gathering agents and result files onto the same deals."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..players.lookup import BUILT_IN, find_agent
from ..storage.decks import DeckSource
from ..storage.runs import is_run, open_run, runs_in
from .comparison import Comparison
from .deals import Deals, choose_deals, fingerprint
from .evaluate import env_for, run_agent
from .runner import RunOptions
from .summary import Evaluation, load_results


def compare_agents(
    rules: str | Rules | None,
    agents: Sequence[Any] | Mapping[str, Any],
    *,
    deals: int | None = None,
    first_deal: int | None = None,
    split: str | None = None,
    decks: DeckSource | None = None,
    seed: int = 0,
    nodes: int | None = None,
    batched: bool = True,
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Compare agents on the same deals. The first is the baseline for the differences.

    Args:
        rules: A variant's name or a `Rules`. None takes them from the results or runs among `agents`.
        agents: Anything that `evaluate_agent` takes, an `Evaluation`, a result file, or a folder of runs
            with several seeds. A mapping gives them names. Results are not played again, and unless
            deals are chosen here, the other agents play the results' deals.

    The other arguments are those of `evaluate_agent`.
    """
    if isinstance(agents, str | os.PathLike) or not agents:
        raise InputError("give a list of agents or results to compare")
    given = (
        zip(map(str, agents), agents.values(), strict=True)
        if isinstance(agents, Mapping)
        else zip(repeat(None), agents)
    )
    named = [item for name, agent in given for item in _expand(name, agent)]
    results = [(name or item.name, item) for name, item in named if isinstance(item, Evaluation)]
    runs = [Path(item) if _is_path(item) and is_run(Path(item)) else None for _, item in named]
    known = [result.rules for _, result in results] + [open_run(run)[0] for run in runs if run]
    if rules is None and not known:
        raise InputError("name the variant to compare on, as in: solitaire compare titan random greedy")
    rules, _ = resolve_options(known[0] if rules is None else rules, env_options or {})

    if results and all(choice is None for choice in (deals, first_deal, split, decks)):
        chosen = results[0][1]._deals
    else:
        chosen = choose_deals(rules, deals, first_deal, split, decks)
    _check_alike(results, rules, chosen)
    specs = [
        item if isinstance(item, Evaluation) else find_agent(item, rules, nodes=nodes, batched=batched)
        for _, item in named
    ]
    rows = []
    for (name, _), spec in zip(named, specs, strict=True):
        if not isinstance(spec, Evaluation):
            env = env_for(spec, rules, env_options or {}, max_episode_steps)
            spec = dataclasses.replace(spec, name=name or spec.name)
            spec = run_agent(spec, env, chosen, seed, RunOptions(workers, ray, progress))
        rows.append((name or spec.name, spec))
    return Comparison(rows, runs)


def _is_path(agent: Any) -> bool:
    return isinstance(agent, str | os.PathLike) and agent not in BUILT_IN and Path(agent).exists()


def _expand(name: str | None, agent: Any) -> list[tuple[str | None, Any]]:
    """Load a result file, and open up a folder of seeds."""
    if not _is_path(agent):
        return [(name, agent)]
    path = Path(agent)
    if path.is_file() and path.suffix.lower() not in (".zip", ".safetensors"):
        return [(name or str(agent), load_results(path))]
    seeds = [] if is_run(path) else runs_in(path)
    return [(name and f"{name}/{run.name}", run) for run in seeds] or [(name, agent)]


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
                f"different deals: {name} played {_describe(result._deals)}, not {_describe(deals)}"
            )


def _describe(deals: Deals) -> str:
    first = next(iter(deals))
    return (
        f"{len(deals):,} deals from number {first}"
        if isinstance(first, int)
        else f"{len(deals):,} decks ({fingerprint(deals)})"
    )
