"""`Puzzle`, and the score of an answer."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import pydantic

from solitaire_env import (
    Game,
    IllegalMoveError,
    Move,
    Rules,
    SolitaireEnv,
    TextInterface,
    game_from_board,
    parse_reply,
)
from solitaire_env.core.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.compiled_rules import action_moves

from ...players.search import Plan
from ...search.afterstates import find_afterstates
from ...search.boards import Boards, as_boards, rows_left
from ...search.probability import WinEstimator
from ...storage.files import checking
from ...workers import open_pool
from ..rounds import DEAL

Answer: TypeAlias = str | Iterable[Move | str] | None
"""A language model's reply, or a list of moves."""

FORMAT = "solitaire-puzzle/1"
"""A puzzle stores the win probabilities that scale its score, so another estimate needs a new format."""
LEAST_GAIN = 0.1
LOWEST_SCORE = -1.0
HIGHEST_SCORE = 2.0
INSTRUCTION = (
    "You have only this one reply. Give all the moves to play before the next deal, "
    "so that the chance of winning the game is as high as possible."
)

_ROWS = 64
_PLAY_OUTS = 24  # A play-out or an endgame search costs 10 to 30 times as much as the estimate for a row.
_ANSWERS_PER_JOB = 64


@dataclass(frozen=True, repr=False)
class Puzzle:
    """One round in which the choice matters: a position, and the question of what to play before dealing.

    An agent may see `game`, `board` and `prompt`. They tell it neither the order of the real stock, nor the
    rows that answers are scored on, nor the reference plan.

    Attributes:
        rules: The rules of the game.
        split: The split of the deal that the position comes from: `"train"`, `"validation"` or `"test"`.
    """

    rules: Rules
    split: str
    _board: bytes
    _reference: tuple[Move, ...]
    _seed: int  # This chooses the sampled rows.
    _value_of_dealing: float
    _value_of_reference: float

    @property
    def board(self) -> Boards:
        """The position as a `"board"` observation."""
        return np.frombuffer(self._board, np.uint8).copy()

    @property
    def game(self) -> Game:
        """The position as a new `Game`. Its stock is an arbitrary order of the unseen cards."""
        return game_from_board(self.board, self.rules, seed=0)

    @property
    def prompt(self) -> str:
        """The text environment's prompt for the position, and a request for the whole round in one reply."""
        env = TextInterface(SolitaireEnv(self.rules))
        env.instruction = INSTRUCTION
        return env.reset(options={"game": self.game})[0]

    @property
    def level(self) -> int:
        """1, 2 or 3, for a reference plan with 1 to 4, 5 to 9, or at least 10 moves before its deal move."""
        return level_of(self._reference)

    @property
    def best(self) -> Plan:
        """The reference plan, which `search` found at 12,000 nodes."""
        moves = list(self._reference)
        _, board = Scorer(self.rules).play(self.board, moves)
        return Plan(moves, list(map(action_moves(self.rules).index, moves)), board, self._value_of_reference)

    def score(self, moves: Iterable[Move | str]) -> float:
        """Score the moves to play before dealing: 0 for dealing at once, and 1 for the reference plan.

        Args:
            moves: The moves, or their notation. The first illegal move or `deal` ends the answer.

        Returns:
            The answer's gain in win probability as a fraction of the reference's gain, from −1 to 2.
        """
        if not isinstance(moves, Iterable) or isinstance(moves, str):
            raise InputError("score takes a list of moves; for the text of a reply, use score_reply")
        return Scorer(self.rules).score(self, moves)

    def score_reply(self, reply: str | None) -> float:
        """Score the moves that `parse_reply` finds in a reply. A reply with no legal move scores −1.

        Args:
            reply: The text of a language model's reply to `prompt`.
        """
        return Scorer(self.rules).score_reply(self, parse_reply(reply))

    def to_dict(self, *, prompt: bool = True) -> dict[str, Any]:
        """Return the puzzle as one line of `solitaire puzzles` holds it.

        Args:
            prompt: Whether to include the prompt, which `from_dict` does not need.
        """
        return {
            "format": FORMAT,
            "rules": dataclasses.asdict(self.rules),
            "split": self.split,
            "level": self.level,
            **({"prompt": self.prompt} if prompt else {}),
            "board": list(self._board),
            "reference": [str(move) for move in self._reference],
            "seed": self._seed,
            "value_of_dealing": self._value_of_dealing,
            "value_of_reference": self._value_of_reference,
        }

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> "Puzzle":
        """Return the puzzle that `to_dict` described. Other keys are ignored.

        Args:
            row: A line of a puzzle file, or a row of a dataset that was loaded from one.

        Raises:
            ValueError: The row is not a valid puzzle.
        """
        with checking("not a valid puzzle"):
            line = _PuzzleLine.model_validate(row)
            rules, _ = resolve_options("titan", {"rules": line.rules})
            [board] = as_boards(rules, line.board)
            reference = tuple(map(Move.parse, line.reference))
            if reference[-1:] != (DEAL,) or play_round(SolitaireEnv(rules), board, reference)[0] != len(
                reference
            ):
                raise InputError("its reference is not a round of legal moves")
            if line.value_of_reference - line.value_of_dealing < LEAST_GAIN:
                raise InputError(f"its reference gains less than {LEAST_GAIN}")
        return cls(
            rules,
            line.split,
            board.tobytes(),
            reference,
            line.seed,
            line.value_of_dealing,
            line.value_of_reference,
        )

    def __repr__(self) -> str:
        return f"<Puzzle of level {self.level}, with {self.game.stock_size} cards in the stock>"


