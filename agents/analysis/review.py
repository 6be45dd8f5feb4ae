"""`review_game`: the analysis of one game, round by round."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_env import Game, Move, Simulator
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..results.replay import UNFINISHED, check_results, find_game, new_game
from ..search.boards import rows_left
from ..storage.files import StrPath, write_atomically
from ..storage.results import read_results
from ..terminal import format_table, printable
from .judge import Judge
from .luck import mean_over_openings
from .page import locked_page, render, script_data
from .rounds import DEAL_MOVE, split_into_rounds

_OPENINGS = 256  # The luck of an opening is measured against this many others.
_HEADINGS = ["round", "moves", "luck", "revision", "win probability", "loss", ""]
_ENDINGS = {
    "won": "Every card reached a foundation.",
    "lost": "The stock was empty, and no move was left.",
    "stalled": "The stock was empty, and every legal move would have repeated a position.",
    "truncated": "The step limit ended the game. A last round of under 1,000 moves counts as no loss.",
    "resigned": "The player gave up, or a wrapper ended the game.",
    UNFINISHED: "The player stopped, so the last round is scored as if the search had completed it.",
    "unwinnable": "The solver proved that no moves win this deal.",
    "undecided": "The solver reached its limit without finding a win.",
}


@dataclass(frozen=True)
class Round:
    """One round of a reviewed game. Its luck, revision and loss are differences in win probability.

    Attributes:
        number: The round's number, counted from 1.
        is_endgame: Whether the round follows the last deal move.
        first_move: The number of moves in the game before this round.
        moves: The moves that were played in the round, ending with the deal move if there was one.
        luck: The estimated win probability after the row that began the round, minus the mean of the same
            estimate over other rows. For the first round, the opening is compared with other openings.
        win_probability: The mean win probability after the search's plan for the round.
        win_probability_after: The mean win probability after the moves that were played. For the last round
            of a finished game it is the result, 0 or 1. An unfinished round is first completed by the search,
            and one that the step limit cut short keeps its `win_probability`.
        loss: `win_probability` minus `win_probability_after`. It is negative if the agent's moves were
            better.
        is_mistake: Whether the loss is at least 0.05, and at least twice its standard error.
        better_plan: The search's moves from the start of the round if the loss is positive, and otherwise an
            empty list. They are clearly better only if `is_mistake`.
        revision: `win_probability` minus the estimate that `luck` uses, which searches less. It is a change
            of the estimate, and is caused neither by the cards nor by the player.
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
    revision: float = 0.0

    @property
    def name(self) -> str:
        """The round's name in reports, such as `"round 3"` or `"endgame"`."""
        return "endgame" if self.is_endgame else f"round {self.number}"


