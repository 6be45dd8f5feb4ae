"""`export_results`: the games of a result file as training data, for Minari or for a language model."""

import dataclasses
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from solitaire_env import TEST_DEALS, TRAINING_DEALS, EnvOptions, IllegalMoveError, Move
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.options import env_id, option_keywords
from solitaire_env.engine.checks import InputError, check_choice, check_flag, require_extra
from solitaire_env.engine.rules import describe_rules, nearest_variant

from ..storage.deals import name_deal
from ..storage.files import StrPath, locked_output
from ..storage.lines import Line, write_lines
from ..storage.results import EnvConfig, GameRecord, Header, read_results
from .replay import OffMenuError, Replayer, moves_of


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
) -> Any:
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
    header, records = read_results(Path(path))
    chosen = (record for record in records if record.outcome == "won" or not wins_only)
    if not check_flag("allow_test_deals", allow_test_deals):
        chosen = (_check_not_test_deal(path, record) for record in chosen)
    if not check_flag("whole_games", whole_games):
        chosen = (record if record.outcome == "won" else _until_last_progress(record) for record in chosen)
    chosen = (record for record in chosen if record.moves)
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
    if header.env.options.perfect_information and (format == "chat" or observation in ("menu", "features")):
        reason = "saw the stock, so its moves use hidden cards that the export does not show"
        warnings.warn(f"{header.agent or 'the solver'} {reason}", stacklevel=2)
    return exported


def _check_not_test_deal(path: StrPath, record: GameRecord) -> GameRecord:
    if isinstance(record.deal, int) and record.deal in TEST_DEALS:
        raise InputError(
            f"{path} has test deal {record.deal}, and an agent that is trained on test deals cannot be "
            f"tested on them. Play training deals, which begin at number {TRAINING_DEALS.start}, or pass "
            "`allow_test_deals=True`"
        )
    return record


def _until_last_progress(record: GameRecord) -> GameRecord:
    """Cut off the moves that an agent makes when it has nothing left to try."""
    cards = most_cards = end = 0
    for number, move in enumerate(moves_of(record), start=1):
        cards += (move.target == "foundation") - (move.source == "foundation")
        if move.source == "stock" or cards > most_cards:
            end = number
        most_cards = max(most_cards, cards)
    return dataclasses.replace(record, moves=record.moves[:end], foundation_cards=None)


# The variant in this id does not matter, because every rule is passed as a keyword.
_TEXT_ENV = "solitaire_env:solitaire/TitanText-v0"
_MOST_MOVES_IN_A_REPLY = 50_000  # This many moves always fit within the length limit of a reply.


class ChatExport(NamedTuple):
    """The file that a chat export wrote, and its numbers of games and replies."""

    path: Path
    games: int
    replies: int


def export_chat(
    header: Header, records: Iterator[GameRecord], out: Path, text_options: Mapping[str, Any]
) -> ChatExport:
    """Write one line of JSON for each game. Its `messages` are a prompt and a reply for each round."""
    for name in text_options:
        check_choice("text option", name, ("show_rules", "show_moves"))
    env_options = _env_options(header.env) | dict(text_options)
    env = gym.make(_TEXT_ENV, **env_options)
    replies = []

    def lines() -> Iterator[Line]:
        for record in records:
            messages = _messages(env, record)
            replies.append(len(messages) // 2)
            about = record.reset_options | {"outcome": record.outcome, "env_options": env_options}
            yield {"messages": messages} | about

    write_lines(out, lines())
    return ChatExport(out, len(replies), sum(replies))


def _env_options(played: EnvConfig) -> dict[str, Any]:
    """Return the keywords of `gym.make` for a text env that allows every move of these games."""
    return {
        "rules": dataclasses.asdict(played.rules),
        # A position with its columns reordered counts as a repeat in the text env, but not under perfect
        # information. So games that were played with perfect information need `allow_repeats`.
        "allow_repeats": played.options.allow_repeats or played.options.perfect_information,
        "max_episode_steps": played.max_episode_steps or -1,
    }


def _messages(env: gym.Env[str, str], record: GameRecord) -> list[dict[str, str]]:
    """Play the game's replies through the env, which produces the prompts and checks every move."""
    prompt, _ = env.reset(options=record.reset_options)
    messages: list[dict[str, str]] = []
    played = 0
    for moves in _rounds(moves_of(record)):
        reply = f"<answer>{', '.join(map(str, moves))}</answer>"
        messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}]
        prompt, _, terminated, truncated, info = env.step(reply)
        played += info["moves_played"]
        if info["refusal"] or ((terminated or truncated) and played < len(record.moves)):
            reason = info["refusal"] or "The game is already over."
            raise IllegalMoveError(f"{name_deal(record.deal)}: move {played + 1} does not replay. {reason}")
    return messages


