"""The commands that write puzzles, score agents on them, and score stored answers."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from solitaire_env.engine.checks import InputError

from ..puzzles.answers import rescore_answers
from ..puzzles.evaluate import evaluate_puzzles
from ..puzzles.sets import make_puzzles
from ..storage.files import locked_output
from ..storage.lines import write_lines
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
    split: Annotated[str, Option(help="'train', 'validation' or 'test'.")] = "train",
    level: Annotated[int | None, Option(help="Keep only the puzzles of level 1, 2 or 3.")] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    overwrite: o.Overwrite = False,
    **flags: Any,
) -> None:
    """Write puzzles, which are single rounds with a graded score, as a dataset."""
    chosen = o.choose_rules(variant, rules, deal_when)
    with locked_output(out, overwrite, source=rules):
        made = make_puzzles(chosen, count, split=split, level=level, progress=True, **flags)
        write_lines(out, (puzzle.to_dict() for puzzle in made))
    o.say(f"{len(made):,} {split} puzzles are in {out}.")


@o.sharing(o.WorkerFlags)
def rescore(
    file: Annotated[Path, Argument(help="The --out file of evaluate --puzzles.")],
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Score an agent's stored answers to puzzles again."""
    o.report(rescore_answers(file, **flags), as_json)
