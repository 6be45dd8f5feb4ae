"""`export_results`: a result file's games as training data."""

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
    """Turn a result file's games into a local Minari dataset, or into conversations for a language model.

    Args:
        path: A result file. Games without moves, as the solver leaves, are passed over.
        dataset_id: For Minari, a new id such as `solitaire/titan-search-v0`. For chat, the JSON Lines file to
            write, gzipped if its name ends in `.gz`.
        format: `"minari"`, which needs the `minari` extra, or `"chat"`.
        wins_only: Leave out the games that were not won.
        observation: For Minari: `"board"`, `"onehot"` or `"menu"`, which must list every move played.
        menu_size: For Minari: the menu's rows.
        reward: For Minari: `"progress"`, `"shaped"` or `"win"`. These three default to those of the file.
        text_options: For chat: `show_rules` and `show_moves`, as `TextInterface` takes them.
        overwrite: For chat: replace an existing file.

    Returns:
        The Minari dataset, in which each episode's `infos["action_mask"]` has a mask for each observation.
        For chat, a named tuple of the file's `path` and its numbers of `games` and `replies`.
    """
    check_choice("format", format, ("minari", "chat"))
    if format == "minari":
        if text_options or overwrite:
            raise InputError("the options for prompts, and overwrite, are for the chat format")
        name = check_dataset_id(os.fspath(dataset_id))
        return export_minari(*_chosen_games(path, wins_only), name, observation, menu_size, reward)
    if (observation, menu_size, reward) != (None, None, None):
        raise InputError("observation, menu_size and reward are for the minari format")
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
