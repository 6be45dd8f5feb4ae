"""The commands that write puzzles, score agents on them, and score stored answers."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from solitaire_env.engine.checks import InputError, check_integer

from ..puzzles.answers import rescore_answers
from ..puzzles.evaluate import evaluate_puzzles
from ..puzzles.sets import MAX_PUZZLES, PuzzleSet
from ..puzzles.writing import write_puzzles
from ..storage.files import locked_output
from ..workers import open_pool
from . import options as o

_for_puzzles = partial(o.option, "Puzzles")
Puzzles = Annotated[str | None, _for_puzzles("A count of puzzles (500 is standard), or a file.")]
Level = Annotated[int | None, _for_puzzles("Only the puzzles of level 1, 2 or 3.")]


def evaluate_on_puzzles(puzzles: str, level: int | None, *arguments: Any, **keywords: Any) -> Any:
    """Do the work of `solitaire evaluate --puzzles`."""
    if any(keywords.pop(name) is not None for name in ("deals", "first_deal", "decks")):
        raise InputError("--puzzles chooses what is played; do not also choose deals or decks")
    try:
        keywords["count"] = o.parse_count(puzzles)
    except BadParameter:
        keywords["puzzles"] = puzzles
    return evaluate_puzzles(*arguments, level=level, **keywords)


@o.sharing(o.WorkerFlags)
def puzzles(
    variant: o.Variant,
    out: Annotated[Path, Option(help="The JSON Lines file to write; .gz compresses it.")],
    count: Annotated[int, Option(help="The number of puzzles.", **o.COUNT)] = 1000,
    split: Annotated[str, Option(help="'train', 'validation', 'test' or 'test-v1'.")] = "train",
    level: Annotated[int | None, Option(help="Keep only the puzzles of level 1, 2 or 3.")] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    resume: o.Resume = False,
    overwrite: o.Overwrite = False,
    **flags: Any,
) -> None:
    """Write puzzles, which are single rounds with a graded score, as a dataset."""
    puzzle_set = PuzzleSet.of(o.choose_rules(variant, rules, deal_when), split, level)
    check_integer("count", count, 1, MAX_PUZZLES)
    if resume and overwrite:
        raise InputError("give either --resume or --overwrite")
    with (
        o.resumable(),
        locked_output(out, overwrite, source=rules, resume=resume),
        open_pool(**flags) as pool,
    ):
        write_puzzles(out, puzzle_set, count, pool, resume)
    o.say(f"{count:,} {puzzle_set.name} puzzles are in {out}.")


@o.sharing(o.WorkerFlags)
def rescore(
    file: Annotated[Path, Argument(help="The --out file of evaluate --puzzles.")],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Score an agent's stored answers to puzzles again."""
    o.report(rescore_answers(file, **flags), as_json)
