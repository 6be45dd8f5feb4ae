"""`Evaluation`: the summary statistics of a set of games."""

import struct
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from math import floor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import describe_rules

from ..storage.deal_list import DealList
from ..storage.files import StrPath
from ..storage.results import USER_DETAILS, GameRecord, Header, read_results
from ..terminal import printable
from .deals import Deals
from .selection import Selection, examine, list_options, unusual_options
from .statistics import Interval, format_interval, wilson

_GAME = struct.Struct("<BbI")
"""One packed game: the index of its outcome, its foundation cards (−1 if unknown), and its length."""


class Evaluation:
    """The results of an agent or the solver on a set of deals. Printing it gives a report.

    `evaluate_agent`, `solve_deals` and `load_results` return one. It does not keep the moves, which are
    stored only in a result file.

    Attributes:
        name: The agent's name, or `"solver"`.
        seconds: The wall-clock time of the call that played the games, or None if they were loaded from a
            file.
    """

    _games: bytes | bytearray = b""  # Pickles from release 1.0.0 lack this attribute.
    _path: Path | None = None
    """The result file that holds the moves, if there is one."""
    _replies: int | None = None
    _illegal_replies = 0

    def __init__(self, header: Header, deals: Deals) -> None:
        self._header = header
        self._deals = deals
        self._outcomes: Counter[str] = Counter(dict.fromkeys(header.outcomes, 0))
        self._won = bytearray()
        self._games = bytearray()
        self._moves = 0
        self._cards: int | None = 0
        self.name = "solver" if header.agent is None else header.agent
        self.seconds: float | None = None

    @property
    def rules(self) -> Rules:
        """The rules that the games were played under."""
        return self._header.env.rules

    @property
    def deals(self) -> int:
        """The number of deals that were played."""
        return len(self._won)

    @property
    def wins(self) -> int:
        """The number of games that were won."""
        return self._outcomes["won"]

    @property
    def won(self) -> NDArray[np.bool_]:
        """Whether each game was won, in the order of the deals. The shape is `(deals,)`."""
        return np.array(self._won, np.bool_)

    @property
    def win_rate(self) -> float:
        """The fraction of the games that were won."""
        return self.wins / self.deals

    @property
    def ci95(self) -> Interval:
        """The 95% Wilson score interval of the win rate, as `(low, high)`."""
        return wilson(self.wins, self.deals)

    @property
    def outcomes(self) -> dict[str, int]:
        """The number of games with each outcome.

        An agent's outcomes are `"won"`, `"lost"`, `"stalled"` (every legal move would repeat a position) and
        `"truncated"`, and with wrappers also `"resigned"` (a wrapper ended the episode). The solver's are
        `"won"`, `"unwinnable"` and `"undecided"`.
        """
        return dict(self._outcomes)

    @property
    def mean_foundation_cards(self) -> float | None:
        """The mean number of foundation cards at the end of a game, or None if the result file omits it."""
        return None if self._cards is None else self._cards / self.deals

    @property
    def mean_moves(self) -> float:
        """The mean number of moves in a game."""
        return self._moves / self.deals

    @property
    def replies(self) -> int | None:
        """The number of replies in all the games, or None if they were played without a `TextInterface`."""
        return self._replies

    @property
    def illegal_reply_rate(self) -> float | None:
        """The fraction of the replies that contained no legal move, or None if there were no replies."""
        return self._illegal_replies / self._replies if self._replies else None

    @property
    def notes(self) -> list[str]:
        """Caveats to report with the win rate, such as that the user selected the deals."""
        percent = self.training_percent
        unfinished = f"the run is unfinished: it had trained for {percent}% of its length"
        return self._deal_notes + ([] if percent is None else [unfinished])

    @property
    def training_percent(self) -> int | None:
        """How much of its length an unfinished training run had trained for. None for any other agent."""
        progress = self._header.details.get("training_progress")
        return floor(100 * progress) if isinstance(progress, float) and 0 <= progress < 1 else None

    @property
    def _deal_notes(self) -> list[str]:
        return [note for note in (self._selection.fault, *self._selection.notes) if note]

    def records(self) -> list[dict[str, Any]]:
        """Return one dict for each game, in the order of the deals.

        Returns:
            Dicts with the keys `deal` (a deal number or a deck), `outcome`, `foundation_cards` (None if it is
                unknown) and `length` (the number of moves).

        Raises:
            ValueError: This object was pickled by release 1.0.0, which did not keep these data.
        """
        if not self._games:
            raise InputError("release 1.0.0 pickled this Evaluation without its games; load its result file")
        return [
            {
                "deal": deal,
                "outcome": self._header.outcomes[outcome],
                "foundation_cards": None if cards < 0 else cards,
                "length": length,
            }
            for deal, (outcome, cards, length) in zip(
                self._deals, _GAME.iter_unpack(self._games), strict=True
            )
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the settings and the statistics, as `solitaire evaluate --json` prints them."""
        statistics: dict[str, Any] = {
            "deals": self.deals,
            "wins": self.wins,
            "win_rate": self.win_rate,
            "ci95": self.ci95,
            "outcomes": self.outcomes,
            "mean_foundation_cards": self.mean_foundation_cards,
            "mean_moves": self.mean_moves,
            "seconds": self.seconds,
            "split": self._selection.split,
            "notes": self.notes,
        }
        if self.replies is not None:
            statistics["replies"] = self.replies
            statistics["illegal_replies"] = self._illegal_replies
            statistics["illegal_reply_rate"] = self.illegal_reply_rate
        if self._header.agent is None:
            not_unwinnable = self.deals - self._outcomes["unwinnable"]
            statistics["winnable"] = (self.win_rate, not_unwinnable / self.deals)
            statistics["winnable_ci95"] = (self.ci95[0], wilson(not_unwinnable, self.deals)[1])
        return self._header.to_dict() | statistics

    def __str__(self) -> str:
        statistics = self.to_dict()
        lines = [
            f"{self.name} on {describe_rules(self.rules)}: won {self.wins:,} of {self.deals:,} deals, "
            f"{self.win_rate:.1%} (95% interval {format_interval(self.ci95)})",
            self._conditions(),
            ", ".join(f"{outcome} {count:,}" for outcome, count in self._outcomes.items()),
        ]
        if "winnable" in statistics:
            lines.append(
                f"winnable: {format_interval(statistics['winnable'])}, counting the undecided both ways "
                f"(95%: {format_interval(statistics['winnable_ci95'])})"
            )
        elif self._cards is not None:
            cards = self.mean_foundation_cards
            lines.append(f"a game on average: {cards:.1f} foundation cards, {self.mean_moves:.1f} moves")
        if self.replies:
            lines.append(f"{self.replies:,} replies, {self.illegal_reply_rate:.1%} without a legal move")
        if USER_DETAILS in self._header.details:
            lines.append(f"details: {self._header.details[USER_DETAILS]}")
        lines += [f"note: {note}" for note in self.notes]
        if self.seconds is not None:
            lines.append(f"took {self.seconds:.1f} s")
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return f"<Evaluation of {printable(self.name)}: {self.wins} of {self.deals} won>"

    @cached_property
    def _selection(self) -> Selection:
        return examine(self._header, self._deals)

    def _conditions(self) -> str:
        """Describe the deals, and every option that differs from its default."""
        options = list_options(unusual_options(self._header))
        return self._selection.description + (f", with {options}" if options else "")

    def _add(self, record: GameRecord) -> None:
        self._outcomes[record.outcome] += 1
        self._won.append(record.outcome == "won")
        cards = -1 if record.foundation_cards is None else record.foundation_cards
        self._games += _GAME.pack(self._header.outcomes.index(record.outcome), cards, len(record.moves))
        self._moves += len(record.moves)
        if record.replies is not None:
            self._replies = (self._replies or 0) + record.replies
            self._illegal_replies += record.illegal_replies or 0
        if self._cards is None or record.foundation_cards is None:
            self._cards = None
        else:
            self._cards += record.foundation_cards


def load_results(path: StrPath) -> Evaluation:
    """Load the results that a result file states, without replaying the games as `check_results` does.

    Args:
        path: A result file, as `evaluate_agent` or `solve_deals` writes it with `out`.

    Returns:
        The evaluation of the file's games.

    Raises:
        ValueError: The file is not a valid result file, or contains no games.
    """
    return summarise(path, *read_results(Path(path)))


def summarise(path: StrPath, header: Header, records: Iterable[GameRecord]) -> Evaluation:
    """Build the evaluation of the `records` of the file at `path`."""
    deals = DealList()
    evaluation = Evaluation(header, deals)
    evaluation._path = Path(path).absolute()
    for record in records:
        deals.append(record.deal)
        evaluation._add(record)
    if not evaluation.deals:
        raise InputError(f"{path} holds no games")
    return evaluation
