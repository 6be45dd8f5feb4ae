"""The options that several commands share."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, BadParameter, Option

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.core.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.engine.checks import InputError

from ..players.built_in import BUILT_IN
from ..storage.deal_lists import parse_deal_numbers, read_deal_numbers
from ..storage.files import check_format, checking, read_toml
from ..terminal import printable

RULES_FORMAT = "solitaire-rules/1"
AGENTS_HELP = f"{', '.join(BUILT_IN)}, a run's folder, an SB3 .zip or module:name"
OBSERVATIONS_HELP = "'board', 'onehot', 'menu' or 'features'"
_SCIENTIFIC = re.compile(r"\d+(\.\d*)?e\+?\d{1,2}", re.IGNORECASE)
_FLAGS = {
    "allow_test_deals=True": "--allow-test-deals",
    "batched=False": "--one-game",
    "check_agent=False": "--no-check-agent",
    "check_model=False": "--no-check-model",
    'format="chat"': "--format chat",
    "wrap=TextInterface": "--wrap solitaire_env:TextInterface",
    "overwrite=True": "--overwrite",
    "resume=True": "--resume",
    "trust=True": "--trust",
    "config": "--config",
    "loss": "--loss",
    "out": "--out",
    "ray": "--ray",
    "seeds": "--seeds",
    "workers": "--workers",
    "wrap": "--wrap",
    "wrap_envs": "--wrap-envs",
}
"""The flags for the arguments that error messages name."""


def parse_count(text: str) -> int:
    """Parse `2000000`, `2_000_000` or `2e6`. `2.000` is rejected, because it may mean 2 or 2,000."""
    text = str(text)  # Typer passes an option's default through the parser too.
    if _SCIENTIFIC.fullmatch(text) and Decimal(text) == int(Decimal(text)):
        return int(Decimal(text))
    try:
        return int(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a whole number, such as 2000000 or 2e6") from None


COUNT: dict[str, Any] = {"parser": parse_count, "metavar": "COUNT"}
"""The keywords that make a Typer option accept a count."""


def option(panel: str | None, text: str, *names: str, **keywords: Any) -> Any:
    """Declare an option with this help text, in one panel of the help page."""
    return Option(*names, help=text, rich_help_panel=panel, **keywords)


for_rules = partial(option, "Rules")
for_deals = partial(option, "Deals")
for_agent = partial(option, "Agent")
for_env = partial(option, "Env")
for_workers = partial(option, "Workers")
for_output = partial(option, "Output")
_NAME = {"metavar": "MODULE:NAME"}
PAIR: dict[str, Any] = {"metavar": "KEY=VALUE"}

Count = int | None
Variant = Annotated[str, Argument(help=f"One of {', '.join(VARIANTS)}.")]
ResultFile = Annotated[Path, Argument(help="A file written by evaluate or solve with --out.")]
DealWhen = Annotated[str | None, for_rules("Deal 'anytime', or only when 'stuck' without a forward move.")]
RulesFile = Annotated[Path | None, for_rules("A TOML file of changes to the variant's rules.", "--rules")]
Resume = Annotated[bool, for_output("Continue the interrupted work in --out.", "--resume")]
Overwrite = Annotated[bool, for_output("Replace the output if it exists.", "--overwrite")]
Json = Annotated[bool, for_output("Print one JSON object.", "--json")]


class DealFlags(NamedTuple):
    deals: Annotated[Count, for_deals("How many; by default 1,000, or all --decks.", **COUNT)] = None
    deal_list: Annotated[str | None, for_deals("Deal numbers, as in 900,17, or a file of them.")] = None
    first_deal: Annotated[Count, for_deals("The first deal number.", **COUNT | {"metavar": "NUMBER"})] = None
    split: Annotated[str | None, for_deals("'test' (default), 'validation' or 'training'.")] = None
    decks: Annotated[Path | None, for_deals("A file of decks to play instead of numbered deals.")] = None


class AgentFlags(NamedTuple):
    seed: Annotated[int, for_agent("The seed of the agent's own random choices.")] = 0
    nodes: Annotated[Count, for_agent("A search agent's node budget for each plan.", **COUNT)] = None
    value: Annotated[str | None, for_agent("A function from boards to logits, for search.", **_NAME)] = None
    one_game: Annotated[bool, for_agent("Your function takes one game, not a batch.", "--one-game")] = False
    wrap: Annotated[str | None, for_agent("A function that wraps the env of each game.", **_NAME)] = None
    trust: Annotated[bool, for_agent("Let a .zip or a run import and run code.", "--trust")] = False
    check_model: Annotated[bool, for_agent("Refuse a model that would not play as it was trained.")] = True
    observation: Annotated[str | None, for_env(f"{OBSERVATIONS_HELP}; most agents choose their own.")] = None
    menu_size: Annotated[Count, for_env("The number of moves in a 'menu' or 'features'.")] = None
    allow_repeats: Annotated[bool, for_env("Allow moves that repeat a position.", "--allow-repeats")] = False
    perfect_information: Annotated[bool, for_env("Show the stock's order.", "--perfect-information")] = False
    max_steps: Annotated[int, for_env("Truncate a game after this many steps.", **COUNT)] = MAX_EPISODE_STEPS
    check_agent: Annotated[bool, for_output("Reuse only games that are shown to be the agent's.")] = True


class WorkerFlags(NamedTuple):
    workers: Annotated[int, for_workers("The number of processes, or -1 for one on each core.")] = 1
    ray: Annotated[str | None, for_workers("Use the Ray cluster at this address.", metavar="ADDRESS")] = None


class ResultFlags(NamedTuple):
    out: Annotated[Path | None, for_output("Write the games to this JSON Lines file, or .gz file.")] = None
    resume: Resume = False
    overwrite: Overwrite = False


def sharing(*groups: type) -> Callable[[Any], Any]:
    """Return a decorator that adds these groups of options to a command, which receives them as `**flags`."""

    def decorate(command: Any) -> Any:
        flags = list(inspect.signature(command).parameters.values())[:-1]  # The last one is `**flags`.
        for group in groups:
            flags += inspect.signature(group).parameters.values()
        command.__signature__ = inspect.Signature(flags)
        command.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


def choose_rules(variant: str | Rules, rules_file: Path | None, deal_when: str | None) -> Rules:
    """Return the variant's rules, with the changes from `--rules` and `--deal-when`."""
    rules = Rules.of(variant)
    changes = {}
    if rules_file:
        changes = read_toml(rules_file)
        check_format(rules_file, changes.pop("format", RULES_FORMAT), RULES_FORMAT)
        with checking(str(rules_file)):
            resolve_options(rules, {"rules": changes})
    return resolve_options(rules, {"rules": changes, "deal_when": deal_when})[0]


