"""`evaluate_agent` and `solve_deals`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from solitaire_env import EnvOptions, Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS
from solitaire_env.engine.checks import check_flag

from ..results.replay import new_game
from ..results.summary import Evaluation
from ..search.solver import Solver, check_limits
from ..storage.deals import Deal
from ..storage.deck_files import DeckSource
from ..storage.files import StrPath
from ..storage.results import EnvConfig, GameRecord
from .conditions import prepare_agent
from .deals import DealChoice, choose_deals
from .game_task import new_header, run_agent, run_games
from .games import Finished
from .runner import RunOptions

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
    trust: bool = False,
    check_model: bool = True,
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
    """Play a set of deals to the end with an agent, and measure its win rate.

    Args:
        agent: One of the following: the name `"random"`, `"greedy"`, `"ppo"`, `"cards"` or `"search"`; the
            path of a training run's folder, a safetensors file or an SB3 `.zip`; `"module:name"`; an SB3
            model; an `Agent` subclass; an `Agent` instance, which is copied before it plays; or a function
            that takes a batch of observations and action masks and returns the actions, or SB3's
            `(actions, None)`.
        deals: The number of deals to play, or the deal numbers as a list, range or array. The default is
            1,000 deals, or all of `decks`.
        first_deal: The first deal number. The default is the first of the split.
        split: `"test"`, `"validation"` or `"training"`. Without it or `first_deal`, test deals are played.
        decks: Decks to play instead of numbered deals: a file with one deck on each line, or the decks
            themselves.
        name: The agent's name in reports and in the result file.
        details: Metadata to record about the agent, such as `{"checkpoint": 3}`. It must be
            JSON-serializable.
        seed: The seed of the agent's own random choices. It does not affect the deals.
        nodes: For a search agent, the number of positions that it may search for each plan.
        value: For `"search"`, a function to use in place of the shipped value network, or its
            `"module:name"`. It maps afterstates of shape (n, 174) to the n logits of their win probabilities.
        batched: False if the agent is a function that takes the observation and mask of a single game.
        wrap: A function that takes one Gymnasium env and returns the wrapped env that the agent plays in, or
            the `"module:name"` of such a function. It is called for each game.
        trust: Let a file run code: load all of a `.zip`, or import the network that a run names. Without
            this, a `.zip` may name only the policies, features extractors and activations of SB3,
            sb3-contrib, torch and this package.
        check_model: Refuse an SB3 model if there is evidence that it would not play as it was trained,
            because it lacks a wrapper or the statistics of its `VecNormalize`.
        env_options: Keyword arguments for the environment, such as `{"observation": "onehot"}`.
        max_episode_steps: The number of steps after which a game is truncated. A truncated game is not a win.
        batch_size: The number of games that the agent plays at once. The default depends on the agent.
        workers: The number of worker processes, or −1 for one on each core.
        ray: The address of a Ray cluster to use instead of `workers`.
        out: A result file to write the games to as they finish. It is gzipped if its name ends in `.gz`.
        resume: Keep the games that are already in `out`, and play only the missing ones.
        check_agent: When resuming, check that the agent repeats four whole games of `out`, or one if it is a
            text agent. Without this check, the report says so, and so does the file if it gains games.
        overwrite: Replace `out` if it exists.
        progress: Show progress on stderr.

    Raises:
        AgentError: The agent or a wrapper raised an exception, or chose an action that the mask does not
            allow. The games that had finished are saved in `out`.
        FileExistsError: `out` exists, and neither `resume` nor `overwrite` is set.
        ValueError: An argument is invalid, or `out` cannot be resumed with this agent and these settings.
    """
    conditions = prepare_agent(
        rules,
        agent,
        name=name,
        details=details,
        nodes=nodes,
        value=value,
        batched=batched,
        wrap=wrap,
        trust=trust,
        check_model=check_model,
        env_options=env_options,
        max_episode_steps=max_episode_steps,
        batch_size=batch_size,
    )
    chosen = choose_deals(conditions.env.rules, deals, first_deal, split, decks)
    check_agent = check_flag("check_agent", check_agent)
    run = RunOptions(workers, ray, progress, out, resume, overwrite, check_agent)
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
    """Determine which deals can be won with perfect information, that is, with the stock's order known.

    The outcomes are `"won"`, `"unwinnable"` and `"undecided"`, for a deal that reached the limit. The
    arguments that choose the deals, the workers and the result file are those of `evaluate_agent`.

    Args:
        seconds: The time limit for each deal. The default is 5.
        nodes: A limit on the positions searched for each deal, to use instead of `seconds`. It makes the
            results exactly reproducible.
    """
    rules = Rules.of(rules)
    nodes, seconds = check_limits(nodes, seconds)
    chosen = choose_deals(rules, deals, first_deal, split, decks)
    env = EnvConfig(rules, EnvOptions(allow_repeats=True, perfect_information=True), None)
    run = RunOptions(workers, ray, progress, out, resume, overwrite)
    header = new_header(env, None, {"seconds": seconds, "nodes": nodes}, chosen)
    return run_games(header, chosen, partial(_solve, rules, nodes, seconds), _SOLVER_BATCH_SIZE, run)


def _solve(rules: Rules, nodes: int | None, seconds: float | None, deals: Sequence[Deal]) -> Finished:
    solver = Solver(rules, nodes, seconds)
    for slot, deal in enumerate(deals):
        outcome, moves, _ = solver.solve(new_game(rules, deal))
        foundation_cards = rules.deck_size if moves else 0
        yield slot, GameRecord(deal, outcome, foundation_cards, [str(move) for move in moves])
