"""`Analysis`: a result file's luck-adjusted win rate, and the rounds in which its agent loses most."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.engine.rules import describe_rules
from solitaire_env.features.declarations import Floats

from ..results.adjustment import adjust, is_far_from_zero, luck_interval
from ..results.intervals import Interval, Numbers, format_interval, mean_interval
from ..results.summary import Evaluation
from ..storage.deals import Deal
from ..terminal import format_table, printable

_GAMES_LISTED = 10
_FIGURES = (
    "adjusted_win_rate",
    "adjusted_ci95",
    "luck",
    "luck_ci95",
    "too_lucky",
    "withheld",
    "coefficient",
    "variance_ratio",
    "round_losses",
    "endgame_loss",
    "mistakes",
    "missed_endgames",
    "notes",
)


class Mistake(NamedTuple):
    """A round in which the search's plan was clearly better than the agent's."""

    game_index: int
    """The game's zero-based index in the file."""
    round: int
    loss: float


class Analysis:
    """The luck and the losses in a set of games, from `analyse_results`. Printing it gives a report.

    Attributes:
        evaluation: The results without any adjustment.
        luck: The mean luck of a game, before it is multiplied by the coefficient.
        luck_ci95: The 95% interval of `luck`, or None for a single game and for repeated decks.
        too_lucky: Whether the luck is further above zero than chance explains, as it is for an agent that
            knows the stock.
        withheld: The reason why there is no adjusted win rate, or None if there is one. With a reason, the
            next four attributes are None.
        adjusted_win_rate: The win rate after the luck is subtracted.
        adjusted_ci95: The 95% interval of `adjusted_win_rate`.
        coefficient: The control variate's coefficient: the multiple of a game's luck that is subtracted from
            its result, averaged over the games.
        variance_ratio: The variance of the plain results divided by that of the adjusted results. One
            adjusted game gives as much precision as this many plain games.
        round_losses: The mean loss of each round before the endgame, over all games.
        endgame_loss: The fraction of all games whose endgame was winnable and not won. A round that the step
            limit ended before its 1,000th move has no loss, here and in `round_losses`.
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
        are_independent = not evaluation.has_repeated_decks
        self.luck_ci95 = luck_interval(luck) if are_independent else None
        is_far = are_independent and is_far_from_zero(luck)
        self.too_lucky = is_far and self.luck > 0
        self.withheld = _reason_to_withhold(evaluation, self.luck if is_far else 0)
        self._adjustment = None if self.withheld else adjust(evaluation.won, luck)
        self.adjusted_win_rate: float | None = None
        self.adjusted_ci95: Interval | None = None
        self.coefficient: float | None = None
        self.variance_ratio: float | None = None
        if self._adjustment is not None:
            self.adjusted_win_rate = self._adjustment.win_rate
            self.adjusted_ci95 = self._adjustment.ci95
            self.coefficient = self._adjustment.coefficient
            self.variance_ratio = self._adjustment.variance_ratio
        means: list[float] = losses.mean(axis=0, dtype=np.float64).tolist()
        self.round_losses = means[:-1]
        self.endgame_loss = means[-1]

    @property
    def deals(self) -> int:
        """The number of games that were analysed."""
        return self.evaluation.deals

    @property
    def win_rate(self) -> float:
        """The win rate without any adjustment."""
        return self.evaluation.win_rate

    @property
    def ci95(self) -> Interval:
        """The 95% Wilson score interval of `win_rate`."""
        return self.evaluation.ci95

    @property
    def mistakes(self) -> list[dict[str, Any]]:
        """Up to ten of the largest mistakes before the endgame, in descending order of loss.

        Each is a dict of `deal` (a deal number or a deck), `index` (the game's zero-based index in the file),
        `round` (counted from 1) and `loss`.
        """
        return [
            {"deal": self._deals[index], "index": index, "round": number, "loss": loss}
            for index, number, loss in self._mistakes
        ]

    @property
    def missed_endgames(self) -> list[Deal]:
        """The deal numbers or decks of the games whose endgame was winnable and not won."""
        return [self._deals[index] for index in np.flatnonzero(self._losses[:, -1])]

    @property
    def notes(self) -> list[str]:
        """Caveats to report with the results, such as why there is no adjusted win rate."""
        notes = list(self.evaluation.notes)
        if truncated := self.evaluation.outcomes.get("truncated"):
            notes.append(
                f"the step limit ended {truncated:,} games; a last round under 1,000 moves is no loss"
            )
        if self.withheld:
            notes.append(f"there is no adjusted rate, because {self.withheld}")
        elif not self.coefficient:
            notes.append(
                "the games are too few or too similar to fit a coefficient, so no luck is subtracted"
            )
        return notes

    def records(self) -> list[dict[str, Any]]:
        """Return one dict for each game, in the order of the file.

        The keys are `deal`, `won`, `luck`, `adjusted` (the luck-adjusted result, or None if it is withheld)
        and `loss` (the sum over all rounds).
        """
        columns: dict[str, Iterable[Any]] = {
            "deal": self._deals,
            "won": self.evaluation.won.tolist(),
            "luck": self._luck.tolist(),
            "adjusted": self._adjustment.results.tolist() if self._adjustment else [None] * self.deals,
            "loss": self._losses.sum(axis=1).tolist(),
        }
        return [dict(zip(columns, game, strict=True)) for game in zip(*columns.values(), strict=True)]

    def to_dict(self) -> dict[str, Any]:
        """Return the evaluation and its analysis, as `solitaire analyse --json` prints them."""
        figures = {name: getattr(self, name) for name in _FIGURES}
        return self.evaluation.to_dict() | figures | {"samples": self._samples}

    def __str__(self) -> str:
        evaluation = self.evaluation
        conditions = evaluation.conditions
        adjusted = "withheld"
        if self._adjustment:
            adjusted = (
                f"{self.adjusted_win_rate:.1%} {_in_brackets(self.adjusted_ci95)}, "
                f"worth {self.variance_ratio:.1f} times as many games"
            )
        lines = [
            printable(f"{evaluation.name} on {describe_rules(evaluation.rules)}, {conditions}"),
            f"plain win rate:    {self.win_rate:.1%} {_in_brackets(self.ci95)}, "
            f"{evaluation.wins:,} of {self.deals:,} deals",
            f"adjusted for luck: {adjusted}",
            f"luck of a game:    {self.luck:+z.1%} {_in_brackets(self.luck_ci95, '+')}".rstrip(),
            "",
            format_table(["round", "mean loss", "95% interval"], self._loss_rows()),
            "",
            "largest mistakes:" if self._mistakes else "largest mistakes: none found",
        ]
        for index, number, loss in self._mistakes:
            lines.append(f"  {self._name_game(index)}, round {number}: {loss:.1%}")
        missed = np.flatnonzero(self._losses[:, -1]).tolist()
        missed_count = f"{len(missed):,}" if missed else "none"
        lines.append(f"endgames that were winnable and not won: {missed_count}")
        if missed:
            more = ", ..." if len(missed) > _GAMES_LISTED else ""
            names = ", ".join(self._name_game(index) for index in missed[:_GAMES_LISTED])
            lines.append(f"  {names}{more}")
        lines += [printable(f"note: {note}") for note in self.notes]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Analysis of {printable(self.evaluation.name)}: {self.deals} games>"

    def _loss_rows(self) -> list[list[str]]:
        names = [*map(str, range(1, len(self.round_losses) + 1)), "endgame", "whole game"]
        rows = []
        for name, losses in zip(names, [*self._losses.T, self._losses.sum(axis=1)], strict=True):
            interval = None
            if not self.evaluation.has_repeated_decks:
                interval = mean_interval(losses.astype(np.float64))
            rows.append([name, f"{losses.mean():z.1%}", format_interval(interval) if interval else ""])
        return rows

    def _name_game(self, index: int) -> str:
        deal = self._deals[index]
        return f"deal {deal}" if isinstance(deal, int) else f"the game at index {index}"

    @cached_property
    def _deals(self) -> list[Deal]:
        return list(self.evaluation.played_deals)


def _reason_to_withhold(evaluation: Evaluation, unexplained_luck: float) -> str | None:
    """Return why the adjusted win rate would be biased, or None.

    Luck has mean zero only if the agent cannot see the stock and the user did not select the deals.
    """
    header = evaluation.header
    reasons = []
    if unexplained_luck:
        kind = "lucky" if unexplained_luck > 0 else "unlucky"
        reasons.append(f"the games are too {kind} for chance (was the stock known, or were deals chosen?)")
    if header.env.options.perfect_information:
        reasons.append("the player was shown the stock (perfect_information)")
    if header.first_deal is None:
        reasons.append("the deals were chosen, and were not requested as a range")
    return "; and ".join(reasons) or None


def _in_brackets(interval: Interval | None, sign: str = "") -> str:
    return "" if interval is None else f"(95% interval {format_interval(interval, sign)})"
