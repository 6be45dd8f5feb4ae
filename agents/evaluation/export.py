"""`export_results`: converting the games of a result file to training data."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from solitaire_env.engine.checks import InputError, check_choice

from ..storage.files import StrPath
from ..storage.results import GameRecord, Header, read_results
from .export_chat import export_chat
from .export_minari import check_dataset_id, export_minari


def export_results(
    path: StrPath,
    dataset_id: StrPath,
    *,
    format: str = "minari",
    wins_only: bool = False,
    observation: str | None = None,
    menu_size: int | None = None,
    reward: str | None = None,
    text_options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Any:
    """Export a result file's games as a local Minari dataset, or as conversations for a language model.

    Args:
        path: A result file. Games without moves, such as deals that the solver did not win, are skipped.
        dataset_id: For Minari, a new dataset id such as `solitaire/titan-search-v0`. For chat, the JSON Lines
            file to write, which is gzipped if its name ends in `.gz`.
        format: `"minari"`, which needs the `minari` extra, or `"chat"`.
        wins_only: Export only the games that were won.
        observation: For Minari: `"board"`, `"onehot"` or `"menu"`. With `"menu"`, every move that was played
            must be on the menu. The default is the observation that the games were played with.
        menu_size: For Minari: the number of rows in the menu. The default is that of the result file.
        reward: For Minari: `"progress"`, `"shaped"` or `"win"`. The default is that of the result file.
        text_options: For chat: the `TextInterface` arguments `show_rules` and `show_moves`.
        overwrite: For chat: replace the file if it exists.

    Returns:
        For Minari, the dataset. Each episode's `infos["action_mask"]` has one mask for each observation. For
            chat, a named tuple of the file's `path` and its numbers of `games` and `replies`.

    Raises:
        FileExistsError: The dataset exists, or the file exists and `overwrite` is not set.
        ImportError: The format is `"minari"`, and the `minari` extra is not installed.
        ValueError: An argument is invalid, there are no games to export, or a game cannot be replayed.
    """
    check_choice("format", format, ("minari", "chat"))
    if format == "minari":
        if text_options or overwrite:
            raise InputError("the prompt options and overwrite are only for the chat format")
        name = check_dataset_id(os.fspath(dataset_id))
        return export_minari(*_chosen_games(path, wins_only), name, observation, menu_size, reward)
    if (observation, menu_size, reward) != (None, None, None):
        raise InputError("observation, menu_size and reward are only for the minari format")
    out = Path(dataset_id)
    if out.exists() and out.samefile(path):
        raise InputError(f"{out} is the result file itself; name another file to write")
    return export_chat(*_chosen_games(path, wins_only), out, text_options or {}, overwrite)


def _chosen_games(path: StrPath, wins_only: bool) -> tuple[Header, Iterator[GameRecord]]:
    header, records = read_results(Path(path))
    chosen = (record for record in records if record.moves and (record.outcome == "won" or not wins_only))
    first = next(chosen, None)
    if first is None:
        raise InputError(f"{path} has no games to export")
    return header, chain([first], chosen)
