"""The commands that measure win rates: evaluate, solve and compare."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_env import VARIANTS
from solitaire_env.engine._checks import InputError, check_choice
from solitaire_env.envs._options import MAX_EPISODE_STEPS

from .._environment import require_extra
from .._evaluation.compare import compare_agents
from .._evaluation.evaluate import evaluate_agent, solve_deals
from .._players.lookup import BUILT_IN
from . import options as o

_AGENTS = (
    "random, greedy, ppo, search, a run's folder, a MaskablePPO .zip (which can run code) or module:name"
)


def evaluate(
    variant: o.Variant,
    agent: Annotated[str, Option(help=f"{_AGENTS}.")],
    deals: o.Deals = None,
    first_deal: o.FirstDeal = None,
    split: o.Split = None,
    decks: o.Decks = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    seed: o.Seed = 0,
    nodes: o.Nodes = None,
    one_game: o.OneGame = False,
    batch_size: Annotated[int | None, Option(help="Games played at once.", rich_help_panel="Agent")] = None,
    observation: o.Observation = None,
    allow_repeats: o.AllowRepeats = False,
    perfect_information: o.PerfectInformation = False,
    max_steps: o.MaxSteps = MAX_EPISODE_STEPS,
    workers: o.Workers = 1,
    ray: o.Ray = None,
    out: o.Out = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Play deals with an agent, and report its win rate."""
    with o.resumable(), redirect_stdout(sys.stderr):  # what an agent prints is no part of the result
        result = evaluate_agent(
            o.choose_rules(variant, rules, deal_when),
            agent,
            deals=deals,
            first_deal=first_deal,
            split=split,
            decks=decks,
            seed=seed,
            nodes=nodes,
            batched=not one_game,
            env_options=o.env_options(observation, allow_repeats, perfect_information),
            max_episode_steps=max_steps,
            batch_size=batch_size,
            workers=workers,
            ray=ray,
            out=out,
            resume=resume,
            overwrite=overwrite,
            progress=True,
        )
    o.report(result, as_json)


def solve(
    variant: o.Variant,
    seconds: Annotated[float | None, Option(help="Time for each deal; the default is 5.")] = None,
    nodes: Annotated[
        int | None, Option(help="Positions for each deal, for results that repeat exactly.")
    ] = None,
    deals: o.Deals = None,
    first_deal: o.FirstDeal = None,
    split: o.Split = None,
    decks: o.Decks = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    workers: o.Workers = 1,
    ray: o.Ray = None,
    out: o.Out = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Find out which deals can be won by one who knows the stock."""
    with o.resumable():
        result = solve_deals(
            o.choose_rules(variant, rules, deal_when),
            seconds=seconds,
            nodes=nodes,
            deals=deals,
            first_deal=first_deal,
            split=split,
            decks=decks,
            workers=workers,
            ray=ray,
            out=out,
            resume=resume,
            overwrite=overwrite,
            progress=True,
        )
    o.report(result, as_json)


def compare(
    agents: Annotated[
        list[str],
        Argument(metavar="[VARIANT] AGENT...", help=f"Result files, folders of seeds, or agents: {_AGENTS}."),
    ],
    deals: o.Deals = None,
    first_deal: o.FirstDeal = None,
    split: o.Split = None,
    decks: o.Decks = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    seed: o.Seed = 0,
    nodes: o.Nodes = None,
    one_game: o.OneGame = False,
    observation: o.Observation = None,
    allow_repeats: o.AllowRepeats = False,
    perfect_information: o.PerfectInformation = False,
    max_steps: o.MaxSteps = MAX_EPISODE_STEPS,
    workers: o.Workers = 1,
    ray: o.Ray = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.", rich_help_panel="Output")] = False,
    as_json: o.Json = False,
    plot: Annotated[
        Path | None, Option(help="Draw it to this picture file.", rich_help_panel="Output")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Compare agents or result files on the same deals, each against the first."""
    if markdown and as_json:
        raise InputError("choose either --markdown or --json")
    if plot:
        require_extra("plot", "--plot")
        check_choice("picture format", plot.suffix.lower(), (".png", ".svg", ".pdf", ".jpg"))
        o.check_new_file(plot, overwrite)
    chosen = None
    if rules or deal_when or _is_meant_as_variant(agents[0]):
        chosen, agents = o.choose_rules(agents[0], rules, deal_when), agents[1:]
    with redirect_stdout(sys.stderr):
        result = compare_agents(
            chosen,
            agents,
            deals=deals,
            first_deal=first_deal,
            split=split,
            decks=decks,
            seed=seed,
            nodes=nodes,
            batched=not one_game,
            env_options=o.env_options(observation, allow_repeats, perfect_information),
            max_episode_steps=max_steps,
            workers=workers,
            ray=ray,
            progress=True,
        )
    o.report(result.to_markdown() if markdown else result, as_json)
    if plot:
        result.plot(plot)


def _is_meant_as_variant(word: str) -> bool:
    """Also true of a misspelt one, which then gets the right name suggested."""
    return word in VARIANTS or not (word in BUILT_IN or set(word) & set("./:") or Path(word).exists())
