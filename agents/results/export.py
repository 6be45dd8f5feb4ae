"""`export_results`: the games of a result file as training data, for Minari or for a language model."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from solitaire_env import TEST_DEALS, TRAINING_DEALS
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.engine.checks import InputError, check_choice, check_flag

from ..storage.files import StrPath, locked_output
from ..storage.results import GameRecord, read_results
from .export_chat import ChatExport, export_chat
from .export_minari import check_dataset_id, export_minari, export_options
from .replay import moves_of


def export_results(
    path: StrPath,
    dataset_id: StrPath,
    *,
    format: str = "minari",
    wins_only: bool = False,
    whole_games: bool = False,
    allow_test_deals: bool = False,
    observation: str | None = None,
    menu_size: int | None = None,
    reward: str | None = None,
    text_options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> ChatExport | Any:
    """Export a result file's games as a local Minari dataset, or as conversations for a language model.

    Args:
        path: A result file. Games without moves, such as deals that the solver did not win, are skipped.
        dataset_id: For Minari, a new dataset id such as `solitaire/titan-search-v0`, which is stored in
            `MINARI_DATASETS_PATH` or `~/.minari`. For chat, the JSON Lines file to write, which is gzipped if
            its name ends in `.gz`.
        format: `"minari"`, which needs the `minari` extra, or `"chat"`.
        wins_only: Export only the games that were won.
        whole_games: Export every move. By default, a game that was not won ends where it last made progress:
            with the last move that dealt a row, or raised the number of foundation cards to a new maximum.
        allow_test_deals: Export games of test deals, although an agent that is trained on them can no longer
            be tested on them.
        observation: For Minari: any observation of the env. With `"menu"` or `"features"`, every move that
            was played must be on the menu. The default is the one that the games were played with.
        menu_size: For Minari: the number of rows in the menu. The default is that of the result file.
        reward: For Minari: `"progress"`, `"shaped"` or `"win"`. The default is that of the result file.
        text_options: For chat: the `TextInterface` arguments `show_rules` and `show_moves`.
        overwrite: For chat: replace the file if it exists.

    Returns:
        For Minari, the dataset. Each episode's `infos["action_mask"]` has one mask for each observation. For
            chat, a named tuple of the file's `path` and its numbers of `games` and `replies`.

    Raises:
        FileExistsError: The dataset exists, or the file exists and `overwrite` is not set.
        ValueError: An argument is invalid, there are no games to export, a game cannot be replayed, or
            it has a test deal and `allow_test_deals` is not set.
    """
    check_choice("format", format, ("minari", "chat"))
    if format == "minari":
        if text_options or overwrite:
            raise InputError("the prompt options and overwrite are only for the chat format")
        check_dataset_id(os.fspath(dataset_id))
    elif (observation, menu_size, reward) != (None, None, None):
        raise InputError("observation, menu_size and reward are only for the minari format")
    whole_games = check_flag("whole_games", whole_games)
    allow_test_deals = check_flag("allow_test_deals", allow_test_deals)
    header, records = read_results(Path(path))
    chosen = _games_to_export(path, records, wins_only, whole_games, allow_test_deals)
    first = next(chosen, None)
    if first is None:
        raise InputError(f"{path} has no games to export")
    games = chain([first], chosen)
    if format == "minari":
        options = export_options(header.env.options, observation, menu_size, reward)
        exported = export_minari(header, games, os.fspath(dataset_id), options)
    else:
        with locked_output(Path(dataset_id), overwrite, source=path):
            exported = export_chat(header, games, Path(dataset_id), text_options or {})
    has_menu = observation is not None and bool(OBSERVATIONS[observation].menu_size)
    hides_stock = format == "chat" or has_menu
    if header.env.options.perfect_information and hides_stock:
        reason = "saw the stock, so its moves use hidden cards that the export does not show"
        warnings.warn(f"{header.agent or 'the solver'} {reason}", stacklevel=2)
    return exported


def _games_to_export(
    path: StrPath, records: Iterator[GameRecord], wins_only: bool, whole_games: bool, allow_test_deals: bool
) -> Iterator[GameRecord]:
    for record in records:
        is_won = record.outcome == "won"
        if wins_only and not is_won:
            continue
        if not allow_test_deals:
            _check_not_test_deal(path, record)
        game = record if is_won or whole_games else _until_last_progress(record)
        if game.moves:
            yield game


def _check_not_test_deal(path: StrPath, record: GameRecord) -> None:
    if isinstance(record.deal, int) and record.deal in TEST_DEALS:
        raise InputError(
            f"{path} has test deal {record.deal}, and an agent that is trained on test deals cannot be "
            f"tested on them. Play training deals, which begin at number {TRAINING_DEALS.start}, or pass "
            "`allow_test_deals=True`"
        )


def _until_last_progress(record: GameRecord) -> GameRecord:
    """Cut off the moves that an agent makes when it has nothing left to try."""
    cards = most_cards = end = 0
    for number, move in enumerate(moves_of(record), start=1):
        if move.target == "foundation":
            cards += 1
        elif move.source == "foundation":
            cards -= 1
        if move.source == "stock" or cards > most_cards:
            end = number
        most_cards = max(most_cards, cards)
    return dataclasses.replace(record, moves=record.moves[:end], foundation_cards=None)
