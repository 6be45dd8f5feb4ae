"""`Puzzle`, and the score of an answer."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, model_validator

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
from solitaire_env.engine.rules import action_moves

from ..players.search import Plan
from ..search.afterstates import afterstates
from ..search.boards import Boards, rows_left
from ..search.probability import WinEstimator
from ..storage.files import checking
from ..workers import open_pool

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


class Puzzle(BaseModel, frozen=True):
    """One round in which the choice matters: a position, and the question of what to play before dealing.

    An agent may see `game`, `board` and `prompt`. They tell it neither the order of the real stock, nor the
    rows that answers are scored on, nor the reference plan.

    Attributes:
        rules: The rules of the game.
        split: The split of the deal that the position comes from: `"train"`, `"validation"` or `"test"`.
    """

    format: Literal["solitaire-puzzle/1"]
    rules: Annotated[Rules, BeforeValidator(lambda rules: resolve_options("titan", {"rules": rules})[0])]
    split: Literal["train", "validation", "test"]
    board_bytes: tuple[Annotated[int, Field(ge=0, le=255)], ...] = Field(alias="board")
    reference: tuple[str, ...]
    seed: int = Field(ge=0, lt=2**32)  # This chooses the sampled rows.
    value_of_dealing: float = Field(ge=0, le=1)
    value_of_reference: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        played, _ = play_round(self.rules, self.board, self.reference)
        if played < len(self.reference) or self.reference[-1:] != ("deal",):
            raise InputError("its reference is not a round of legal moves")
        if self.value_of_reference - self.value_of_dealing < LEAST_GAIN:
            raise InputError(f"its reference gains less than {LEAST_GAIN}")
        return self

    @property
    def board(self) -> Boards:
        """The position as a `"board"` observation."""
        return np.array(self.board_bytes, np.uint8)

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
        return level_of(self.reference)

    @property
    def best(self) -> Plan:
        """The reference plan, which `search` found at 12,000 nodes."""
        moves = list(map(Move.parse, self.reference))
        actions = list(map(action_moves(self.rules).index, moves))
        return Plan(moves, actions, play_round(self.rules, self.board, moves)[1], self.value_of_reference)

    def score(self, moves: Iterable[Move | str]) -> float:
        """Score the moves to play before dealing: 0 for dealing at once, and 1 for the reference plan.

        The score is the answer's gain in win probability as a fraction of the reference's gain, from −1 to 2.
        `moves` holds moves or their notation. The first illegal move or `deal` ends the answer.
        """
        if not isinstance(moves, Iterable) or isinstance(moves, str):
            raise InputError("score takes a list of moves; for the text of a reply, use score_reply")
        afterstate = afterstate_of(self.rules, self.board, moves)
        # These two are not measured again, so that their scores are exact on every processor.
        for known, score in [((), 0.0), (self.reference, 1.0)]:
            if afterstate == afterstate_of(self.rules, self.board, known):
                return score
        gain = value_of(self.rules, afterstate, self.seed) - self.value_of_dealing
        return min(max(gain / (self.value_of_reference - self.value_of_dealing), LOWEST_SCORE), HIGHEST_SCORE)

    def score_reply(self, reply: str | None) -> float:
        """Score the moves that `parse_reply` finds in a reply to `prompt`. With no legal move, it is −1."""
        moves = parse_reply(reply)
        return self.score(moves) if play_round(self.rules, self.board, moves[:1])[0] else LOWEST_SCORE

    def to_dict(self) -> dict[str, Any]:
        """Return the puzzle as one line of `solitaire puzzles` holds it."""
        return self.model_dump(mode="json", by_alias=True) | {"level": self.level, "prompt": self.prompt}

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> Self:
        """Return the puzzle on a line of a puzzle file, or in a row of a dataset that was loaded from one."""
        with checking("not a valid puzzle"):
            return cls.model_validate(row)

    def __repr__(self) -> str:
        return f"<Puzzle of level {self.level}, with {self.game.stock_size} cards in the stock>"

    __str__ = __repr__  # Pydantic's would show the reference.


def level_of(plan: Sequence[str]) -> int:
    return min((len(plan) - 1) // 5 + 1, 3)


def play_round(rules: Rules, board: Boards, moves: Iterable[Move | str]) -> tuple[int, Boards]:
    """Play up to the deal move or an illegal one. Return the number of legal moves, and the last board."""
    env = SolitaireEnv(rules)
    board, info = env.reset(options={"game": game_from_board(board, rules, seed=0)})
    played = 0
    for move in islice(moves, MAX_EPISODE_STEPS):
        if not isinstance(move, Move | str):
            raise InputError(f"an answer lists moves such as 't0>t5' or env.moves[action], not {move!r:.40}")
        allowed = {env.moves[action]: action for action in np.flatnonzero(info["action_mask"])}
        try:
            action = allowed[Move.parse(move)]
        except (IllegalMoveError, KeyError):
            break
        played += 1
        if str(env.moves[action]) == "deal":
            break
        board, *_, info = env.step(action)
    return played, board


def afterstate_of(rules: Rules, board: Boards, moves: Iterable[Move | str]) -> bytes:
    """The board that an answer deals from. If dealing must wait for forward moves, they are played."""
    return afterstates(rules, play_round(rules, board, moves)[1], nodes=1, count=1).boards.tobytes()


@lru_cache(maxsize=4096)  # A model's replies to one puzzle often reach the same afterstate.
def value_of(rules: Rules, afterstate: bytes, seed: int) -> float:
    """The mean win probability after dealing, over the rows that `seed` samples."""
    estimator = WinEstimator(rules)
    boards = np.frombuffer(afterstate, np.uint8)[None].copy()
    is_costly = rows_left(boards) <= 2 or estimator.uses_play_outs(boards)
    return float(estimator.mean_after_dealing(boards, _PLAY_OUTS if is_costly else _ROWS, seed)[0])


def score_answers(
    puzzles: Sequence[Puzzle], answers: Sequence[Answer], *, workers: int = 1, ray: str | None = None
) -> list[float]:
    """Score one answer to each puzzle. Answers that reach the same position are measured only once.

    `workers` and `ray` are as in `evaluate_agent`.

    Args:
        puzzles: The puzzles. One that has several answers is listed several times in a row.
        answers: For each puzzle, a reply as for `Puzzle.score_reply`, or moves as for `Puzzle.score`.
    """
    if len(puzzles) != len(answers):
        raise InputError(f"there are {len(answers):,} answers to {len(puzzles):,} puzzles")
    jobs = (list(pairs) for _, pairs in groupby(zip(puzzles, answers, strict=True), itemgetter(0)))
    with open_pool(workers, ray) as pool:
        return [score for scores in pool.map(_score_pairs, jobs) for score in scores]


def _score_pairs(pairs: list[tuple[Puzzle, Answer]]) -> list[float]:
    return [
        puzzle.score_reply(answer) if isinstance(answer, str | None) else puzzle.score(answer)
        for puzzle, answer in pairs
    ]
