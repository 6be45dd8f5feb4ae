"""`Evaluation`: the summary statistics of a set of games."""

import struct
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import floor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..storage.deals import DealList, Deals
from ..storage.files import StrPath
from ..storage.results import USER_DETAILS, GameRecord, Header, read_results
from ..storage.upgrade import upgrade_evaluation
from ..terminal import printable
from .intervals import Interval, format_interval, wilson
from .selection import Selection, examine
from .unusual_options import list_options, unusual_options

_GAME = struct.Struct("<BbI")
"""One packed game: the index of its outcome, its foundation cards (−1 if unknown), and its length."""
_FIGURES = ("deals", "wins", "win_rate", "ci95", "outcomes", "mean_foundation_cards", "mean_moves", "seconds")


@dataclass
class PlayedGames:
    """All that is kept in memory of a set of games."""

    header: Header
    deals: Deals
    path: Path | None = None
    """The result file that holds the moves, if there is one."""
    outcomes: Counter[str] = field(default_factory=Counter)
    won: bytearray = field(default_factory=bytearray)
    packed: bytearray = field(default_factory=bytearray)
    """One `_GAME` for each deal."""
    moves: int = 0
    cards: int | None = 0
    """The sum of the foundation cards, or None if a game omits them."""
    replies: Counter[str] = field(default_factory=Counter)
    """The sums of the games' `REPLY_COUNTS`."""

    def add(self, index: int, record: GameRecord) -> None:
        """Count the game of `deals[index]`. Games may be added in any order."""
        missing = max(index + 1 - len(self.won), 0)
        self.won += bytes(missing)
        self.packed += bytes(missing * _GAME.size)
        self.won[index] = record.outcome == "won"
        cards = -1 if record.foundation_cards is None else record.foundation_cards
        outcome = self.header.outcomes.index(record.outcome)
        _GAME.pack_into(self.packed, index * _GAME.size, outcome, cards, len(record.moves))
        self.outcomes[record.outcome] += 1
        self.moves += len(record.moves)
        if self.cards is None or record.foundation_cards is None:
            self.cards = None
        else:
            self.cards += record.foundation_cards
        if record.replies:
            self.replies.update(record.replies)

    @cached_property
    def selection(self) -> Selection:
        return examine(self.header, self.deals)


