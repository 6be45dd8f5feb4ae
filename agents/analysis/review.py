"""`review_game`: one game, round by round."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_env import Game, Move, Simulator
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..evaluation.games import UNFINISHED, new_game
from ..evaluation.replay import check_results, find_game
from ..search.boards import rows_left
from ..storage.files import StrPath, write_atomically
from ..storage.results import read_results
from ..terminal import format_table, printable
from .mistakes import Judge, Verdict
from .page.render import claiming, render_frame, render_page
from .rounds import DEAL, Rounds, split_into_rounds

_HEADINGS = ["round", "moves", "luck", "win probability", "loss", ""]


@dataclass(frozen=True)
class Round:
    """One round of a reviewed game. Luck and loss are differences in win probability.

    Attributes:
        number: The round's number, from 1.
        is_endgame: Whether it follows the last deal.
        first_move: How many moves of the game came before it.
        moves: The moves played in it, ending in the deal if there was one.
        luck: The luck of the deal that began it. For the first round, that of the opening.
        win_probability: The mean win probability after the search's plan for it.
        win_probability_after: The same after the moves that were played. For the last round of a game it is
            the result, and an unfinished round is completed by the search.
        loss: The difference between the two. It is negative if the agent's moves were better.
        is_mistake: Whether the loss is at least 0.05, and at least twice its standard error.
        better_plan: The search's moves from the start of the round, if the loss is positive. Otherwise empty.
    """

    number: int
    is_endgame: bool
    first_move: int
    moves: list[Move]
    luck: float
    win_probability: float
    win_probability_after: float
    loss: float
    is_mistake: bool
    better_plan: list[Move]

    @property
    def name(self) -> str:
        return "endgame" if self.is_endgame else f"round {self.number}"


@dataclass(frozen=True, repr=False)
class Review:
    """A game with the luck and the loss of each round. `print` gives the report, and a notebook the page.

    Attributes:
        agent: The player's name.
        opening: The game before its first move.
        outcome: As in result files, or `"unfinished"`.
        rounds: The rounds that were played.
    """

    agent: str
    opening: Game
    outcome: str
    rounds: list[Round]

    @property
    def luck(self) -> float:
        return sum(one.luck for one in self.rounds)

    @property
    def loss(self) -> float:
        return sum(one.loss for one in self.rounds)

    @property
    def title(self) -> str:
        deal = "a deck" if self.opening.deal is None else f"deal {self.opening.deal}"
        return f"{self.agent} on {describe_rules(self.opening.rules)}, {deal}: {self.outcome}"

    def to_dict(self) -> dict[str, Any]:
        """All of it, as `--json` prints it."""
        return {
            "agent": self.agent,
            "rules": dataclasses.asdict(self.opening.rules),
            "deal": self.opening.deal,
            "outcome": self.outcome,
            "luck": self.luck,
            "loss": self.loss,
            "rounds": [
                vars(one)
                | {"moves": list(map(str, one.moves)), "better_plan": list(map(str, one.better_plan))}
                for one in self.rounds
            ],
        }

    def to_html(self) -> str:
        """The review as one self-contained page, which steps through the game and its better plans."""
        return render_page(self)

    def save_html(self, path: StrPath, overwrite: bool = False) -> None:
        """Write `to_html()` to a file. An existing file is replaced only with `overwrite`."""
        with claiming(Path(path), overwrite):
            write_atomically(Path(path), self.to_html().encode())

    def _repr_html_(self) -> str:
        return render_frame(self)

    def __str__(self) -> str:
        rows = [
            [
                one.name.removeprefix("round "),
                str(len(one.moves)),
                f"{one.luck:+.1%}",
                f"{one.win_probability:.1%}",
                f"{one.loss:.1%}",
                "mistake" if one.is_mistake else "",
            ]
            for one in self.rounds
        ]
        rows.append(["total", "", f"{self.luck:+.1%}", "", f"{self.loss:.1%}", ""])
        lines = [printable(self.title), format_table(_HEADINGS, rows)]
        for one in self.rounds:
            if one.is_mistake:
                lines += ["", f"{one.name}, from move {one.first_move + 1}, lost {one.loss:.1%}"]
                if not one.is_endgame:
                    lines.append(f"  played: {_listed(one.moves)}")
                lines.append(f"  better plan: {_listed(one.better_plan)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Review of {printable(self.title)}>"


def review_game(path: StrPath, deal: int | None = None, *, index: int | None = None) -> Review:
    """Review one game of a result file: the win probability, luck and loss of each round, and better plans.

    Args:
        path: A result file, which must pass the audit.
        deal: The game's deal number.
        index: In place of `deal`, the game's place in the file, from 0.
    """
    if deal is None and index is None:
        raise InputError("choose the game to review by its deal or by its index")
    header, records = read_results(Path(path))
    record = find_game(path, records, deal, index)
    audit = check_results(path)
    if audit.faults:
        raise audit_error(path, audit.faults[0])
    moves = list(map(Move.parse, record.moves))
    return review_moves(audit.evaluation.name, new_game(header.env.rules, record.deal), moves, record.outcome)


def audit_error(path: StrPath, fault: str) -> InputError:
    return InputError(f"{path} fails the audit, so it cannot be analysed: {fault}")


def review_moves(agent: str, opening: Game, moves: Sequence[Move], outcome: str) -> Review:
    """Review legal moves from an opening."""
    rules = opening.rules
    game = split_into_rounds(Simulator(rules), opening, moves)
    starts = [0, *(place + 1 for place, move in enumerate(moves) if move == DEAL), len(moves)]
    judge = Judge(rules)
    expected = judge.mean_opening(game.seed)
    rounds = []
    for number, board in enumerate(game.starts):
        verdict = _judge_round(judge, game, number, outcome)
        rounds.append(
            Round(
                number=number + 1,
                is_endgame=not rows_left(board),
                first_move=starts[number],
                moves=list(moves[starts[number] : starts[number + 1]]),
                luck=verdict.planned - expected,
                win_probability=verdict.planned,
                win_probability_after=verdict.played,
                loss=verdict.loss,
                is_mistake=verdict.is_mistake,
                better_plan=verdict.plan if verdict.loss > 0 else [],
            )
        )
        expected = verdict.played
    return Review(agent, opening, outcome, rounds)


def _judge_round(judge: Judge, game: Rounds, number: int, outcome: str) -> Verdict:
    start = game.starts[number]
    if number < len(game.starts) - 1:
        return judge.judge(start, game.ends[number], game.seed)
    if outcome == UNFINISHED:
        return judge.judge_unfinished(start, game.ends[number], game.seed)
    return (
        judge.judge(start, None, game.seed) if rows_left(start) else judge.judge_endgame(start, won=game.won)
    )


def _listed(moves: Sequence[Move]) -> str:
    return " ".join(map(str, moves)) or "no move"