def _rounds(moves: Sequence[Move]) -> Iterator[Sequence[Move]]:
    """Split the moves after each deal move. A round that is too long for one reply is split further."""
    start = 0
    for end, move in enumerate(moves, start=1):
        if move.source == "stock" or end == len(moves) or end - start == _MOST_MOVES_IN_A_REPLY:
            yield moves[start:end]
            start = end


_DATASET_ID = re.compile(r"([\w-]{2,}/)*[\w-]+-v\d+")


def check_dataset_id(dataset_id: str) -> None:
    """Raise if the id is not valid, or if Minari is not installed."""
    if not _DATASET_ID.fullmatch(dataset_id):
        raise InputError(
            f"{dataset_id!r} is not a Minari dataset id, such as solitaire/titan-greedy-v0; "
            'to write conversations to a file, use `format="chat"`'
        )
    require_extra("minari", "exporting to Minari")


def export_minari(header: Header, records: Iterator[GameRecord], dataset_id: str, options: EnvOptions) -> Any:
    """Make a local dataset of the games, as an env with these options would have played them."""
    import minari
    from minari.storage import get_dataset_path

    rules = header.env.rules
    variant, changes = nearest_variant(rules)
    limit = header.env.max_episode_steps or -1
    name = env_id(variant, menu=bool(options.menu_size))
    env = gym.make(f"solitaire_env:{name}", limit, rules=changes, **option_keywords(options))
    with _new_dataset(get_dataset_path(dataset_id)), warnings.catch_warnings():
        # Minari warns that the dataset has no author and no link.
        warnings.filterwarnings("ignore", "`.*` is set to None")
        return minari.create_dataset_from_buffers(
            dataset_id,
            _episodes(Replayer(dataclasses.replace(header.env, options=options)), records),
            env=env,
            algorithm_name=header.agent or "solver",
            description=f"Games of {describe_rules(rules)} from solitaire-env.",
            data_format="hdf5",
        )


def export_options(
    played: EnvOptions, observation: str | None, menu_size: int | None, reward: str | None
) -> EnvOptions:
    """Return the options that the games were played with, changed as the user asked."""
    keywords = option_keywords(played)
    keywords.update(observation=observation or played.observation, reward=reward or played.reward)
    check_choice("observation", keywords["observation"], OBSERVATIONS)
    has_menu = OBSERVATIONS[keywords["observation"]].menu_size
    if has_menu:
        # The solver's games have perfect information, which the menu observation does not support.
        keywords["perfect_information"] = False
    if menu_size is not None or not has_menu:
        keywords["menu_size"] = menu_size
    return EnvOptions(**keywords)


@contextmanager
def _new_dataset(folder: Path) -> Iterator[None]:
    """Lock a dataset's folder while the dataset is written, and remove the folder if that fails."""
    with locked_output(folder, overwrite=False):
        try:
            yield
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def _episodes(replayer: Replayer, records: Iterator[GameRecord]) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    for record in records:
        try:
            actions, observations, rewards, terminations, infos = zip(*replayer.steps(record), strict=True)
        except OffMenuError as error:
            raise InputError(
                f"{error}, so it has no action. Export these games as 'board' or 'onehot', or play them "
                "with the menu observation. A larger menu helps only if the move was left out because the "
                "menu was full"
            ) from None
        truncations = np.zeros(len(record.moves), np.bool_)
        truncations[-1] = not terminations[-1]
        yield EpisodeBuffer(
            options=record.reset_options,
            observations=np.array(observations),
            actions=np.array(actions[1:]),
            rewards=np.array(rewards[1:]),
            terminations=np.array(terminations[1:]),
            truncations=truncations,
            infos={key: np.array([info[key] for info in infos]) for key in infos[0]},
        )