def deal_keywords(deal_list: str | None, **flags: Any) -> dict[str, Any]:
    """Return the flags with `--deal-list` converted to the `deals` argument.

    The command line has two flags for this argument, because `1,000` could be either a count or a list.
    """
    if deal_list is None:
        return flags
    if flags["deals"] is not None:
        raise InputError("give either --deals or --deal-list")
    if re.fullmatch(r"[-\d\s,;\[\]]*", deal_list):
        return flags | {"deals": parse_deal_numbers(deal_list)}
    return flags | {"deals": read_deal_numbers(Path(deal_list))}


def agent_keywords(one_game: bool, max_steps: int, **flags: Any) -> dict[str, Any]:
    """Convert flags to arguments of `evaluate_agent`. The agent chooses any env option that was not given."""
    options = {key: flags.pop(key, None) for key in vars(EnvOptions())}
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    converted = {"batched": not one_game, "max_episode_steps": max_steps, "env_options": given}
    return deal_keywords(**flags) | converted


def report(result: Any, as_json: bool) -> None:
    """Print a result on stdout, as text or as JSON."""
    print(json.dumps(result.to_dict()) if as_json else result)


def with_flags(message: str) -> str:
    """Rewrite the arguments that a message names in backticks, such as `overwrite=True`, as their flags."""
    return re.sub("`([^`]+)`", lambda found: _FLAGS.get(found[1], found[0]), message)


def say(message: str) -> None:
    """Print a message on stderr."""
    print(printable(message), file=sys.stderr)


@contextmanager
def resumable() -> Iterator[None]:
    """If a signal interrupts the command, print the exception's notes, which say how to resume."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as stop:
        say(with_flags(" ".join(["Interrupted.", *getattr(stop, "__notes__", ())])))
        raise


def dict_without_duplicates(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"{key!r} is given twice")
        found[key] = value
    return found