class Evaluation:
    """The results of an agent or the solver on a set of deals. Printing it gives a report.

    `evaluate_agent`, `solve_deals` and `load_results` return one. It does not keep the moves, which are
    stored only in a result file.

    Attributes:
        name: The agent's name, or `"solver"`.
        rules: The rules that the games were played under.
        deals: The number of deals that were played.
        wins: The number of games that were won.
        win_rate: The fraction of the games that were won.
        ci95: The 95% Wilson score interval of the win rate, as `(low, high)`.
        outcomes: The number of games with each outcome. An agent's outcomes are `"won"`, `"lost"`,
            `"stalled"` (every legal move would repeat a position) and `"truncated"`, and with wrappers also
            `"resigned"` (a wrapper ended the episode). The solver's are `"won"`, `"unwinnable"` and
            `"undecided"`.
        mean_foundation_cards: The mean number of foundation cards at the end of a game, or None if the result
            file omits it.
        mean_moves: The mean number of moves in a game.
        replies: The number of replies in all the games, or None if they were played without `TextInterface`.
        illegal_reply_rate: The fraction of the replies that contained no legal move, or None without replies.
        cut_off_replies: The number of replies that ended at a token limit, or None without `TextInterface`.
        seconds: The wall-clock time of the call that played the games, or None if they were loaded from a
            file.
    """

    def __init__(self, played: PlayedGames, seconds: float | None = None) -> None:
        self._played = played
        self.name: str = "solver" if played.header.agent is None else played.header.agent
        self.rules: Rules = played.header.env.rules
        self.deals: int = len(played.won)
        self.wins: int = played.outcomes["won"]
        self.win_rate: float = self.wins / self.deals
        self.ci95: Interval = self._interval_for(self.wins)
        self.outcomes: dict[str, int] = {name: played.outcomes[name] for name in played.header.outcomes}
        self.mean_foundation_cards: float | None = None if played.cards is None else played.cards / self.deals
        self.mean_moves: float = played.moves / self.deals
        self.replies: int | None = played.replies.get("replies")
        illegal = played.replies["illegal_replies"]
        self.illegal_reply_rate: float | None = illegal / self.replies if self.replies else None
        self.cut_off_replies: int | None = None if self.replies is None else played.replies["cut_off_replies"]
        self.seconds = seconds

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgrade_evaluation(state, PlayedGames)
        # An attribute that the pickle lacks is computed from its games.
        vars(self).update(vars(Evaluation(state["_played"])) | state)

    def _interval_for(self, games: int) -> Interval:
        """The interval of the rate of an outcome that this many games had."""
        effective_games = self._played.selection.effective_games
        if effective_games is None:
            return wilson(games, self.deals)
        return wilson(games / self.deals * effective_games, effective_games)

    @property
    def won(self) -> NDArray[np.bool_]:
        """Whether each game was won, in the order of the deals. The shape is `(deals,)`."""
        return np.array(self._played.won, np.bool_)

    @property
    def notes(self) -> list[str]:
        """Caveats to report with the win rate, such as that the user selected the deals."""
        notes = self.caveats
        if self.training_percent is not None:
            notes.append(f"the run is unfinished: it had trained for {self.training_percent}% of its length")
        return notes

    @property
    def path(self) -> Path | None:
        """The result file that holds the moves, or None if they were not stored."""
        return self._played.path

    @property
    def fault(self) -> str | None:
        """Why these games give no valid win rate, such as a missing or duplicated deal. None if they do."""
        return self._played.selection.fault

    @property
    def has_repeated_decks(self) -> bool:
        """Whether a deck was played more than once, so that the games are not independent."""
        return self._played.selection.effective_games is not None

    @property
    def conditions(self) -> str:
        """A description of the deals, and of every option that differs from its default."""
        options = list_options(unusual_options(self.header))
        return f"{self.deal_description}, with {options}" if options else self.deal_description

    @property
    def deal_description(self) -> str:
        """The deals in words, such as "test deals 0 to 999"."""
        return self._played.selection.description

    @property
    def played_deals(self) -> Deals:
        """The deal numbers or decks, in the order of `won` and `records`. It has a length and is iterable."""
        return self._played.deals

    @property
    def header(self) -> Header:
        """The env, the agent and the requested deals, as the first line of a result file states them."""
        return self._played.header

    @property
    def caveats(self) -> list[str]:
        """Those of the `notes` that concern the deals and how they were played, and not the training."""
        notes = [self.fault, *self._played.selection.notes]
        if self.cut_off_replies:
            notes.append(
                f"{self.cut_off_replies:,} of the {self.replies:,} replies of {self.header.agent} were "
                "cut off at a token limit, so the win rate may understate the model"
            )
        return [note for note in notes if note]

    @property
    def training_percent(self) -> int | None:
        """How much of its length an unfinished training run had trained for. None for any other agent."""
        progress = self.header.details.get("training_progress")
        if isinstance(progress, float) and 0 <= progress < 1:
            return floor(100 * progress)
        return None

    def has_results_of(self, other: "Evaluation") -> bool:
        """Whether each game has the outcome, foundation cards and length of the game of `other`."""
        return bool(self._played.packed) and self._played.packed == other._played.packed

    def records(self) -> list[dict[str, Any]]:
        """Return one dict for each game, in the order of the deals.

        The keys are `deal` (a deal number or a deck), `outcome`, `foundation_cards` (None if it is unknown)
        and `length` (the number of moves).
        """
        if not self._played.packed:
            raise InputError("release 1.0.0 pickled this Evaluation without its games; load its result file")
        return [
            {
                "deal": deal,
                "outcome": self.header.outcomes[outcome],
                "foundation_cards": None if cards < 0 else cards,
                "length": length,
            }
            for deal, (outcome, cards, length) in zip(
                self._played.deals, _GAME.iter_unpack(self._played.packed), strict=True
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the statistics, as `solitaire evaluate --json` prints them."""
        statistics = {name: getattr(self, name) for name in _FIGURES}
        statistics |= {"split": self._played.selection.split, "notes": self.notes}
        if self.replies is not None:
            statistics |= self._played.replies
            statistics["illegal_reply_rate"] = self.illegal_reply_rate
        if self.header.agent is None:
            not_unwinnable = self.deals - self._played.outcomes["unwinnable"]
            statistics["winnable"] = (self.win_rate, not_unwinnable / self.deals)
            statistics["winnable_ci95"] = (self.ci95[0], self._interval_for(not_unwinnable)[1])
        return self.header.to_dict() | statistics

    def __str__(self) -> str:
        statistics = self.to_dict()
        lines = [
            f"{self.name} on {describe_rules(self.rules)}: won {self.wins:,} of {self.deals:,} deals, "
            f"{self.win_rate:.1%} (95% interval {format_interval(self.ci95)})",
            self.conditions,
            ", ".join(f"{outcome} {count:,}" for outcome, count in self.outcomes.items()),
        ]
        if "winnable" in statistics:
            lines.append(
                f"winnable: {format_interval(statistics['winnable'])}, counting the undecided both ways "
                f"(95%: {format_interval(statistics['winnable_ci95'])})"
            )
        elif self._played.cards is not None:
            cards = self.mean_foundation_cards
            lines.append(f"a game on average: {cards:.1f} foundation cards, {self.mean_moves:.1f} moves")
        if self.replies:
            lines.append(f"{self.replies:,} replies, {self.illegal_reply_rate:.1%} without a legal move")
        if USER_DETAILS in self.header.details:
            lines.append(f"details: {self.header.details[USER_DETAILS]}")
        lines += [f"note: {note}" for note in self.notes]
        if self.seconds is not None:
            lines.append(f"took {self.seconds:.1f} s")
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return f"<Evaluation of {printable(self.name)}: {self.wins} of {self.deals} won>"


def load_results(path: StrPath) -> Evaluation:
    """Load the results that a result file states, without replaying the games as `check_results` does."""
    return evaluation_of(path, *read_results(Path(path)))


def evaluation_of(path: StrPath, header: Header, records: Iterable[GameRecord]) -> Evaluation:
    """Build the evaluation of the `records` of the file at `path`."""
    deals = DealList()
    played = PlayedGames(header, deals, Path(path).absolute())
    for index, record in enumerate(records):
        deals.append(record.deal)
        played.add(index, record)
    if not deals:
        raise InputError(f"{path} holds no games")
    return Evaluation(played)
