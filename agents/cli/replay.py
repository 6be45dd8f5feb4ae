"""The `replay` command, which shows a recorded game or audits a result file."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from solitaire_env import Game, Move
from solitaire_env.engine.checks import InputError
from solitaire_env.render.screen import Screen, save_gif, terminal_frame

from ..results.replay import check_results, replay_game
from ..storage.files import locked_output, replacing
from ..terminal import printable
from . import options as o

_KEYS_HELP = "Enter: next, b: back, d: next deal, 12: move 12, q: quit"


def replay(
    file: o.ResultFile,
    check: Annotated[bool, Option("--check", help="Replay every game, and confirm its outcome.")] = False,
    deal: Annotated[int | None, Option(help="The deal number to show; the first win by default.")] = None,
    index: Annotated[int | None, Option(help="The zero-based index of the game to show.")] = None,
    gif: Annotated[Path | None, Option(help="Write the game to this GIF.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Step through a recorded game, write it as a GIF, or audit a whole file."""
    if check and (gif or deal is not None or index is not None):
        raise InputError("--check replays the whole file; leave out --deal, --index and --gif")
    if as_json and not check:
        raise InputError("--json requires --check")
    if check:
        _audit(file, as_json)
        return
    positions = replay_game(file, deal, index=index)
    if gif:
        with locked_output(gif, overwrite, source=file), replacing(gif) as picture:
            save_gif(positions, picture)
        print(printable(str(gif)))
    elif sys.stdin.isatty() and sys.stdout.isatty():
        _step_through(positions)
    else:
        print(*(Screen().render("ansi", *position) for position in positions), sep="\n\n")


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
        extra_notes = [f"note: {note}" for note in audit.notes if note not in audit.evaluation.notes]
        verdict = f"confirmed: all {audit.evaluation.deals:,} games replay as recorded"
        print(audit.evaluation, *extra_notes, verdict, sep="\n")
    raise typer.Exit(1 if audit.fault_count else 0)


def _step_through(positions: Sequence[tuple[Game, Move | None]]) -> None:
    current = 0
    last = len(positions) - 1
    while True:
        print(terminal_frame(*positions[current]))
        try:
            answer = input(f"\nmove {current} of {last}. {_KEYS_HELP} > ")
        except EOFError:
            return
        match answer.strip().lower():
            case "q":
                return
            case "":
                current = min(current + 1, last)
            case "b":
                current = max(current - 1, 0)
            case "d":
                later = range(current + 1, last)
                current = next((n for n in later if str(positions[n][1]) == "deal"), last)
            case number if number.isdecimal():
                current = min(int(number), last)
