"""The commands that write puzzles, and that score stored answers again."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..analysis.puzzles.answers import rescore_answers
from ..analysis.puzzles.sets import make_puzzles
from ..storage.files import locked_output
from ..storage.journal import write_lines
from . import options as o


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
