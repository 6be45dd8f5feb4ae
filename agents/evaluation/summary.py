"""`Evaluation`: the figures of a set of games."""

import struct
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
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
from .statistics import Interval, wilson

_GAME = struct.Struct("<BbI")
"""What is kept of a game: its outcome's place among the outcomes, foundation cards or −1, and length."""


class Evaluation:
    """What an agent or the solver did on a set of deals. `print` gives the report.

    Attributes:
        name: The agent's name, or `"solver"`.
        seconds: How long this call played, or None if the games were read from a file.
    """

    _games: bytes | bytearray = b""  # for one that release 1.0.0 pickled
    _path: Path | None = None
    """The result file that holds the moves, if there is one."""
    _replies: int | None = None
    _illegal_replies = 0

    def __init__(self, header: Header, deals: Deals) -> None:
        self._header, self._deals = header, deals
        self._outcomes: Counter[str] = Counter(dict.fromkeys(header.outcomes, 0))
        self._won, self._games = bytearray(), bytearray()
        self._moves = 0
        self._cards: int | None = 0
        self.name = "solver" if header.agent is None else header.agent
        self.seconds: float | None = None

    @property
    def rules(self) -> Rules:
        return self._header.env.rules

    @property
    def deals(self) -> int:
        return len(self._won)

    @property
    def wins(self) -> int:
        return self._outcomes["won"]

    @property
    def won(self) -> NDArray[np.bool_]:
        """For each deal in order, whether it was won."""
        return np.array(self._won, np.bool_)

    @property
    def win_rate(self) -> float:
        return self.wins / self.deals

    @property
    def ci95(self) -> Interval:
        """The win rate's 95% Wilson interval."""
        return wilson(self.wins, self.deals)

    @property
    def outcomes(self) -> dict[str, int]:
        return dict(self._outcomes)

    @property
    def mean_foundation_cards(self) -> float | None:
        """None if a file does not say."""
        return None if self._cards is None else self._cards / self.deals

    @property
    def mean_moves(self) -> float:
        return self._moves / self.deals

    @property
    def replies(self) -> int | None:
        """The number of replies in all the games, or None if they were played without a `TextInterface`."""
        return self._replies

    @property
    def illegal_reply_rate(self) -> float | None:
        """The share of the replies that had no legal move, or None if there were no replies."""
        return self._illegal_replies / self._replies if self._replies else None

    @property
    def notes(self) -> list[str]:
        """What a reader of the win rate must know, such as that the deals were chosen."""
        fault = self._selection.fault
        return [*([fault] if fault else []), *self._selection.notes]

    def records(self) -> list[dict[str, Any]]:
        """A dict for each game: `deal` (a number or a deck), `outcome`, `foundation_cards` and `length`."""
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
        """All of it, as `--json` prints it."""
        figures: dict[str, Any] = {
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
            figures["replies"] = self.replies
            figures["illegal_replies"] = self._illegal_replies
            figures["illegal_reply_rate"] = self.illegal_reply_rate
        if self._header.agent is None:
            most = self.deals - self._outcomes["unwinnable"]
            figures["winnable"] = (self.win_rate, most / self.deals)
            figures["winnable_ci95"] = (self.ci95[0], wilson(most, self.deals)[1])
        return self._header.to_dict() | figures

    def __str__(self) -> str:
        figures, (low, high) = self.to_dict(), self.ci95
        lines = [
            f"{self.name} on {describe_rules(self.rules)}: won {self.wins:,} of {self.deals:,} deals, "
            f"{self.win_rate:.1%} (95% interval {low:.1%} to {high:.1%})",
            self._conditions(),
            ", ".join(f"{outcome} {count:,}" for outcome, count in self._outcomes.items()),
        ]
        if "winnable" in figures:
            span = "winnable: {:.1%} to {:.1%}, counting the undecided both ways (95%: {:.1%} to {:.1%})"
            lines.append(span.format(*figures["winnable"], *figures["winnable_ci95"]))
        elif self._cards is not None:
            cards = self.mean_foundation_cards
            lines.append(f"a game on average: {cards:.1f} foundation cards, {self.mean_moves:.1f} moves")
        if self.replies:
            lines.append(f"{self.replies:,} replies, {self.illegal_reply_rate:.1%} without a legal move")
        if USER_DETAILS in self._header.details:
            lines.append(f"details: {self._header.details[USER_DETAILS]}")
        lines += [f"note: {note}" for note in self.notes]
        lines += [] if self.seconds is None else [f"took {self.seconds:.1f} s"]
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return f"<Evaluation of {printable(self.name)}: {self.wins} of {self.deals} won>"

    @cached_property
    def _selection(self) -> Selection:
        return examine(self._header, self._deals)

    def _conditions(self) -> str:
        """The deals, and every option that is not the default."""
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
    """The figures that a result file claims. `check_results` replays them."""
    return summarise(path, *read_results(Path(path)))


def summarise(path: StrPath, header: Header, records: Iterable[GameRecord]) -> Evaluation:
    evaluation = Evaluation(header, deals := DealList())
    evaluation._path = Path(path).absolute()
    for record in records:
        deals.append(record.deal)
        evaluation._add(record)
    if not evaluation.deals:
        raise InputError(f"{path} holds no games")
    return evaluation
