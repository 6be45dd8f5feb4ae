"""`Analysis`: a result file's win rate with the luck taken out, and where its agent loses."""

from typing import Any, NamedTuple

import numpy as np

from solitaire_env.engine.rules import describe_rules
from solitaire_env.features.measures import Floats

from ..evaluation.statistics import Interval
from ..evaluation.summary import Evaluation
from ..storage.deal_list import Deal
from ..terminal import format_table, printable
from .adjustment import Numbers, adjust, is_far_from_zero, luck_interval, mean_interval

_GAMES_NAMED = 10


class Mistake(NamedTuple):
    """A round in which the search's plan was clearly better than the agent's."""

    place: int
    """The game's place in the file, from 0."""
    round: int
    loss: float


class Analysis:
    """The luck and the losses in a set of games. `print` gives the report.

    Luck and loss are differences in win probability.

    Attributes:
        evaluation: The plain figures.
        luck: The mean luck of a game, before any coefficient.
        luck_ci95: Its 95% interval, or None for a single game.
        too_lucky: Whether the luck is further above zero than chance explains, as it is for an agent that
            knows the stock.
        withheld: Why there is no adjusted rate, or None if there is one.
        adjusted_win_rate: The win rate with the luck taken out, or None if it is withheld.
        adjusted_ci95: Its 95% interval, or None likewise.
        coefficient: The share of a game's luck that is subtracted from its result, or None likewise.
        variance_ratio: How many plain games an adjusted game is worth, or None likewise.
        round_losses: The mean loss of each round before the endgame, over all games.
        endgame_loss: The share of all games whose endgame was winnable and not won.
    """

    def __init__(
        self, evaluation: Evaluation, luck: Numbers, losses: Floats, mistakes: list[Mistake], samples: int
    ) -> None:
        self.evaluation = evaluation
        self._luck = luck
        self._losses = losses
        self._mistakes = mistakes
        self._samples = samples
        self.luck = float(luck.mean())
        self.luck_ci95 = luck_interval(luck)
        is_far = is_far_from_zero(luck)
        self.too_lucky = is_far and self.luck > 0
        self.withheld = _reason_to_withhold(evaluation, self.luck if is_far else 0)
        self._adjustment = adjustment = None if self.withheld else adjust(evaluation.won, luck)
        self.adjusted_win_rate = adjustment.win_rate if adjustment else None
        self.adjusted_ci95 = adjustment.ci95 if adjustment else None
        self.coefficient = adjustment.coefficient if adjustment else None
        self.variance_ratio = adjustment.variance_ratio if adjustment else None
        means: list[float] = losses.mean(axis=0, dtype=np.float64).tolist()
        *self.round_losses, self.endgame_loss = means

    @property
    def deals(self) -> int:
        return self.evaluation.deals

    @property
    def win_rate(self) -> float:
        """The plain win rate."""
        return self.evaluation.win_rate

    @property
    def ci95(self) -> Interval:
        """The plain win rate's 95% interval."""
        return self.evaluation.ci95

    @property
    def mistakes(self) -> list[dict[str, Any]]:
        """The largest mistakes before the endgame, the largest first: `deal`, `index`, `round` and `loss`."""
        deals = self._deals_at([mistake.place for mistake in self._mistakes])
        return [
            {"deal": deal, "index": mistake.place, "round": mistake.round, "loss": mistake.loss}
            for deal, mistake in zip(deals, self._mistakes, strict=True)
        ]

    @property
    def missed_endgames(self) -> list[Deal]:
        """The deals whose endgame was winnable and not won."""
        return self._deals_at(self._missed_places())

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must know."""
        notes = list(self.evaluation.notes)
        if self.withheld:
            notes.append(f"there is no adjusted rate, because {self.withheld}")
        elif not self.coefficient:
            notes.append("the games are too few or too alike to fit the luck to, so nothing is subtracted")
        return notes

    def records(self) -> list[dict[str, Any]]:
        """A dict for each game: `deal`, `won`, `luck`, `adjusted` (None if it is withheld) and `loss`."""
        adjusted = self._adjustment.results.tolist() if self._adjustment else [None] * self.deals
        losses = self._losses.sum(axis=1).tolist()
        columns = self.evaluation._deals, self.evaluation.won.tolist(), self._luck.tolist(), adjusted, losses
        keys = "deal", "won", "luck", "adjusted", "loss"
        return [dict(zip(keys, game, strict=True)) for game in zip(*columns, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """The plain figures and these, as `--json` prints them."""
        names = (
            *("adjusted_win_rate", "adjusted_ci95", "luck", "luck_ci95", "too_lucky", "withheld"),
            *("coefficient", "variance_ratio", "round_losses", "endgame_loss", "mistakes", "missed_endgames"),
            "notes",
        )
        figures = {name: getattr(self, name) for name in names}
        return self.evaluation.to_dict() | figures | {"samples": self._samples}

    def __str__(self) -> str:
        evaluation = self.evaluation
        lines = [
            printable(f"{evaluation.name} on {describe_rules(evaluation.rules)}, {evaluation._conditions()}"),
            f"plain win rate:    {self.win_rate:.1%} {_in_brackets(self.ci95)}, "
            f"{evaluation.wins:,} of {self.deals:,} deals",
            f"adjusted for luck: {self._adjusted_text()}",
            f"luck of a game:    {self.luck:+.1%} {_in_brackets(self.luck_ci95, '+')}".rstrip(),
            "",
            format_table(["round", "mean loss", "95% interval"], self._loss_rows()),
            "",
            f"largest mistakes:{self._mistakes_text()}",
            f"endgames that were winnable and not won: {self._missed_text()}",
            *(printable(f"note: {note}") for note in self.notes),
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Analysis of {printable(self.evaluation.name)}: {self.deals} games>"

    def _adjusted_text(self) -> str:
        if self._adjustment is None:
            return "withheld"
        _, _, rate, interval, ratio = self._adjustment
        return f"{rate:.1%} {_in_brackets(interval)}, worth {ratio:.1f} times as many games"

    def _loss_rows(self) -> list[list[str]]:
        names = [*map(str, range(1, len(self.round_losses) + 1)), "endgame", "whole game"]
        rows = []
        for name, losses in zip(names, [*self._losses.T, self._losses.sum(axis=1)], strict=True):
            interval = mean_interval(losses.astype(np.float64))
            span = "" if interval is None else f"{interval[0]:.1%} to {interval[1]:.1%}"
            rows.append([name, f"{losses.mean():.1%}", span])
        return rows

    def _mistakes_text(self) -> str:
        lines = [
            f"\n  {_name_game(one['deal'], one['index'])}, round {one['round']}: {one['loss']:.1%}"
            for one in self.mistakes
        ]
        return "".join(lines) or " none found"

    def _missed_text(self) -> str:
        places = self._missed_places()
        first = places[:_GAMES_NAMED]
        names = ", ".join(map(_name_game, self._deals_at(first), first))
        more = ", ..." if len(places) > len(first) else ""
        return f"{len(places):,}\n  {names}{more}" if places else "none"

    def _missed_places(self) -> list[int]:
        places: list[int] = np.flatnonzero(self._losses[:, -1]).tolist()
        return places

    def _deals_at(self, places: list[int]) -> list[Deal]:
        wanted = set(places)
        deals = {place: deal for place, deal in enumerate(self.evaluation._deals) if place in wanted}
        return [deals[place] for place in places]


def _reason_to_withhold(evaluation: Evaluation, unexplained_luck: float) -> str | None:
    """Luck has mean zero only for an agent that cannot see the stock, on deals that nobody chose."""
    header = evaluation._header
    reasons = []
    if unexplained_luck:
        kind = "lucky" if unexplained_luck > 0 else "unlucky"
        reasons.append(f"the games are too {kind} for chance (was the stock known, or were deals chosen?)")
    if header.env.options.perfect_information:
        reasons.append("the player was shown the stock (perfect_information)")
    if header.first_deal is None:
        reasons.append("the deals were chosen, and were not asked for as a range")
    return "; and ".join(reasons) or None


def _in_brackets(interval: Interval | None, sign: str = "") -> str:
    return "" if interval is None else f"(95% interval {interval[0]:{sign}.1%} to {interval[1]:{sign}.1%})"


def _name_game(deal: Deal, place: int) -> str:
    return f"deal {deal}" if isinstance(deal, int) else f"the game at index {place}"
