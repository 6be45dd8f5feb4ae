"""The options that several commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from solitaire_env import VARIANTS, Rules
from solitaire_env.engine._checks import InputError
from solitaire_env.envs._options import resolve_options

from .._files import check_format, read_toml
from .._text import printable

RULES_FORMAT = "solitaire-rules/1"


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


Variant = Annotated[str, Argument(help=f"One of {', '.join(VARIANTS)}.")]
DealWhen = Annotated[str | None, _in("Rules", "'anytime', or 'stuck': only once no forward move is left.")]
RulesFile = Annotated[Path | None, _in("Rules", "A TOML file of changes to the variant's rules.", "--rules")]

Deals = Annotated[int | None, _in("Deals", "How many to play: 1,000, or all of --decks.")]
FirstDeal = Annotated[int | None, _in("Deals", "The first deal number.")]
Split = Annotated[str | None, _in("Deals", "'test' (the default) or 'validation'.")]
Decks = Annotated[Path | None, _in("Deals", "A file with one deck a line, in place of numbered deals.")]

Seed = Annotated[int, _in("Agent", "Varies the agent's own randomness.")]
Nodes = Annotated[int | None, _in("Agent", "A search agent's budget for each plan.")]
OneGame = Annotated[bool, _in("Agent", "Your function takes one game, not a batch.", "--one-game")]
Observation = Annotated[str | None, _in("Environment", "'board' or 'onehot'; most agents choose their own.")]
AllowRepeats = Annotated[bool, _in("Environment", "Offer moves that repeat a position.", "--allow-repeats")]
PerfectInformation = Annotated[bool, _in("Environment", "Show the stock's order.", "--perfect-information")]
MaxSteps = Annotated[int, _in("Environment", "Steps before a game is truncated.")]

Workers = Annotated[int, _in("Workers", "Processes to work in; -1 is one for each core.")]
Ray = Annotated[str | None, _in("Workers", "Work on the Ray cluster at this address.", metavar="ADDRESS")]

Out = Annotated[Path | None, _in("Output", "Stream the games to this JSON Lines file (.gz to compress).")]
Resume = Annotated[bool, _in("Output", "Go on from where --out stopped.", "--resume")]
Overwrite = Annotated[bool, _in("Output", "Replace what is there.", "--overwrite")]
Json = Annotated[bool, _in("Output", "Print one JSON object.", "--json")]


def choose_rules(variant: str | Rules, rules_file: Path | None, deal_when: str | None) -> Rules:
    rules = Rules.of(variant)
    changes = read_toml(rules_file) if rules_file else {}
    if rules_file:
        check_format(rules_file, changes.pop("format", RULES_FORMAT), RULES_FORMAT)
    return resolve_options(rules, {"rules": changes, "deal_when": deal_when})[0]


def env_options(observation: str | None, allow_repeats: bool, perfect_information: bool) -> dict[str, Any]:
    """Only those that were given, so that an agent may choose the rest."""
    given = {
        "observation": observation,
        "allow_repeats": allow_repeats,
        "perfect_information": perfect_information,
    }
    return {key: value for key, value in given.items() if value}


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
