"""The `Agent` interface, and the reporting of errors in users' agents."""

import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError

Observations = NDArray[Any]
Masks = NDArray[np.int8]
Games = NDArray[np.int64]


class Agent(ABC):
    """The base class of agents that need the rules, or that keep state for each game.

    A subclass implements `act`, and may override `start`. An agent that needs neither the rules nor any
    state can be a plain function from observations and masks to actions.

    For each batch of games, an evaluation builds a new agent from the class, or makes a deep copy of the
    instance. An agent is never told the deal number or the order of the stock.

    Attributes:
        rules: The rules of the games.
        options: The options of the env, such as the kind of observation.
    """

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        self.rules = rules
        self.options = options

    def start(self, game: int, seed: int) -> None:  # noqa: B027 (overriding this method is optional)
        """Prepare for a new game. The default does nothing.

        Args:
            game: The game's slot: an index that identifies it in calls of `act` until it ends.
            seed: The seed for this game. Results are reproducible if all of the agent's randomness in the
                game comes from it.
        """

    @abstractmethod
    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        """Choose an action in each of n games.

        Args:
            observations: Shape (n, observation size). Under wrappers, a batch of their observations.
            masks: Shape (n, actions): 1 where an action is allowed, and 0 elsewhere.
            games: Shape (n,): the slot of each row's game, as given to `start`. A game's row can change
                when other games end, but its slot stays the same.

        Returns:
            Shape (n,): for each row, an action that its mask allows.
        """


class AgentError(InputError):
    """A `ValueError` for an agent that raised an exception, or returned no allowed action."""


@contextmanager
def reporting_agent_errors(is_user_code: bool = True, role: str = "agent") -> Iterator[None]:
    """Turn an exception in a user's code into a one-line `AgentError` that names the file and line.

    An exception in a built-in agent is a bug in this package, so it keeps its traceback.
    """
    try:
        yield
    except Exception as error:
        if not is_user_code or isinstance(error, AgentError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        # A user's file is neither in an installed library nor a pseudo-file such as `<string>`.
        user_frames = [frame for frame in frames if not re.search("site-packages|^<", frame.filename)]
        frame = (user_frames or frames)[-1]
        raise AgentError(f"the {role} raised {error!r} in {frame.filename}, line {frame.lineno}") from error
