"""The commands that read result files, and that write datasets."""

import json
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer import Argument, Option

from solitaire_env import Game, Move
from solitaire_env.engine.checks import InputError
from solitaire_env.render.screen import Screen, save_gif, terminal_frame

from ..analysis.analyse import analyse_results
from ..analysis.luck import DEFAULT_SAMPLES
from ..analysis.page import locked_page
from ..analysis.review import review_game
from ..results.export import export_results
from ..results.replay import check_results, replay_game
from ..storage.files import locked_output, replacing, write_atomically
from ..terminal import printable
from . import options as o

_KEYS_HELP = "Enter: next, b: back, d: next deal, 12: move 12, q: quit"

ResultFile = Annotated[Path, Argument(help="A file written by evaluate or solve with --out.")]
_for_minari = partial(o.option, "Minari")
_for_chat = partial(o.option, "Chat")


class ExportFlags(NamedTuple):
    format: Annotated[str, Option(help="'minari', or 'chat' for language models.")] = "minari"
    wins_only: Annotated[bool, Option("--wins-only", help="Export only the games that were won.")] = False
    whole_games: Annotated[bool, Option("--whole-games", help="Do not shorten lost games.")] = False
    allow_test_deals: Annotated[bool, Option("--allow-test-deals", help="Export test deals too.")] = False
    observation: Annotated[str | None, _for_minari(f"{o.OBSERVATIONS}; as played by default.")] = None
    menu_size: Annotated[o.Count, _for_minari("The number of menu rows; as played by default.")] = None
    reward: Annotated[str | None, _for_minari("'progress', 'shaped' or 'win'; as played by default.")] = None
    overwrite: Annotated[bool, _for_chat("Replace an existing file.", "--overwrite")] = False


def replay(
    file: ResultFile,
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


@o.sharing(ExportFlags)
def export(
    file: ResultFile,
    dataset: Annotated[str, Argument(help="A new Minari id, as in solitaire/titan-v0, or a file for chat.")],
    rules_once: Annotated[bool, _for_chat("State the rules only in first prompts.", "--rules-once")] = False,
    hide_moves: Annotated[bool, _for_chat("Leave out the lists of legal moves.", "--hide-moves")] = False,
    **flags: Any,
) -> None:
    """Export a result file as a local Minari dataset with action masks, or as chat conversations."""
    text_options: dict[str, str | bool] = {}
    if rules_once:
        text_options["show_rules"] = "first"
    if hide_moves:
        text_options["show_moves"] = False
    with warnings.catch_warnings(record=True) as caught:
        exported = export_results(file, dataset, text_options=text_options, **flags)
    for warning in caught:
        o.say(f"solitaire: warning: {warning.message}")
    if flags["format"] == "chat":
        print(printable(f"{dataset}: {exported.games:,} games, {exported.replies:,} replies"))
    else:
        size = f"{exported.total_episodes:,} episodes, {exported.total_steps:,} steps"
        print(f"{dataset}: {size}, in {exported.storage.data_path}")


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


_SAMPLES_HELP = f"The most rows of cards to sample for each deal move; {DEFAULT_SAMPLES} by default."
_review_option = partial(o.option, "One game")


@o.sharing(o.WorkerFlags)
def analyse(
    file: ResultFile,
    samples: Annotated[int | None, Option(help=_SAMPLES_HELP, **o.COUNT)] = None,
    deal: Annotated[int | None, _review_option("Review the game with this deal number.")] = None,
    index: Annotated[int | None, _review_option("Review the game at this zero-based index.")] = None,
    html: Annotated[Path | None, _review_option("Also write the review to this HTML page.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Adjust a result file's win rate for luck and show where its agent loses, or review one game."""
    if flags["ray"] is not None and flags["workers"] != 1:
        raise InputError("give either --workers or --ray")
    if overwrite and not html:
        raise InputError("--overwrite requires --html")
    if deal is None and index is None:
        if html:
            raise InputError("--html shows one game; choose it with --deal or --index")
        samples = DEFAULT_SAMPLES if samples is None else samples
        o.report(analyse_results(file, samples=samples, progress=True, **flags), as_json)
        return
    if samples is not None or o.WorkerFlags(**flags) != o.WorkerFlags():
        raise InputError("--samples, --workers and --ray apply to a whole file, not to --deal or --index")
    with locked_page(html, overwrite, source=file) if html else nullcontext():
        review = review_game(file, deal, index=index)
        if html:
            write_atomically(html, review.to_html().encode())
            o.say(f"The review is in {html}.")
    o.report(review, as_json)
