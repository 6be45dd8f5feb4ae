"""The `export` command."""

import warnings
from functools import partial
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from ..results.export import export_results
from ..results.export_chat import ChatExport
from ..terminal import printable
from . import options as o

_for_minari = partial(o.option, "Minari")
_for_chat = partial(o.option, "Chat")


class ExportFlags(NamedTuple):
    format: Annotated[str, Option(help="'minari', or 'chat' for language models.")] = "minari"
    wins_only: Annotated[bool, Option("--wins-only", help="Export only the games that were won.")] = False
    whole_games: Annotated[bool, Option("--whole-games", help="Do not shorten lost games.")] = False
    allow_test_deals: Annotated[bool, Option("--allow-test-deals", help="Export test deals too.")] = False
    observation: Annotated[str | None, _for_minari(f"{o.OBSERVATIONS_HELP}; as played by default.")] = None
    menu_size: Annotated[o.Count, _for_minari("The number of menu rows; as played by default.")] = None
    reward: Annotated[str | None, _for_minari("'progress', 'shaped' or 'win'; as played by default.")] = None
    overwrite: Annotated[bool, _for_chat("Replace an existing file.", "--overwrite")] = False


@o.sharing(ExportFlags)
def export(
    file: o.ResultFile,
    dataset: Annotated[str, Argument(help="A new Minari id, as in solitaire/titan-v0, or a file for chat.")],
    rules_once: Annotated[bool, _for_chat("State the rules only in first prompts.", "--rules-once")] = False,
    hide_moves: Annotated[bool, _for_chat("Leave out the lists of legal moves.", "--hide-moves")] = False,
    **flags: Any,
) -> None:
    """Export a result file as a local Minari dataset with action masks, or as chat conversations."""
    text_options: dict[str, str | bool] = {}
    if rules_once:
        text_options["show_rules"] = "first"
    if hide_moves:
        text_options["show_moves"] = False
    with warnings.catch_warnings(record=True) as caught:
        exported = export_results(file, dataset, text_options=text_options, **flags)
    for warning in caught:
        o.say(f"solitaire: warning: {warning.message}")
    if isinstance(exported, ChatExport):
        print(printable(f"{dataset}: {exported.games:,} games, {exported.replies:,} replies"))
    else:
        size = f"{exported.total_episodes:,} episodes, {exported.total_steps:,} steps"
        print(f"{dataset}: {size}, in {exported.storage.data_path}")
