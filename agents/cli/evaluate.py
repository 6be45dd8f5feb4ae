"""The commands that play deals: `evaluate` and `solve`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Annotated, Any

from typer import Option

from solitaire_env.engine.checks import InputError

from ..evaluation.evaluate import evaluate_agent, solve_deals
from . import options as o
from .options import COUNT
from .puzzles import Level, Puzzles, evaluate_on_puzzles


@o.sharing(o.DealFlags, o.AgentFlags, o.WorkerFlags, o.ResultFlags)
def evaluate(
    variant: o.Variant,
    agent: Annotated[str, Option(help=f"{o.AGENTS_HELP}.")],
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    batch_size: Annotated[o.Count, o.for_agent("The number of games played at once.", **COUNT)] = None,
    name: Annotated[str | None, o.for_agent("The agent's name in reports.")] = None,
    detail: Annotated[list[str] | None, o.for_agent("Metadata to record; can be repeated.", **o.PAIR)] = None,
    puzzles: Puzzles = None,
    level: Level = None,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Play deals with an agent and report its win rate, or score its answers to puzzles."""
    chosen = o.choose_rules(variant, rules, deal_when)
    details = o.dict_without_duplicates(map(_parse_detail, detail or []))
    keywords = o.agent_keywords(**flags, name=name, details=details)
    if puzzles is None and level is not None:
        raise InputError("--level requires --puzzles")
    measure = evaluate_agent if puzzles is None else partial(evaluate_on_puzzles, puzzles, level)
    # Anything that the agent prints goes to stderr, so that stdout has only the result.
    with o.resumable(), redirect_stdout(sys.stderr):
        result = measure(chosen, agent, batch_size=batch_size, progress=True, **keywords)
    o.report(result, as_json)


@o.sharing(o.DealFlags, o.WorkerFlags, o.ResultFlags)
def solve(
    variant: o.Variant,
    seconds: Annotated[float | None, Option(help="The time limit for each deal; 5 by default.")] = None,
    nodes: Annotated[o.Count, Option(help="A limit on positions, for reproducible results.", **COUNT)] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Determine which deals can be won if the order of the stock is known."""
    chosen = o.choose_rules(variant, rules, deal_when)
    with o.resumable():
        result = solve_deals(chosen, seconds=seconds, nodes=nodes, progress=True, **o.deal_keywords(**flags))
    o.report(result, as_json)


def _parse_detail(word: str) -> tuple[str, str]:
    key, equals, text = word.partition("=")
    if not (key and equals):
        raise InputError(f"--detail takes KEY=TEXT, as in checkpoint=3, not {word!r}")
    return key, text
