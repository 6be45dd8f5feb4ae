"""Sets of puzzles: finding them in games, and reading and writing them as files."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from zlib import crc32

from solitaire_env import TEST_DEALS, TRAINING_DEALS, VALIDATION_DEALS, Rules, SolitaireEnv
from solitaire_env.engine.cards import RANKS
from solitaire_env.engine.checks import InputError, check_choice, check_integer
from solitaire_env.engine.rules import describe_rules

from ..search.afterstates import afterstates
from ..search.boards import rows_left
from ..search.planner import Planner
from ..search.probability import WinEstimator
from ..storage.files import StrPath, check_format, checking
from ..storage.lines import IncompleteFileError, read_objects
from ..terminal import progress_bar
from ..workers import Pool, open_pool
from .puzzle import FORMAT, LEAST_GAIN, Puzzle, afterstate_of, level_of, play_round, value_of

SPLITS = {"train": TRAINING_DEALS, "validation": VALIDATION_DEALS, "test": TEST_DEALS}
MAX_PUZZLES = 1_000_000

_REFERENCE_NODES = 12_000
_SHIPPED_DEALS = 1000  # The shipped puzzles come from test deals below this number.
_SCREENING_ROWS = 8
_SAFE = 0.7  # Above this win probability a plan seldom gains enough, so the game deals at once.
# Where cards move singly, few whole rounds are easy. So two in three long plans are cut to their last moves.
_LONG_PLAN = 20
_CUTS = (0, -5, -10)  # These leave the longest plans of levels 1 and 2, with their deal move.
_MOST_ROUNDS_PER_PUZZLE = 400
_RAREST_LEVEL = 5  # That limit is this many times higher for the puzzles of one level.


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
    ten points of win probability. The first 500 test puzzles of the two main games are read from a file.
    `workers`, `ray` and `progress` are as in `evaluate_agent`.

    Args:
        count: The number of puzzles.
        split: `"train"`, `"validation"` or `"test"`. No two splits share a deal.
        level: 1, 2 or 3 to keep only the puzzles of that level.

    Raises:
        ValueError: An argument is invalid, or hardly any round under these rules makes such a puzzle.
    """
    rules = Rules.of(rules)
    count = check_integer("count", count, 1, MAX_PUZZLES)
    check_choice("split", split, SPLITS)
    level = None if level is None else check_integer("level", level, 1, 3)
    deals = SPLITS[split]
    shipped: Iterable[Puzzle] = ()
    path = Path(__file__).with_name(f"{describe_rules(rules)}.jsonl.gz")
    if split == "test" and path.exists():
        shipped = (puzzle for puzzle in _read_puzzles(path) if level in (None, puzzle.level))
        deals = deals[_SHIPPED_DEALS:]
    puzzles = []
    with open_pool(workers, ray) as pool, progress_bar("making puzzles", progress) as show:
        for puzzle in islice(chain(shipped, _find_puzzles(pool, rules, split, level, deals)), count):
            puzzles.append(puzzle)
            show(len(puzzles) / count, f"{len(puzzles):,} puzzles")
    return puzzles


def _find_puzzles(pool: Pool, rules: Rules, split: str, level: int | None, deals: range) -> Iterator[Puzzle]:
    found = rounds = 0
    for puzzles in pool.map(partial(_puzzles_in_game, rules, split, level), deals):
        yield from puzzles
        found += len(puzzles)
        rounds += rules.ranks - rules.opening_rows
        if rounds > _MOST_ROUNDS_PER_PUZZLE * (_RAREST_LEVEL if level else 1) * (found + 1):
            break
    kind = "puzzles" if level is None else f"puzzles of level {level}"
    raise InputError(
        f"{describe_rules(rules)} has too few {kind}: {rounds:,} rounds gave {found:,}. "
        f"In a puzzle, a plan must raise the win probability by {LEAST_GAIN}"
    )


def _puzzles_in_game(rules: Rules, split: str, level: int | None, deal: int) -> list[Puzzle]:
    """Play the reference plans, but deal at once while the game is too safe for any plan to gain enough."""
    estimator = WinEstimator(rules)
    planner = Planner(rules, estimator.value, _REFERENCE_NODES)
    env = SolitaireEnv(rules, on_illegal="raise")
    board, _ = env.reset(options={"deal": deal})
    safe = _SAFE if rules.ranks == len(RANKS) else 1 - LEAST_GAIN  # A short pack seldom gets as low.
    puzzles = []
    while rows := rows_left(board):
        unplanned = afterstates(rules, board, nodes=1, count=1)
        actions = unplanned.actions(0)
        if estimator.mean_after_dealing(unplanned.boards, _SCREENING_ROWS, seed=0) <= safe:
            found, ranked = planner.rank(board[None], None, seed=0)
            actions = found.actions(ranked[0])
            moves = [str(env.moves[action]) for action in actions]
            seed = crc32(f"{deal}/{rows}".encode())
            cut = _CUTS[seed % len(_CUTS)] if len(moves) > _LONG_PLAN else 0
            start, plan = play_round(rules, board, moves[:cut])[1], moves[cut:]
            if level in (None, level_of(plan)):
                dealing, best = (
                    value_of(rules, afterstate_of(rules, start, one), seed) for one in ((), plan)
                )
                if best - dealing >= LEAST_GAIN:
                    position = {"format": FORMAT, "rules": rules, "split": split, "board": start.tolist()}
                    values = {"seed": seed, "value_of_dealing": dealing, "value_of_reference": best}
                    puzzles.append(Puzzle.from_dict(position | {"reference": plan} | values))
        for action in actions:
            board, *_ = env.step(action)
    return puzzles


def load_puzzles(path: StrPath) -> list[Puzzle]:
    """Read a file that `solitaire puzzles` wrote. A damaged line raises a `ValueError` that names it."""
    try:
        puzzles = list(_read_puzzles(Path(path)))
    except IncompleteFileError:
        raise InputError(f"{path} is incomplete: it ends in the middle of a puzzle") from None
    if not puzzles:
        raise InputError(f"{path} holds no puzzles")
    return puzzles


def _read_puzzles(path: Path) -> Iterator[Puzzle]:
    for number, line in read_objects(path):
        with checking(f"{path}, line {number}"):
            check_format(path, line.get("format"), FORMAT)
            yield Puzzle.from_dict(line)
