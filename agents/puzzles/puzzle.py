"""`Puzzle`, and the score of an answer."""

from collections.abc import Iterable, Mapping, Set, Sized
from itertools import islice
from typing import Annotated, Any, Literal, Self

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
from ..search.boards import Boards
from ..storage.files import checking
from .rounds import afterstate_of, play_round, value_of

FORMAT = "solitaire-puzzle/1"
"""A puzzle stores the win probabilities that scale its score, so another estimate needs a new format."""
LEAST_GAIN = 0.1
LEVELS = (1, 2, 3)
LOWEST_SCORE = -1.0
HIGHEST_SCORE = 2.0
INSTRUCTION = (
    "You have only this one reply. Give all the moves to play before the next deal, "
    "so that the chance of winning the game is as high as possible."
)


class Puzzle(BaseModel, frozen=True):
    """One round in which the choice matters: a position, and the question of what to play before dealing.

    An agent may see `game`, `board` and `prompt`. They tell it neither the order of the real stock, nor the
    rows that answers are scored on, nor the reference plan.

    Attributes:
        rules: The rules of the game.
        split: The split of the deal that the position comes from: `"train"`, `"validation"` or `"test"`.
        set_version: The version of the selection that chose the puzzle. It is 1 for those of release 2.0.0.
    """

    format: Literal["solitaire-puzzle/1"]
    rules: Annotated[Rules, BeforeValidator(lambda rules: resolve_options("titan", {"rules": rules})[0])]
    split: Literal["train", "validation", "test"]
    set_version: int = Field(default=1, ge=1)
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

    def __setstate__(self, state: dict[Any, Any]) -> None:
        fields = {"set_version": 1} | state["__dict__"]  # The pickles of release 2.0.0 lack this field.
        super().__setstate__(state | {"__dict__": fields})

    @property
    def set_name(self) -> str:
        """The name of the puzzle's set, such as `"test-v2"`. Scores on different sets are not comparable."""
        return f"{self.split}-v{self.set_version}"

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
        prompt, _ = env.reset(options={"game": self.game})
        return prompt

    @property
    def level(self) -> int:
        """1, 2 or 3, for a reference plan with 1 to 4, 5 to 9, or at least 10 moves before its deal move."""
        return level_of(self.reference)

    @property
    def best(self) -> Plan:
        """The reference plan, which `search` found at 12,000 nodes."""
        moves = list(map(Move.parse, self.reference))
        actions = list(map(action_moves(self.rules).index, moves))
        _, board = play_round(self.rules, self.board, moves)
        return Plan(moves, actions, board, self.value_of_reference)

    def score(self, moves: Iterable[Move | str]) -> float:
        """Score the moves to play before dealing: 0 for dealing at once, and 1 for the reference plan.

        The score is the answer's gain in win probability as a fraction of the reference's gain, from −1 to 2.
        `moves` holds moves or their notation. The first illegal move or `deal` ends the answer.
        """
        afterstate = afterstate_of(self.rules, self.board, _listed_moves(moves))
        # These two are not measured again, so that their scores are exact on every processor.
        if afterstate == afterstate_of(self.rules, self.board, []):
            return 0.0
        if afterstate == afterstate_of(self.rules, self.board, self.reference):
            return 1.0
        gain = value_of(self.rules, afterstate, self.seed) - self.value_of_dealing
        reference_gain = self.value_of_reference - self.value_of_dealing
        return min(max(gain / reference_gain, LOWEST_SCORE), HIGHEST_SCORE)

    def score_reply(self, reply: str | None) -> float:
        """Score the moves that `parse_reply` finds in a reply to `prompt`. With no legal move, it is −1."""
        moves = parse_reply(reply)
        played, _ = play_round(self.rules, self.board, moves[:1])
        return self.score(moves) if played else LOWEST_SCORE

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


def level_of(plan: Sized) -> int:
    """The level of a puzzle with this reference, which ends with the deal move."""
    moves_before_dealing = len(plan) - 1
    if moves_before_dealing < 5:
        return 1
    if moves_before_dealing < 10:
        return 2
    return 3


def _listed_moves(answer: Iterable[Move | str]) -> list[Move | str]:
    """Return the moves of an answer. Raise for a reply or a chat message, which would seem to have none."""
    if not isinstance(answer, Iterable) or isinstance(answer, str | bytes | Mapping | Set):
        raise InputError(
            f"score takes a list of moves, not a {type(answer).__name__}; "
            "for a reply, use score_reply with the text of the message"
        )
    moves = list(islice(answer, MAX_EPISODE_STEPS))
    for move in moves:
        if not isinstance(move, Move | str) or _is_reply(move):
            raise InputError(f"an answer lists moves such as 't0>t5' or env.moves[action], not {move!r:.40}")
    return moves


def _is_reply(move: Move | str) -> bool:
    """Whether this is not the notation of one move, but text in which `parse_reply` finds moves."""
    try:
        Move.parse(move)
    except IllegalMoveError:
        return bool(parse_reply(str(move)))
    return False