class _PuzzleLine(pydantic.BaseModel, strict=True):
    format: Literal["solitaire-puzzle/1"]
    rules: dict[str, Any]
    split: Literal["train", "validation", "test"]
    board: list[Annotated[int, pydantic.Field(ge=0, le=255)]]
    reference: list[str]
    seed: Annotated[int, pydantic.Field(ge=0, lt=2**32)]
    value_of_dealing: Annotated[float, pydantic.Field(ge=0, le=1)]
    value_of_reference: Annotated[float, pydantic.Field(ge=0, le=1)]


def level_of(plan: Sequence[Move]) -> int:
    return min((len(plan) - 1) // 5 + 1, 3)


def play_round(env: SolitaireEnv, board: Boards, moves: Iterable[Move | str]) -> tuple[int, Boards]:
    """Play up to the deal move or an illegal one. Return the number of legal moves, and the afterstate."""
    board, info = env.reset(options={"game": game_from_board(board, env.rules, seed=0)})
    actions = {move: action for action, move in enumerate(env.moves)}
    played = 0
    for move in islice(moves, MAX_EPISODE_STEPS):
        if not isinstance(move, Move | str):
            raise InputError(
                f"an answer lists moves such as 't0>t5', not {move!r:.40}; env.moves has those of actions"
            )
        try:
            action = actions[Move.parse(move)]
        except (IllegalMoveError, KeyError):
            break
        if not info["action_mask"][action]:
            break
        played += 1
        if env.moves[action] == DEAL:
            break
        board, *_, info = env.step(action)
    return played, board


class Scorer:
    """Scores answers under one set of rules. It measures each afterstate of a puzzle only once."""

    def __init__(self, rules: Rules) -> None:
        self.estimator = WinEstimator(rules)
        self._env = SolitaireEnv(rules)
        self._values: dict[tuple[bytes, int], float] = {}

    def play(self, board: Boards, moves: Iterable[Move | str]) -> tuple[int, Boards]:
        """Like `play_round`. If dealing must wait for forward moves, they are played to end the round."""
        played, end = play_round(self._env, board, moves)
        return played, find_afterstates(self.estimator.planner.tree, end[None], nodes=1, count=1).boards[0]

    def value(self, afterstate: Boards, seed: int) -> float:
        """The mean win probability after dealing, over the rows that `seed` samples."""
        key = afterstate.tobytes(), seed
        if key not in self._values:
            is_costly = rows_left(afterstate) <= 2 or self.estimator.uses_play_outs(afterstate[None])
            samples = _PLAY_OUTS if is_costly else _ROWS
            self._values[key] = float(self.estimator.mean_after_dealing(afterstate[None], samples, seed)[0])
        return self._values[key]

    def score(self, puzzle: Puzzle, moves: Iterable[Move | str]) -> float:
        return self._score_afterstate(puzzle, self.play(puzzle.board, moves)[1])

    def score_reply(self, puzzle: Puzzle, moves: Iterable[Move | str]) -> float:
        played, afterstate = self.play(puzzle.board, moves)
        return self._score_afterstate(puzzle, afterstate) if played else LOWEST_SCORE

    def _score_afterstate(self, puzzle: Puzzle, afterstate: Boards) -> float:
        # These two are not measured again, so that their scores are exact on every processor.
        for moves, score in [((), 0.0), (puzzle._reference, 1.0)]:
            if np.array_equal(afterstate, self.play(puzzle.board, moves)[1]):
                return score
        gain = self.value(afterstate, puzzle._seed) - puzzle._value_of_dealing
        return min(
            max(gain / (puzzle._value_of_reference - puzzle._value_of_dealing), LOWEST_SCORE), HIGHEST_SCORE
        )


def score_answers(
    puzzles: Sequence[Puzzle], answers: Sequence[Answer], *, workers: int = 1, ray: str | None = None
) -> list[float]:
    """Score one answer to each puzzle. Answers that reach the same position are measured only once.

    Args:
        puzzles: The puzzles. One that has several answers is listed several times.
        answers: For each puzzle, a reply as for `Puzzle.score_reply`, or moves as for `Puzzle.score`.
        workers: The number of worker processes, or −1 for one on each core.
        ray: The address of a Ray cluster to use instead of `workers`.
    """
    if len(puzzles) != len(answers):
        raise InputError(f"there are {len(answers):,} answers to {len(puzzles):,} puzzles")
    pairs = list(zip(puzzles, answers, strict=True))
    with open_pool(workers, ray) as pool:
        size = pool.job_size(len(pairs), _ANSWERS_PER_JOB)
        jobs = (pairs[start : start + size] for start in range(0, len(pairs), size))
        return [score for scores in pool.map(_score_pairs, jobs) for score in scores]


def _score_pairs(pairs: list[tuple[Puzzle, Answer]]) -> list[float]:
    scorers = {rules: Scorer(rules) for rules in {puzzle.rules for puzzle, _ in pairs}}
    return [
        scorers[puzzle.rules].score_reply(puzzle, parse_reply(answer))
        if isinstance(answer, str | None)
        else scorers[puzzle.rules].score(puzzle, answer)
        for puzzle, answer in pairs
    ]
