"""`evaluate_agent` and `solve_deals`."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from numbers import Real
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..players.agent import reporting_agent_errors
from ..players.lookup import AgentSpec, find_agent
from ..search.solver import Solver
from ..storage.decks import Deal, DeckSource
from ..storage.files import StrPath
from ..storage.lines import MAX_STEP_LIMIT
from ..storage.results import EnvConfig, GameRecord, Header
from .deals import DealChoice, Deals, choose_deals
from .games import new_game, play_games
from .labels import labelled
from .runner import RunOptions, run_games
from .summary import Evaluation

MAX_BATCH_SIZE = 100_000
DEFAULT_SOLVER_SECONDS = 5.0
_SOLVER_BATCH_SIZE = 10


def evaluate_agent(
    rules: str | Rules,
    agent: Any,
    *,
    deals: DealChoice | None = None,
    first_deal: int | None = None,
    split: str | None = None,
    decks: DeckSource | None = None,
    name: str | None = None,
    details: Mapping[str, Any] | None = None,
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
            SB3 `.zip` (which can run code); `"module:name"`; an SB3 model; an `Agent`, of which copies
            play, or a subclass of it; or a function from observations and masks to actions.
        deals: How many: 1,000 by default, or all of `decks`. Or their numbers, as a list, range or array.
        first_deal: The first deal number. The default is the first of the split.
        split: `"test"` or `"validation"`. With neither this nor `first_deal`, test deals are played.
        decks: In place of numbered deals, a file with one deck a line, or the decks themselves.
        name: What reports and the result file call the agent.
        details: Anything else to record of the agent, such as `{"checkpoint": 3}`, that JSON can hold.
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
    spec = find_agent(agent, rules, nodes=nodes, batched=batched)
    if nodes is not None and "nodes" not in spec.details:
        raise InputError(f"nodes is a budget for search agents, and {spec.name} does not search")
    spec = labelled(spec, name, details)
    env = env_for(spec, rules, env_options or {}, max_episode_steps)
    if batch_size is not None:
        spec = dataclasses.replace(
            spec, batch_size=check_integer("batch_size", batch_size, 1, MAX_BATCH_SIZE)
        )
    chosen = choose_deals(rules, deals, first_deal, split, decks)
    return run_agent(spec, env, chosen, seed, RunOptions(workers, ray, progress, out, resume, overwrite))


def solve_deals(
    rules: str | Rules,
    *,
    seconds: float | None = None,
    nodes: int | None = None,
    deals: DealChoice | None = None,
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
    env = EnvConfig(rules, EnvOptions(allow_repeats=True, perfect_information=True), None)
    header = _header(env, None, {"seconds": seconds, "nodes": nodes}, chosen)
    run = RunOptions(workers, ray, progress, out, resume, overwrite)
    return run_games(header, chosen, partial(_solve, rules, nodes, seconds), _SOLVER_BATCH_SIZE, run)


def env_for(
    spec: AgentSpec, rules: Rules, env_options: Mapping[str, Any], max_episode_steps: int
) -> EnvConfig:
    for key, needed in spec.needs.items():
        if env_options.get(key, needed) != needed:
            raise InputError(f"{spec.name} needs {key}={needed!r}, not {env_options[key]!r}")
    _, options = resolve_options(rules, {**env_options, **spec.needs})
    return EnvConfig(rules, options, check_integer("max_episode_steps", max_episode_steps, 1, MAX_STEP_LIMIT))


def run_agent(spec: AgentSpec, env: EnvConfig, deals: Deals, seed: int, run: RunOptions) -> Evaluation:
    seed = check_integer("seed", seed, 0)
    header = _header(env, spec.name, spec.details | {"seed": seed}, deals)
    return run_games(header, deals, partial(_play, spec, env, seed), spec.batch_size, run)


def _header(env: EnvConfig, agent: str | None, details: dict[str, Any], deals: Deals) -> Header:
    return Header(env, agent, details, len(deals), deals.start if isinstance(deals, range) else None)


def _play(spec: AgentSpec, env: EnvConfig, seed: int, deals: Sequence[Deal]) -> list[GameRecord]:
    with reporting_agent_errors(spec.is_users):
        agent = spec.build(env.rules, env.options)
    return play_games(env, agent, deals, seed, spec.is_users)


def _solve(rules: Rules, nodes: int | None, seconds: float | None, deals: Sequence[Deal]) -> list[GameRecord]:
    solver, records = Solver(rules, nodes, seconds), []
    for deal in deals:
        outcome, moves = solver.solve(new_game(rules, deal))
        records.append(
            GameRecord(deal, outcome, rules.deck_size if moves else 0, [str(move) for move in moves])
        )
    return records
