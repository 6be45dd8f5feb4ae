"""`evaluate_puzzles`: playing puzzles as games that end after one round."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym

from solitaire_env import Rules, TextInterface
from solitaire_env.engine.checks import InputError, check_integer
from solitaire_env.engine.rules import describe_rules

from ..evaluation.conditions import Conditions, finish_deals, prepare_agent
from ..evaluation.runner import RunOptions, Task, run_task
from ..evaluation.wrapped_games import Env, Wrapping
from ..storage.files import StrPath, locked_output
from ..storage.lines import Line
from .answers import AnswersHeader, PuzzleEvaluation, ScoredAnswer, as_answer, read_answers
from .puzzle import INSTRUCTION, Puzzle, score_answers
from .sets import load_puzzles, make_puzzles

_DEFAULT_COUNT = 500
_LARGEST_BATCH = 100  # Progress is shown after each batch.
_STORED_REPLY = 100_000  # characters
_CHECKED_ANSWERS = 4


def evaluate_puzzles(
    rules: str | Rules,
    agent: Any,
    *,
    count: int | None = None,
    split: str | None = None,
    level: int | None = None,
    puzzles: Sequence[Puzzle] | StrPath | None = None,
    seed: int = 0,
    workers: int = 1,
    ray: str | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    check_agent: bool = True,
    overwrite: bool = False,
    progress: bool = False,
    **agent_options: Any,
) -> PuzzleEvaluation:
    """Score an agent on puzzles. Its answer is its moves up to the first deal move, or a text agent's reply.

    The arguments that are not described here, and the errors, are those of `evaluate_agent`.

    Args:
        agent: Any agent that `evaluate_agent` takes. A text agent needs `wrap=TextInterface`.
        count: The number of puzzles. The default is 500, or all of `puzzles`.
        split: `"test"` (the default), `"validation"` or `"train"`.
        level: 1, 2 or 3 to play only the puzzles of that level.
        puzzles: Puzzles, or a file of them, to play instead of those of a split.
        out: A file to write each answer to as it arrives. `rescore_answers` reads it.
        check_agent: When resuming, check that the agent repeats its first answers. A text agent is never
            asked again, so its name and details must identify it.
        **agent_options: `name`, `details`, `nodes`, `value`, `batched`, `wrap`, `env_options`, `batch_size`,
            `max_episode_steps`, `trust` and `check_model`, as in `evaluate_agent`.
    """
    conditions = prepare_agent(rules, agent, **agent_options)
    rules, options = conditions.env.rules, conditions.env.options
    if options.perfect_information or options.allow_repeats:
        raise InputError("puzzles are played without perfect_information and without allow_repeats")
    source = puzzles if isinstance(puzzles, str | os.PathLike) else None
    if out:
        with locked_output(Path(out), overwrite, source=source, resume=resume):
            pass  # A refusal comes before the puzzles are made, which can take minutes.
    if puzzles is None:
        count = _DEFAULT_COUNT if count is None else count
        puzzles = make_puzzles(
            rules, count, split=split or "test", level=level, workers=workers, ray=ray, progress=progress
        )
    elif split or level:
        raise InputError("give either puzzles, or a split and a level")
    chosen: Any = load_puzzles(source) if source else puzzles
    if not (isinstance(chosen, Sequence) and chosen and all(isinstance(one, Puzzle) for one in chosen)):
        raise InputError("puzzles is a file or a list of one or more Puzzle objects; count takes a number")
    if others := {puzzle.rules for puzzle in chosen} - {rules}:
        raise InputError(f"the puzzles are of {describe_rules(others.pop())}, not of {describe_rules(rules)}")
    chosen = chosen if count is None else chosen[: check_integer("count", count, 1, len(chosen))]
    task = _PuzzleTask(conditions, check_integer("seed", seed, 0), chosen, check_agent)
    run_task(task, RunOptions(workers, ray, progress, out, resume, overwrite))
    return PuzzleEvaluation(task.settings, [task.answers[index] for index in range(len(chosen))])


class _PuzzleTask(Task[ScoredAnswer]):
    key_name = "an answer to"

    def __init__(
        self, conditions: Conditions, seed: int, puzzles: Sequence[Puzzle], check_agent: bool
    ) -> None:
        spec = conditions.spec
        self.title = spec.name
        self.keys = puzzles
        self.batch_size = min(spec.batch_size, _LARGEST_BATCH)
        self.play = partial(_answer, conditions, seed)
        self.encode = partial(ScoredAnswer.model_dump, mode="json", by_alias=True)
        self.settings = AnswersHeader(
            agent=spec.name,
            details=spec.details | {"seed": seed},
            env_options=conditions.env.keywords,
            puzzles=len(puzzles),
        )
        self.answers: dict[int, ScoredAnswer] = {}
        self._check_agent = check_agent

    def header(self) -> Line:
        return self.settings.model_dump()

    def read(self, path: Path) -> tuple[int, Iterator[ScoredAnswer]]:
        stored, answers = read_answers(path)
        for (key, old), (_, new) in zip(stored, self.settings, strict=True):
            if key != "puzzles" and old != new:
                raise InputError(f"cannot resume {path}: its {key} is {old}, not {new}")
        return stored.puzzles, answers

    def key_of(self, record: ScoredAnswer) -> Puzzle:
        return record.puzzle

    def add(self, index: int, record: ScoredAnswer) -> None:
        self.answers[index] = record

    def status(self) -> str:
        return f"{len(self.answers):,} puzzles"

    def continue_from(self, path: Path, adds_records: bool) -> None:
        stored = [one for one in islice(self.answers.values(), _CHECKED_ANSWERS) if one.reply is None]
        for slot, answer in self.play([one.puzzle for one in stored]) if self._check_agent else ():
            if answer.moves != stored[slot].moves:
                raise InputError(
                    f"cannot resume {path}: this agent answers its first puzzles differently. "
                    "To resume anyway, pass `check_agent=False`"
                )


class _OneRound(gym.Wrapper[Any, Any, Any, Any]):
    """Ends the episode after the first deal move, or after the first reply to a `TextInterface`."""

    def __init__(self, env: Env, puzzle: Puzzle) -> None:
        super().__init__(env)
        self._stock = puzzle.game.stock_size
        while isinstance(env, gym.Wrapper) and not isinstance(env, TextInterface):
            env = env.env
        self.text = env if isinstance(env, TextInterface) else None
        if self.text:
            self.text.instruction = "\n\n".join(filter(None, [self.text.instruction, INSTRUCTION]))

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        is_over = self.text.replies if self.text else self.get_wrapper_attr("game").stock_size < self._stock
        return observation, reward, terminated, truncated or bool(is_over), info


def _answer(
    conditions: Conditions, seed: int, puzzles: Sequence[Puzzle]
) -> Iterator[tuple[int, ScoredAnswer]]:
    wrapping = conditions.wrapping or Wrapping(lambda env: env)
    rounds: list[_OneRound] = []

    def wrap(env: Env) -> Env:
        rounds.append(_OneRound(wrapping.wrap(env), puzzles[len(rounds)]))
        return rounds[-1]

    one_round = conditions._replace(wrapping=wrapping._replace(wrap=wrap))
    for slot, game in finish_deals(one_round, seed, [puzzle.game for puzzle in puzzles]):
        puzzle, text = puzzles[slot], rounds[slot].text
        reply = text.last_reply[-_STORED_REPLY:] if text else None
        [score] = score_answers([puzzle], [as_answer(game.moves, reply)])
        answer = ScoredAnswer(score=score, moves=game.moves, reply=reply, puzzle=puzzle)
        answer.is_cut_off = bool(text and text.cut_off_replies)
        yield slot, answer
