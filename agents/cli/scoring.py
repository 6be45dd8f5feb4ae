"""The commands that measure win rates: evaluate, solve and compare."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from solitaire_env import VARIANTS
from solitaire_env.engine.checks import InputError, check_choice

from ..evaluation.compare import compare_agents
from ..evaluation.evaluate import evaluate_agent, solve_deals
from ..extras import require_extra
from ..players.lookup import BUILT_IN
from . import options as o

_AGENTS = (
    "random, greedy, ppo, search, a run's folder, a MaskablePPO .zip (which can run code) or module:name"
)


@o.sharing(o.DealFlags, o.AgentFlags, o.WorkerFlags, o.ResultFlags)
def evaluate(
    variant: o.Variant,
    agent: Annotated[str, Option(help=f"{_AGENTS}.")],
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    batch_size: Annotated[int | None, Option(help="Games played at once.", rich_help_panel="Agent")] = None,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Play deals with an agent, and report its win rate."""
    chosen = o.choose_rules(variant, rules, deal_when)
    with o.resumable(), redirect_stdout(sys.stderr):  # what an agent prints is no part of the result
        result = evaluate_agent(
            chosen, agent, batch_size=batch_size, progress=True, **o.agent_keywords(**flags)
        )
    o.report(result, as_json)


@o.sharing(o.DealFlags, o.WorkerFlags, o.ResultFlags)
def solve(
    variant: o.Variant,
    seconds: Annotated[float | None, Option(help="Time for each deal; the default is 5.")] = None,
    nodes: Annotated[int | None, Option(help="Positions for each deal, for results that repeat.")] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Find out which deals can be won by one who knows the stock."""
    chosen = o.choose_rules(variant, rules, deal_when)
    with o.resumable():
        result = solve_deals(chosen, seconds=seconds, nodes=nodes, progress=True, **flags)
    o.report(result, as_json)


@o.sharing(o.DealFlags, o.AgentFlags, o.WorkerFlags)
def compare(
    agents: Annotated[
        list[str],
        Argument(metavar="[VARIANT] AGENT...", help=f"Result files, folders of seeds, or agents: {_AGENTS}."),
    ],
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.", rich_help_panel="Output")] = False,
    as_json: o.Json = False,
    plot: Annotated[Path | None, Option(help="Draw it to this picture.", rich_help_panel="Output")] = None,
    overwrite: o.Overwrite = False,
    **flags: Any,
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
        result = compare_agents(chosen, agents, progress=True, **o.agent_keywords(**flags))
    o.report(result.to_markdown() if markdown else result, as_json)
    if plot:
        result.plot(plot)


def _is_meant_as_variant(word: str) -> bool:
    """Also true of a misspelt one, which then gets the right name suggested."""
    return word in VARIANTS or not (word in BUILT_IN or set(word) & set("./:") or Path(word).exists())
