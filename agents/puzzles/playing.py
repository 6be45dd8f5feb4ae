"""Playing puzzles with an agent, as games that end after one round."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym

from solitaire_env import TextInterface

from ..evaluation.conditions import Conditions, finish_deals
from ..evaluation.wrapped_games import Env, Wrapping
from .answer_files import AnswerRecord
from .puzzle import INSTRUCTION, Puzzle

_STORED_REPLY = 100_000  # characters


class _OneRound(gym.Wrapper[Any, Any, Any, Any]):
    """Ends the episode after the first deal move, or after the first reply to a `TextInterface`."""

    def __init__(self, env: Env, puzzle: Puzzle) -> None:
        super().__init__(env)
        self._stock_size = puzzle.game.stock_size
        self.text = _text_interface_in(env)
        if self.text is not None:
            paragraphs = [self.text.instruction, INSTRUCTION]
            self.text.instruction = "\n\n".join(filter(None, paragraphs))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated or self._is_over(), info

    def _is_over(self) -> bool:
        if self.text is not None:
            return self.text.replies > 0
        return bool(self.get_wrapper_attr("game").stock_size < self._stock_size)


def _text_interface_in(env: Env) -> TextInterface | None:
    while isinstance(env, gym.Wrapper):
        if isinstance(env, TextInterface):
            return env
        env = env.env
    return None


def answer_puzzles(
    conditions: Conditions, seed: int, puzzles: Sequence[Puzzle]
) -> Iterator[tuple[int, AnswerRecord]]:
    """Play the puzzles as one batch. Yield each answer as it arrives, unscored, with its puzzle's index."""
    wrapping = conditions.wrapping or Wrapping(lambda env: env)
    rounds: list[_OneRound] = []

    def wrap(env: Env) -> Env:
        """This is called once for each puzzle, in order."""
        rounds.append(_OneRound(wrapping.wrap(env), puzzles[len(rounds)]))
        return rounds[-1]

    one_round = conditions._replace(wrapping=wrapping._replace(wrap=wrap))
    for index, game in finish_deals(one_round, seed, [puzzle.game for puzzle in puzzles]):
        record = AnswerRecord(moves=game.moves, puzzle=puzzles[index])
        text = rounds[index].text
        if text is not None:
            record.reply = text.last_reply[-_STORED_REPLY:]
            record.is_cut_off = text.cut_off_replies > 0
        yield index, record
