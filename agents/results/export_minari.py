"""Exporting games as a local Minari dataset."""

import dataclasses
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_env import EnvOptions
from solitaire_env.core.observations import OBSERVATIONS
from solitaire_env.core.options import env_id, option_keywords
from solitaire_env.engine.checks import InputError, check_choice, require_extra
from solitaire_env.engine.rules import describe_rules, nearest_variant

from ..storage.files import locked_output
from ..storage.results import GameRecord, Header
from .replay import OffMenuError, Replayer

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
