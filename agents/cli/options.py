"""The options that several commands share."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.envs.options import MAX_EPISODE_STEPS, resolve_options

from ..storage.decks import parse_deal_numbers, read_deal_numbers
from ..storage.files import check_format, read_toml
from ..terminal import printable
from .counts import COUNT, parse_count

RULES_FORMAT = "solitaire-rules/1"
OBSERVATIONS = "'board', 'onehot' or 'menu'"


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


Variant = Annotated[str, Argument(help=f"One of {', '.join(VARIANTS)}.")]
DealWhen = Annotated[str | None, _in("Rules", "'anytime', or 'stuck': only once no forward move is left.")]
RulesFile = Annotated[Path | None, _in("Rules", "A TOML file of changes to the variant's rules.", "--rules")]

Resume = Annotated[bool, _in("Output", "Go on from where --out stopped.", "--resume")]
Overwrite = Annotated[bool, _in("Output", "Replace what is there.", "--overwrite")]
Json = Annotated[bool, _in("Output", "Print one JSON object.", "--json")]


class DealFlags(NamedTuple):
    deals: Annotated[int | None, _in("Deals", "How many to play: 1,000, or all of --decks.", **COUNT)] = None
    deal_list: Annotated[
        str | None,
        _in("Deals", "The deals to play, as in 900,17, or a file of them.", metavar="NUMBERS|FILE"),
    ] = None
    first_deal: Annotated[
        int | None, _in("Deals", "The first deal number.", parser=parse_count, metavar="NUMBER")
    ] = None
    split: Annotated[str | None, _in("Deals", "'test' (the default) or 'validation'.")] = None
    decks: Annotated[Path | None, _in("Deals", "A file of decks, in place of numbered deals.")] = None


class AgentFlags(NamedTuple):
    seed: Annotated[int, _in("Agent", "Varies the agent's own randomness.")] = 0
    nodes: Annotated[int | None, _in("Agent", "A search agent's budget for each plan.", **COUNT)] = None
    value: Annotated[
        str | None, _in("Agent", "A function from boards to logits, for search.", metavar="MODULE:NAME")
    ] = None
    one_game: Annotated[bool, _in("Agent", "Your function takes one game, not a batch.", "--one-game")] = (
        False
    )
    wrap: Annotated[
        str | None, _in("Agent", "A function that wraps the env of each game.", metavar="MODULE:NAME")
    ] = None
    observation: Annotated[str | None, _in("Env", f"{OBSERVATIONS}; most agents choose their own.")] = None
    menu_size: Annotated[int | None, _in("Env", "The rows of --observation menu.")] = None
    allow_repeats: Annotated[bool, _in("Env", "Allow moves that repeat a position.", "--allow-repeats")] = (
        False
    )
    perfect_information: Annotated[bool, _in("Env", "Show the stock's order.", "--perfect-information")] = (
        False
    )
    max_steps: Annotated[int, _in("Env", "Steps before a game is truncated.", **COUNT)] = MAX_EPISODE_STEPS


class WorkerFlags(NamedTuple):
    workers: Annotated[int, _in("Workers", "Processes to work in; -1 is one for each core.")] = 1
    ray: Annotated[str | None, _in("Workers", "Work on the Ray cluster there.", metavar="ADDRESS")] = None


class ResultFlags(NamedTuple):
    out: Annotated[Path | None, _in("Output", "Stream the games to this JSON Lines file, or .gz.")] = None
    resume: Resume = False
    overwrite: Overwrite = False


def sharing(*groups: type) -> Callable[[Any], Any]:
    """Give a command these groups of flags, which reach it as `**flags`."""

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        flags = [*own, *(flag for group in groups for flag in inspect.signature(group).parameters.values())]
        command.__signature__ = inspect.Signature(flags)
        command.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


def choose_rules(variant: str | Rules, rules_file: Path | None, deal_when: str | None) -> Rules:
    rules = Rules.of(variant)
    changes = read_toml(rules_file) if rules_file else {}
    if rules_file:
        check_format(rules_file, changes.pop("format", RULES_FORMAT), RULES_FORMAT)
    return resolve_options(rules, {"rules": changes, "deal_when": deal_when})[0]


def deal_keywords(deal_list: str | None, **flags: Any) -> dict[str, Any]:
    """The flags, with `--deal-list` as `deals`. Under one flag, 1,000 could be a count or a list."""
    if deal_list is None:
        return flags
    if flags["deals"] is not None:
        raise InputError("give either --deals or --deal-list")
    is_numbers = re.fullmatch(r"[-\d\s,;\[\]]*", deal_list)
    return flags | {
        "deals": parse_deal_numbers(deal_list) if is_numbers else read_deal_numbers(Path(deal_list))
    }


def agent_keywords(one_game: bool, max_steps: int, **flags: Any) -> dict[str, Any]:
    """Flags as `evaluate_agent` takes them. An env option that was not given is left to the agent."""
    options = {key: flags.pop(key, None) for key in vars(EnvOptions())}
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    more = {"batched": not one_game, "max_episode_steps": max_steps, "env_options": given}
    return deal_keywords(**flags) | more


def check_new_file(path: Path | None, overwrite: bool) -> None:
    """Fail now, and not after the work is done."""
    if path and path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; use --overwrite or another name")
    if path and not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def report(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict()) if as_json else result)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def resumable() -> Iterator[None]:
    """After a signal, say how to go on."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as stop:
        say(" ".join(["Interrupted.", *getattr(stop, "__notes__", ())]))
        raise
