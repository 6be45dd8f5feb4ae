"""The commands that read result files: replay and export."""

import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from solitaire_env import Game, Move
from solitaire_env.engine.checks import InputError
from solitaire_env.render.screen import Screen, save_gif, terminal_frame

from ..evaluation.export import export_results
from ..evaluation.replay import check_results, replay_game
from ..storage.files import locked, replacing
from ..terminal import printable
from . import options as o

_KEYS = "Enter: next, b: back, d: next deal, 12: move 12, q: quit"

ResultFile = Annotated[Path, Argument(help="A file written by evaluate or solve with --out.")]


def _minari(text: str) -> Any:
    return Option(help=text, rich_help_panel="Minari")


def _chat(flag: str, text: str) -> Any:
    return Option(flag, help=text, rich_help_panel="Chat")


def replay(
    file: ResultFile,
    check: Annotated[bool, Option("--check", help="Replay every game, and confirm its outcome.")] = False,
    deal: Annotated[int | None, Option(help="The game to show; the first win by default.")] = None,
    index: Annotated[int | None, Option(help="The game to show, by its place in the file, from 0.")] = None,
    gif: Annotated[Path | None, Option(help="Write the game to this GIF.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Step through a recorded game, write it as a GIF, or audit a whole file."""
    if check and (gif or deal is not None or index is not None):
        raise InputError("--check replays the whole file; leave out --deal, --index and --gif")
    if as_json and not check:
        raise InputError("--json goes with --check")
    if check:
        _audit(file, as_json)
        return
    o.check_new_file(gif, overwrite)
    positions = replay_game(file, deal, index=index)
    if gif:
        with locked(gif), replacing(gif) as picture:
            save_gif(positions, picture)
        print(printable(str(gif)))
    elif sys.stdin.isatty() and sys.stdout.isatty():
        _step_through(positions)
    else:
        print(*(Screen().render("ansi", *position) for position in positions), sep="\n\n")


def export(
    file: ResultFile,
    dataset: Annotated[
        str, Argument(help="A new Minari id, such as solitaire/titan-search-v0. For chat, the file to write.")
    ],
    format: Annotated[str, Option(help="'minari', or 'chat' for language models.")] = "minari",
    wins_only: Annotated[bool, Option("--wins-only", help="Leave out the games that were not won.")] = False,
    observation: Annotated[str | None, _minari(f"{o.OBSERVATIONS}; as played by default.")] = None,
    menu_size: Annotated[int | None, _minari("The menu's rows; as played by default.")] = None,
    reward: Annotated[str | None, _minari("'progress', 'shaped' or 'win'; the file's by default.")] = None,
    rules_once: Annotated[
        bool, _chat("--rules-once", "State the rules in a game's first prompt only.")
    ] = False,
    hide_moves: Annotated[bool, _chat("--hide-moves", "Leave out the lists of legal moves.")] = False,
    overwrite: Annotated[bool, _chat("--overwrite", "Replace an existing file.")] = False,
) -> None:
    """Turn a result file into a local Minari dataset with masks, or into conversations."""
    text_options: dict[str, str | bool] = {}
    if rules_once:
        text_options["show_rules"] = "first"
    if hide_moves:
        text_options["show_moves"] = False
    with warnings.catch_warnings(record=True) as cautions:
        made = export_results(
            file,
            dataset,
            format=format,
            wins_only=wins_only,
            observation=observation,
            menu_size=menu_size,
            reward=reward,
            text_options=text_options,
            overwrite=overwrite,
        )
    for caution in cautions:
        o.say(f"solitaire: warning: {caution.message}")
    if format == "chat":
        print(printable(f"{dataset}: {made.games:,} games, {made.replies:,} replies"))
    else:
        size = f"{made.total_episodes:,} episodes, {made.total_steps:,} steps"
        print(f"{dataset}: {size}, in {made.storage.data_path}")


def _audit(file: Path, as_json: bool) -> None:
    audit = check_results(file)
    for line in audit.faults:
        o.say(line)
    if as_json:
        findings = {"fault_count": audit.fault_count, "faults": audit.faults, "notes": audit.notes}
        print(json.dumps(audit.evaluation.to_dict() | findings))
    elif audit.fault_count:
        print(f"NOT confirmed: {audit.evaluation.deals:,} games, with faults: {audit.fault_count:,}")
    else:
        more = [f"note: {note}" for note in audit.notes if note not in audit.evaluation.notes]
        verdict = f"confirmed: all {audit.evaluation.deals:,} games replay as recorded"
        print(audit.evaluation, *more, verdict, sep="\n")
    raise typer.Exit(1 if audit.fault_count else 0)


def _step_through(positions: Sequence[tuple[Game, Move | None]]) -> None:
    at, last = 0, len(positions) - 1
    while True:
        print(terminal_frame(*positions[at]))
        try:
            answer = input(f"\nmove {at} of {last}. {_KEYS} > ")
        except EOFError:
            return
        match answer.strip().lower():
            case "q":
                return
            case "":
                at = min(at + 1, last)
            case "b":
                at = max(at - 1, 0)
            case "d":
                at = next((n for n in range(at + 1, last) if str(positions[n][1]) == "deal"), last)
            case number if number.isdecimal():
                at = min(int(number), last)
