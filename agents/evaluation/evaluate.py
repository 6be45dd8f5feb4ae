"""`evaluate_agent` and `solve_deals`."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, check_flag, check_integer
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..players.agent import reporting_agent_errors
from ..players.importing import find_callable
from ..players.lookup import find_agent
from ..search.solver import Solver, check_limits
from ..storage.deal_list import Deal
from ..storage.decks import DeckSource
from ..storage.files import StrPath
from ..storage.results import EnvConfig, GameRecord, Header
from .conditions import Conditions, conditions_for
from .deals import DealChoice, Deals, choose_deals
from .games import finish_games, new_game
from .labels import labelled
from .runner import RunOptions, run_games
from .summary import Evaluation
from .wrapped_games import finish_wrapped_games

MAX_BATCH_SIZE = 100_000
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
    value: Callable[[Any], Any] | str | None = None,
    batched: bool = True,
    wrap: Callable[[Any], Any] | str | None = None,
    env_options: Mapping[str, Any] | None = None,
    max_episode_steps: int = MAX_EPISODE_STEPS,
    batch_size: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    check_agent: bool = True,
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
        value: For `"search"`, a function from a batch of boards to their logits, or its `"module:name"`.
        batched: False if the function takes one game's observation and mask.
        wrap: A function from one Gymnasium env to the wrapped env that the agent plays in, or its
            `"module:name"`. It is called for each game.
        env_options: Keywords for the environment, as in `{"observation": "onehot"}`.
        max_episode_steps: Steps before a game is truncated, which is not a win.
        batch_size: Games that the agent plays at once.
        workers: Processes to play in; −1 is one for each core.
        ray: In place of `workers`, the address of a Ray cluster.
        out: A result file to stream the games to, gzipped if its name ends in `.gz`.
        resume: Go on after the games that `out` already holds.
        check_agent: False resumes without checking that the agent repeats the first moves in `out`. The file
            records that.
        overwrite: Replace `out`.
        progress: Show progress on stderr.

    Raises:
        AgentError: The agent or a wrapper raised, or chose an action that the mask does not offer. The games
            that had finished are in `out`.
    """
    rules, _ = resolve_options(rules, env_options or {})
    wrapper = None if wrap is None else find_callable(wrap, "wrapper")
    spec = find_agent(agent, rules, nodes=nodes, value=value, batched=batched, wrapped=wrapper is not None)
    if nodes is not None and "nodes" not in spec.details:
        raise InputError(f"nodes is a budget for search agents, and {spec.name} does not search")
    spec = labelled(spec, name, details)
    if batch_size is not None:
        spec = dataclasses.replace(
            spec, batch_size=check_integer("batch_size", batch_size, 1, MAX_BATCH_SIZE)
        )
    conditions = conditions_for(spec, rules, env_options or {}, max_episode_steps, wrapper)
    chosen = choose_deals(rules, deals, first_deal, split, decks)
    run = RunOptions(workers, ray, progress, out, resume, overwrite, check_flag("check_agent", check_agent))
    return run_agent(conditions, chosen, seed, run)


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
    nodes, seconds = check_limits(nodes, seconds)
    chosen = choose_deals(rules, deals, first_deal, split, decks)
    env = EnvConfig(rules, EnvOptions(allow_repeats=True, perfect_information=True), None)
    header = _header(env, None, {"seconds": seconds, "nodes": nodes}, chosen)
    run = RunOptions(workers, ray, progress, out, resume, overwrite)
    return run_games(header, chosen, partial(_solve, rules, nodes, seconds), _SOLVER_BATCH_SIZE, run)


def run_agent(conditions: Conditions, deals: Deals, seed: int, run: RunOptions) -> Evaluation:
    seed = check_integer("seed", seed, 0)
    spec = conditions.spec
    header = _header(conditions.env, spec.name, spec.details | {"seed": seed}, deals)
    return run_games(header, deals, partial(_play, conditions, seed), spec.batch_size, run)


def _header(env: EnvConfig, agent: str | None, details: dict[str, Any], deals: Deals) -> Header:
    return Header(env, agent, details, len(deals), deals.start if isinstance(deals, range) else None)


def _play(
    conditions: Conditions, seed: int, deals: Sequence[Deal], stop: int | None
) -> Iterator[tuple[int, GameRecord]]:
    spec, env, wrapping = conditions
    with reporting_agent_errors(spec.is_users):
        agent = spec.build(env.rules, env.options)
    if wrapping:
        return finish_wrapped_games(env, wrapping, agent, deals, seed, stop)
    return finish_games(env, agent, deals, seed, stop, is_users=spec.is_users)


def _solve(
    rules: Rules, nodes: int | None, seconds: float | None, deals: Sequence[Deal], stop: int | None
) -> Iterator[tuple[int, GameRecord]]:
    """The solver does not play move by move, so it ignores `stop`."""
    solver = Solver(rules, nodes, seconds)
    for slot, deal in enumerate(deals):
        outcome, moves, _ = solver.solve(new_game(rules, deal))
        yield slot, GameRecord(deal, outcome, rules.deck_size if moves else 0, [str(move) for move in moves])
