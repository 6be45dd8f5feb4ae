"""`evaluate_agent` and `solve_deals`."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from numbers import Real
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine._checks import InputError, check_integer
from solitaire_env.envs._options import MAX_EPISODE_STEPS, resolve_options

from .._files import StrPath
from .._players.agent import blaming_the_agent
from .._players.lookup import Entry, find_agent
from .._search.solver import Solver
from .deals import Deal, Deals, DeckSource, choose_deals
from .games import Record, Setting, new_game, play_games
from .lines import MAX_STEP_LIMIT
from .result_file import Header
from .runner import Plan, run_games
from .summary import Evaluation

MAX_BATCH_SIZE = 100_000
DEFAULT_SOLVER_SECONDS = 5.0


def evaluate_agent(
    rules: str | Rules,
    agent: Any,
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
    batch_size: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Play deals to their ends with an agent, and count its wins.

    Args:
        rules: A variant's name or a `Rules`.
        agent: `"random"`, `"greedy"`, `"ppo"` or `"search"`; the path of a run's folder, safetensors file or
            MaskablePPO `.zip` (which can run code); `"module:name"`; a MaskablePPO model; a subclass of
            `Agent`; or a function from observations and masks to actions.
        deals: How many. The default is 1,000, or all of `decks`.
        first_deal: The first deal number. The default is the first of the split.
        split: `"test"` or `"validation"`. With neither this nor `first_deal`, test deals are played.
        decks: In place of numbered deals, a file with one deck a line, or the decks themselves.
        seed: Varies the agent's own randomness.
        nodes: A search agent's budget for each plan.
        batched: False if the function takes one game's observation and mask.
        env_options: Keywords for the environment, as in `{"observation": "onehot"}`.
        max_episode_steps: Steps before a game is truncated, which is not a win.
        batch_size: Games that the agent plays at once.
        workers: Processes to play in; −1 is one for each core.
        ray: In place of `workers`, the address of a Ray cluster.
        out: A result file to stream the games to, gzipped if its name ends in `.gz`.
        resume: Go on after the games that `out` already holds.
        overwrite: Replace `out`.
        progress: Show progress on stderr.

    Raises:
        AgentError: The agent chose an action that the mask does not offer.
    """
    rules, _ = resolve_options(rules, env_options or {})
    entry = find_agent(agent, rules, nodes=nodes, batched=batched)
    if nodes is not None and "nodes" not in entry.details:
        raise InputError(f"nodes is a budget for search agents, and {entry.name} does not search")
    setting = setting_for(entry, rules, env_options or {}, max_episode_steps)
    size = entry.batch_size if batch_size is None else batch_size
    plan = Plan(
        batch_size=check_integer("batch_size", size, 1, MAX_BATCH_SIZE),
        workers=workers,
        ray=ray,
        out=out,
        resume=resume,
        overwrite=overwrite,
        progress=progress,
    )
    return run_agent(entry, setting, choose_deals(rules, deals, first_deal, split, decks), seed, plan)


def solve_deals(
    rules: str | Rules,
    *,
    seconds: float | None = None,
    nodes: int | None = None,
    deals: int | None = None,
    first_deal: int | None = None,
    split: str | None = None,
    decks: DeckSource | None = None,
    workers: int = 1,
    ray: str | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Decide which deals can be won by a player who knows the stock.

    Args:
        seconds: The time for each deal. The default is 5.
        nodes: In place of `seconds`, positions for each deal, which makes the results repeat exactly.

    The other arguments are those of `evaluate_agent`.
    """
    rules = Rules.of(rules)
    if nodes is None:
        seconds = DEFAULT_SOLVER_SECONDS if seconds is None else seconds
        if isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < seconds < inf):
            raise InputError(f"seconds must be a positive number, not {seconds!r}")
        seconds = float(seconds)
    elif seconds is None:
        nodes = check_integer("nodes", nodes, 1)
    else:
        raise InputError("give the solver either seconds or nodes")
    chosen = choose_deals(rules, deals, first_deal, split, decks)
    setting = Setting(rules, EnvOptions(allow_repeats=True, perfect_information=True), None)
    header = _header(setting, None, {"seconds": seconds, "nodes": nodes}, chosen)
    plan = Plan(
        batch_size=10,
        workers=workers,
        ray=ray,
        out=out,
        resume=resume,
        overwrite=overwrite,
        progress=progress,
    )
    return run_games(header, chosen, partial(_solve, rules, nodes, seconds), plan)


def setting_for(
    entry: Entry, rules: Rules, env_options: Mapping[str, Any], max_episode_steps: int
) -> Setting:
    for key, needed in entry.needs.items():
        if env_options.get(key, needed) != needed:
            raise InputError(f"{entry.name} needs {key}={needed!r}, not {env_options[key]!r}")
    options = dataclasses.replace(resolve_options(rules, env_options)[1], **entry.needs)
    return Setting(rules, options, check_integer("max_episode_steps", max_episode_steps, 1, MAX_STEP_LIMIT))


def run_agent(entry: Entry, setting: Setting, deals: Deals, seed: int, plan: Plan) -> Evaluation:
    seed = check_integer("seed", seed, 0)
    header = _header(setting, entry.name, entry.details | {"seed": seed}, deals)
    return run_games(header, deals, partial(_play, entry, setting, seed), plan)


def _header(setting: Setting, agent: str | None, details: dict[str, Any], deals: Deals) -> Header:
    return Header(setting, agent, details, len(deals), deals.start if isinstance(deals, range) else None)


def _play(entry: Entry, setting: Setting, seed: int, deals: Sequence[Deal]) -> list[Record]:
    with blaming_the_agent(entry.is_users):
        agent = entry.build(setting.rules, setting.options)
    return play_games(setting, agent, deals, seed, entry.is_users)


def _solve(rules: Rules, nodes: int | None, seconds: float | None, deals: Sequence[Deal]) -> list[Record]:
    solver, records = Solver(rules, nodes, seconds), []
    for deal in deals:
        outcome, moves = solver.solve(new_game(rules, deal))
        records.append(Record(deal, outcome, rules.deck_size if moves else 0, [str(move) for move in moves]))
    return records
