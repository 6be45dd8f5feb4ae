"""`compare_agents`: evaluating agents and loading result files, all on the same deals."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_env import Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS
from solitaire_env.engine.checks import InputError, check_flag, check_integer

from ..analysis.analyse import analyse_results
from ..analysis.report import Analysis
from ..evaluation.deals import DealChoice, choose_deals, digest_of_deals
from ..evaluation.game_task import run_agent
from ..evaluation.runner import RunOptions
from ..players.sources import Source, agent_source
from ..results.summary import Evaluation, load_results
from ..storage.deck_files import DeckSource
from ..storage.files import StrPath
from .agent_options import AgentOptions
from .comparable import check_same_deals, common_rules, deals_of, note_on_training_rules
from .entrants import Entrants
from .groups import Group, unique_name
from .kept_games import KeptGames
from .puzzle_answers import compare_answers
from .puzzle_report import PuzzleComparison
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
) -> Comparison | PuzzleComparison:
    """Compare agents on the same deals, or on the same puzzles. The first agent is the baseline.

    The arguments that are not described here, and the errors, are those of `evaluate_agent`. Results with
    different rules, deals or puzzles raise `ValueError`.

    If `agents` has a file of answers to puzzles or a `PuzzleEvaluation`, the other agents answer its puzzles,
    and the result is a `PuzzleComparison`.

    Args:
        rules: A variant's name or a `Rules`. With None, the rules are taken from the results, training runs
            or `Agent` instances in `agents`, which must agree.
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
        out: A folder in which to keep a result file for each agent. A later call reuses the games of built-in
            agents and of weights that run no code of yours. Other weights, settings or deals, or another
            release, get another file. Any other agent plays again, and its file is replaced.
        check_agent: False states that your code has not changed, so that its games in `out` are reused too.
            The report says that they were not checked.
    """
    entrants = Entrants(agents)
    options = AgentOptions(
        nodes, value, batched, wrap, trust, check_model, env_options or {}, max_episode_steps
    )
    run = RunOptions(workers, ray, progress, check_agent=check_flag("check_agent", check_agent))
    seed = check_integer("seed", seed, 0)
    rules = common_rules(rules, entrants.members, options.env_options)
    has_chosen_deals = any(choice is not None for choice in (deals, first_deal, split, decks))
    if entrants.have_answers:
        if has_chosen_deals or adjust_for_luck or out:
            raise InputError("deals, decks, adjusting for luck and `out` are for games, and not for puzzles")
        return compare_answers(rules, entrants, options, seed, run)

    results = [entrant for entrant in entrants.members if entrant.is_result]
    if results and not has_chosen_deals:
        chosen = deals_of(results[0].agent)
    else:
        chosen = choose_deals(rules, deals, first_deal, split, decks)
    # A list of deal numbers asks for results in that order.
    check_same_deals(results, chosen, in_order=isinstance(chosen, list) and has_chosen_deals)
    if check_flag("adjust_for_luck", adjust_for_luck):
        for entrant in results:
            _check_has_moves(entrant.label, entrant.agent)
    if out is not None and Path(out).is_file():
        raise InputError(f"{out} is a file; give a folder to keep the games in")
    prepared = options.prepare(rules, entrants.members)

    evaluations: dict[str, Evaluation] = {}
    analyses: dict[str, Analysis] = {}
    with ExitStack() as cleanup:
        if adjust_for_luck and not out:  # An analysis reads the moves from a file.
            out = cleanup.enter_context(TemporaryDirectory())
        inputs = [entrant.agent.path for entrant in results if entrant.agent.path]
        kept = KeptGames(Path(out), chosen, seed, inputs) if out else None
        for entrant, conditions in zip(entrants.members, prepared, strict=True):
            if conditions is None:
                evaluation = entrant.agent
            elif kept is None:
                evaluation = run_agent(conditions, chosen, seed, run)
            else:
                evaluation = kept.evaluate(conditions, run, options.identifies(entrant, conditions))
            if entrant.name and not entrant.is_result:
                evaluation.name = entrant.name
            name = unique_name(entrant.name or evaluation.name, evaluations)
            evaluations[name] = evaluation
            if adjust_for_luck:
                analyses[name] = analyse_results(evaluation.path, workers=workers, ray=ray, progress=progress)
                analyses[name].evaluation = evaluation
    return _report(entrants, rules, evaluations, analyses)


def _report(
    entrants: Entrants, rules: Rules, evaluations: dict[str, Evaluation], analyses: dict[str, Analysis]
) -> Comparison:
    """`evaluations` has the results of the entrants in their order, under their final names."""
    runs = {}
    notes = list(entrants.notes)
    for name, entrant in zip(evaluations, entrants.members, strict=True):
        if agent_source(entrant.agent) is Source.RUN:
            runs[name] = Path(entrant.agent)
        if note := note_on_training_rules(name, entrant.agent, rules):
            notes.append(note)
    seed_groups: list[Group] = []
    remaining_names = iter(evaluations)
    for group in entrants.groups:
        names = list(islice(remaining_names, len(group.members)))
        if group.is_seed_group:
            seed_groups.append((group.name, names))
    return Comparison(evaluations, runs, seed_groups, analyses, notes)


def _check_has_moves(name: str, result: Evaluation) -> None:
    if result.path is None or not result.path.is_file():
        raise InputError(f"adjusting for luck needs the moves of {name}; evaluate it with `out` to keep them")
    stored = load_results(result.path)
    has_same_env = stored.header.env == result.header.env
    has_same_deals = digest_of_deals(stored.played_deals) == digest_of_deals(result.played_deals)
    if not (has_same_env and has_same_deals and stored.has_results_of(result)):
        raise InputError(f"{result.path} no longer holds the games of {name}")
