"""Sets of puzzles: the shipped ones, followed by those in the games of a split."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.rules import describe_rules

from ..search.boards import rows_left
from ..storage.deals import SPLITS
from ..terminal import progress_bar
from ..workers import Pool, open_pool
from .puzzle import LEAST_GAIN, Puzzle
from .puzzle_files import read_puzzles
from .selection import SET_VERSION, puzzles_in_game, scoring_seed

MAX_PUZZLES = 1_000_000

_PUZZLE_SPLITS = ("train", "validation", "test")
_EARLIER_SETS = ("test-v1",)
_SHIPPED_DEALS = 1000  # The shipped puzzles come from test deals below this number.
_MOST_ROUNDS_PER_PUZZLE = 400
_MOST_ROUNDS_PER_PUZZLE_OF_ONE_LEVEL = 2000


@dataclass(frozen=True)
class PuzzleSet:
    """A sequence of puzzles, or only those of one `level` in it."""

    rules: Rules
    split: str
    version: int
    level: int | None

    @classmethod
    def of(cls, rules: str | Rules, split: str, level: int | None) -> Self:
        """Check the arguments of `make_puzzles`. `split` may be the name that a report gives a set."""
        names = [f"{name}-v{SET_VERSION}" for name in _PUZZLE_SPLITS]
        check_choice("split", split, [*_PUZZLE_SPLITS, *names, *_EARLIER_SETS])
        if level is not None:
            level = check_integer("level", level, 1, 3)
        split, _, version = split.partition("-v")
        return cls(Rules.of(rules), split, int(version or SET_VERSION), level)

    @property
    def name(self) -> str:
        return f"{self.split}-v{self.version}"

    def could_hold(self, puzzle: Puzzle) -> bool:
        is_of_set = puzzle.rules == self.rules and puzzle.set_name == self.name
        return is_of_set and self.level in (None, puzzle.level)

    def puzzles(self, pool: Pool, near: Puzzle | None = None) -> Iterator[Puzzle]:
        """Yield the puzzles in order. The games before that of the puzzle `near` are not played."""
        deals = SPLITS["training" if self.split == "train" else self.split]
        path = Path(__file__).with_name(f"{describe_rules(self.rules)}-{self.name}.jsonl.gz")
        shipped = []
        if path.exists():
            deals = deals[_SHIPPED_DEALS:]
            for puzzle in filter(self.could_hold, read_puzzles(path)):
                shipped.append(puzzle)
                yield puzzle
        if self.version != SET_VERSION:
            raise InputError(f"{self.name} has {len(shipped):,} {self._kind} of {describe_rules(self.rules)}")
        if near is not None and near not in shipped:
            deals = deals[_index_of_game(near, deals) :]
        yield from self._find(pool, deals)

    @property
    def _kind(self) -> str:
        return "puzzles" if self.level is None else f"puzzles of level {self.level}"

    def _find(self, pool: Pool, deals: range) -> Iterator[Puzzle]:
        most_rounds = _MOST_ROUNDS_PER_PUZZLE if self.level is None else _MOST_ROUNDS_PER_PUZZLE_OF_ONE_LEVEL
        found = 0
        rounds = 0
        for puzzles in pool.map(partial(puzzles_in_game, self.rules, self.split, self.level), deals):
            yield from puzzles
            found += len(puzzles)
            rounds += self.rules.ranks - self.rules.opening_rows
            if rounds > most_rounds * (found + 1):
                break
        raise InputError(
            f"{describe_rules(self.rules)} has too few {self._kind}: {rounds:,} rounds gave {found:,}. "
            f"In a puzzle, a plan must raise the win probability by {LEAST_GAIN}, "
            "and the first row of the menu must not"
        )


def _index_of_game(puzzle: Puzzle, deals: range) -> int:
    """Find a puzzle's game by its seed, because a puzzle stores no deal number. It is 0 if none fits."""
    rows = int(rows_left(puzzle.board))
    for index, deal in enumerate(deals[: 10 * MAX_PUZZLES]):
        if scoring_seed(deal, rows) == puzzle.seed:
            return index
    return 0


def make_puzzles(
    rules: str | Rules,
    count: int,
    *,
    split: str = "train",
    level: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
) -> list[Puzzle]:
    """Return the first puzzles of a split. The same arguments give the same puzzles, on any workers.

    The puzzles are the rounds, in games of `search` on the split's deals, in which its plan gains at least
    ten points of win probability, and always taking the menu's first row fails. The first 500 test puzzles
    of the two main games are read from a file. `workers`, `ray` and `progress` are as in `evaluate_agent`.

    Args:
        count: The number of puzzles.
        split: `"train"`, `"validation"` or `"test"`. No two splits share a deal. `"test-v1"` gives the 500
            test puzzles that release 2.0.0 shipped for each main game.
        level: 1, 2 or 3 to keep only the puzzles of that level.

    Raises:
        ValueError: An argument is invalid, or hardly any round under these rules makes such a puzzle.
    """
    puzzle_set = PuzzleSet.of(rules, split, level)
    count = check_integer("count", count, 1, MAX_PUZZLES)
    puzzles = []
    with open_pool(workers, ray) as pool, progress_bar("making puzzles", progress) as show:
        for puzzle in islice(puzzle_set.puzzles(pool), count):
            puzzles.append(puzzle)
            show(len(puzzles) / count, f"{len(puzzles):,} puzzles")
    return puzzles
