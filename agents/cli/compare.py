"""The `compare` command."""

import os
import sys
from contextlib import nullcontext, redirect_stdout
from glob import glob
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from solitaire_env import VARIANTS
from solitaire_env.engine.checks import InputError, check_choice, require_extra

from ..comparison.compare import compare_agents
from ..players.sources import Source, agent_source
from ..storage.files import locked_output
from . import options as o


@o.sharing(o.DealFlags, o.AgentFlags, o.WorkerFlags)
def compare(
    agents: Annotated[
        list[str],
        Argument(
            metavar="[VARIANT] AGENT...",
            help="Files of games or of answers to puzzles, folders of seeds or of a sweep, "
            f"or agents: {o.AGENTS_HELP}. "
            "NAME=AGENT names an agent, and NAME=A,B,C or NAME='results/*.jsonl' makes a seed group.",
        ),
    ],
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    adjust_for_luck: Annotated[bool, o.for_output("Add luck-adjusted rates.", "--adjust-for-luck")] = False,
    markdown: Annotated[bool, o.for_output("Print Markdown.", "--markdown")] = False,
    as_json: o.Json = False,
    plot: Annotated[Path | None, o.for_output("Save a plot to this image file.")] = None,
    overwrite: Annotated[bool, o.for_output("Replace the plot.", "--overwrite")] = False,
    out: Annotated[Path | None, o.for_output("Keep the games in this folder, and reuse them.")] = None,
    **flags: Any,
) -> None:
    """Compare agents or result files on the same deals or puzzles, each against the first."""
    if markdown and as_json:
        raise InputError("choose either --markdown or --json")
    if plot:
        require_extra("plot", "--plot")
        check_choice("picture format", plot.suffix.lower(), (".png", ".svg", ".pdf", ".jpg"))
    chosen = None
    if rules or deal_when or _is_meant_as_variant(agents[0]):
        chosen = o.choose_rules(agents[0], rules, deal_when)
        agents = agents[1:]
    named: list[str] | dict[str, Any] = agents
    if any(map(_has_name, agents)):
        named = o.dict_without_duplicates(map(_named_agents, agents))
    keywords = o.agent_keywords(**flags, adjust_for_luck=adjust_for_luck, out=out)
    with locked_output(plot, overwrite) if plot else nullcontext():
        with o.resumable(), redirect_stdout(sys.stderr):
            result = compare_agents(chosen, named, progress=True, **keywords)
        o.report(result.to_markdown() if markdown else result, as_json)
        if plot:
            result.plot(plot)


def _is_meant_as_variant(word: str) -> bool:
    """Whether the argument names a variant. A misspelt name counts, so that the error can suggest a fix."""
    looks_like_agent = any(mark in word for mark in "./:=")
    return word in VARIANTS or (agent_source(word) is Source.UNKNOWN and not looks_like_agent)


def _has_name(word: str) -> bool:
    """Whether the argument has the form NAME=AGENT. An existing path such as `runs/lr=0.1` does not."""
    return "=" in word and not os.path.lexists(word)


def _named_agents(word: str) -> tuple[str, str | list[str]]:
    if not _has_name(word):
        return word, word
    name, _, listed = word.partition("=")
    parts = [listed] if os.path.lexists(listed) else listed.split(",")
    if not (name and all(parts)):
        raise InputError(f"{word!r} is neither a path nor NAME=AGENT or NAME=A,B,C")
    agents = [agent for part in parts for agent in _expand_pattern(part)]
    return name, agents if len(agents) > 1 else agents[0]


def _expand_pattern(part: str) -> list[str]:
    """Expand `~` and glob patterns, which the shell leaves unexpanded after `NAME=` or a comma."""
    path = os.path.expanduser(part)  # noqa: PTH111 (`Path` would normalise the rest of the text)
    is_pattern = any(mark in path for mark in "*?[")
    if os.path.lexists(path) or not is_pattern:
        return [path]
    found = sorted(glob(path))  # noqa: PTH207 (the pattern may be absolute)
    if not found:
        raise InputError(f"no file matches {part}")
    return found
