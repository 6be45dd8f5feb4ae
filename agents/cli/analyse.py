"""The `analyse` command."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from solitaire_env.engine.checks import InputError

from ..analysis.analyse import analyse_results
from ..analysis.luck import DEFAULT_SAMPLES
from ..analysis.page import locked_page
from ..analysis.review import review_game
from ..storage.files import write_atomically
from . import options as o

_SAMPLES_HELP = f"The most rows of cards to sample for each deal move; {DEFAULT_SAMPLES} by default."
_review_option = partial(o.option, "One game")


@o.sharing(o.WorkerFlags)
def analyse(
    file: o.ResultFile,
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