@dataclass(frozen=True, repr=False)
class Review:
    """One game with the luck and the loss of each round, as returned by `review_game`.

    Printing it gives a text report, and a notebook displays it as an interactive page.

    Attributes:
        agent: The player's name.
        opening: The game before its first move.
        outcome: The outcome as result files name it, or `"unfinished"`.
        rounds: The rounds that were played. Each is a `Round`.
    """

    agent: str
    opening: Game
    outcome: str
    rounds: list[Round]

    @property
    def luck(self) -> float:
        """The sum of the rounds' luck: the change in win probability that the dealt cards caused."""
        return sum(round_.luck for round_ in self.rounds)

    @property
    def revision(self) -> float:
        """The sum of the rounds' revisions: the change in win probability that came from searching deeper."""
        return sum(round_.revision for round_ in self.rounds)

    @property
    def loss(self) -> float:
        """The sum of the rounds' losses: the win probability that was lost relative to the search's plans."""
        return sum(round_.loss for round_ in self.rounds)

    @property
    def title(self) -> str:
        """One line that names the agent, the rules, the deal and the outcome."""
        deal = "a deck" if self.opening.deal is None else f"deal {self.opening.deal}"
        return f"{self.agent} on {describe_rules(self.opening.rules)}, {deal}: {self.outcome}"

    @property
    def ending(self) -> str:
        """A sentence that explains the outcome."""
        return _ENDINGS[self.outcome]

    def to_dict(self) -> dict[str, Any]:
        """Return the review as `solitaire analyse --deal N --json` prints it, with the moves as text."""
        return {
            "agent": self.agent,
            "rules": dataclasses.asdict(self.opening.rules),
            "deal": self.opening.deal,
            "outcome": self.outcome,
            "ending": self.ending,
            "luck": self.luck,
            "revision": self.revision,
            "loss": self.loss,
            "rounds": [_round_as_dict(round_) for round_ in self.rounds],
        }

    def to_html(self) -> str:
        """Return a self-contained HTML page that steps through the game and the better plans."""
        data = script_data(self.opening, [(round_.moves, round_.better_plan) for round_ in self.rounds])
        return render("page.html", review=self, rules=describe_rules(self.opening.rules), data=data)

    def save_html(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the page of `to_html` into an existing folder. Only `overwrite` replaces a file."""
        with locked_page(Path(path), overwrite):
            write_atomically(Path(path), self.to_html().encode())

    def _repr_html_(self) -> str:
        """The page in a sandboxed iframe, which isolates its styles, key events and variables."""
        return render("frame.html", page=self.to_html())

    def __str__(self) -> str:
        rows = [
            [
                round_.name.removeprefix("round "),
                str(len(round_.moves)),
                f"{round_.luck:+z.1%}",
                f"{round_.revision:+z.1%}",
                f"{round_.win_probability:.1%}",
                f"{round_.loss:z.1%}",
                "mistake" if round_.is_mistake else "",
            ]
            for round_ in self.rounds
        ]
        rows.append(
            ["total", "", f"{self.luck:+z.1%}", f"{self.revision:+z.1%}", "", f"{self.loss:z.1%}", ""]
        )
        lines = [printable(self.title), format_table(_HEADINGS, rows), self.ending]
        for round_ in self.rounds:
            if round_.is_mistake:
                lines += ["", f"{round_.name}, from move {round_.first_move + 1}, lost {round_.loss:.1%}"]
                if not round_.is_endgame:
                    lines.append(f"  played: {_format_moves(round_.moves)}")
                lines.append(f"  better plan: {_format_moves(round_.better_plan)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Review of {printable(self.title)}>"


def review_game(path: StrPath, deal: int | None = None, *, index: int | None = None) -> Review:
    """Review one game of a result file: the win probability, luck and loss of each round, and better plans.

    The file must pass `check_results`. Choose the game by its `deal` number, or by its zero-based `index`.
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
    """Review a game that is given as an opening position and a sequence of legal moves."""
    rules = opening.rules
    game = split_into_rounds(Simulator(rules), opening, moves, outcome)
    after_deals = [index + 1 for index, move in enumerate(moves) if move == DEAL_MOVE]
    first_moves = [0, *after_deals, len(moves)]
    judge = Judge(rules)
    expected = float(mean_over_openings(judge.estimator, np.array([game.seed]), _OPENINGS)[0])
    rounds = []
    for number, board in enumerate(game.starts):
        verdict = judge.judge(game, number)
        estimate = judge.first_estimate(board)
        rounds.append(
            Round(
                number=number + 1,
                is_endgame=bool(rows_left(board) == 0),
                first_move=first_moves[number],
                moves=list(moves[first_moves[number] : first_moves[number + 1]]),
                luck=estimate - expected,
                revision=verdict.planned - estimate,
                win_probability=verdict.planned,
                win_probability_after=verdict.played,
                loss=verdict.loss,
                is_mistake=verdict.is_mistake,
                better_plan=verdict.plan if verdict.loss > 0 else [],
            )
        )
        expected = verdict.played
    return Review(agent, opening, outcome, rounds)


def _round_as_dict(round_: Round) -> dict[str, Any]:
    fields = {field.name: getattr(round_, field.name) for field in dataclasses.fields(round_)}
    fields["moves"] = [str(move) for move in round_.moves]
    fields["better_plan"] = [str(move) for move in round_.better_plan]
    return fields


def _format_moves(moves: Sequence[Move]) -> str:
    return " ".join(map(str, moves)) or "no move"
