"""The `Agent` interface, the batches that an agent takes and returns, and the reporting of its errors."""

import hashlib
import re
import reprlib
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_env import EnvOptions, Rules
from solitaire_env.engine.checks import InputError, to_numpy

Observations = NDArray[Any]
Masks = NDArray[np.int8]
Games = NDArray[np.int64]

TEXT_ADVICE = "For an agent that reads prompts and replies in text, pass `wrap=TextInterface`"
_NOT_TEXT_ERRORS = (
    "string pattern on a bytes-like",  # A regular expression was applied to an array.
    "ndarray is not JSON",  # A client sent an array as a prompt.
    r"dtype\('<U",  # An array was added to a string.
    r"\bstr\b.*ndarray",  # A function says that it expected a string.
)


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

        `game` is the game's slot: an index that identifies it in calls of `act` until it ends. Results are
        reproducible if all of the agent's randomness in the game comes from `seed`.
        """

    @abstractmethod
    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        """Return an action that the mask allows for each of n games, with shape (n,).

        Args:
            observations: Shape (n, observation size). Under wrappers, a batch of their observations.
            masks: Shape (n, actions): 1 where an action is allowed, and 0 elsewhere.
            games: Shape (n,): the slot of each row's game, as given to `start`. A game's row can change
                when other games end, but its slot stays the same.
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
        raise as_agent_error(error, role) from error


def as_agent_error(error: Exception, role: str) -> AgentError:
    frames = traceback.extract_tb(error.__traceback__)
    # A user's file is neither in an installed library nor a pseudo-file such as `<string>`.
    user_frames = [frame for frame in frames if not re.search("site-packages|^<", frame.filename)]
    frame = (user_frames or frames)[-1]
    message = f"the {role} raised {error!r} in {frame.filename}, line {frame.lineno}"
    if role == "agent" and _took_array_for_text(error):
        message += f". {TEXT_ADVICE}"
    return AgentError(message)


def _took_array_for_text(error: Exception) -> bool:
    """Whether the error is one that code for a prompt raises when it is given an array."""
    if isinstance(error, AttributeError):
        return isinstance(error.obj, np.ndarray) and error.name in dir(str)
    return isinstance(error, TypeError) and any(re.search(text, str(error)) for text in _NOT_TEXT_ERRORS)


def stack(items: Sequence[Any]) -> Any:
    """Stack arrays of one shape, or dicts of such arrays. Any other items are returned as a list."""
    if all(isinstance(item, np.ndarray | np.number | np.bool_ | int | float) for item in items):
        if len({np.shape(item) for item in items}) == 1:
            return np.array(items)
    elif all(isinstance(item, Mapping) and item and item.keys() == items[0].keys() for item in items):
        columns = {key: stack([item[key] for item in items]) for key in items[0]}
        if not any(isinstance(column, list) for column in columns.values()):
            return columns
    return list(items)


def unstack(batch: Any) -> list[Any]:
    """Split a batch into one item for each game. This is the inverse of `stack`."""
    if isinstance(batch, Mapping):
        rows = zip(*map(unstack, batch.values()), strict=True)
        return [dict(zip(batch, row, strict=True)) for row in rows]
    return list(batch)


def as_arrays(value: Any) -> Any:
    """Convert any library's arrays to NumPy's, also inside lists, tuples and dicts. Other values stay."""
    if isinstance(value, Mapping):
        return {key: as_arrays(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_arrays, value))
    if isinstance(value, tuple):
        return tuple(map(as_arrays, value))
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return to_numpy(value)
    return value


def without_empty_state(returned: Any) -> Any:
    """Take the actions from the pair `(actions, None)` of SB3's `predict`. Other values are unchanged."""
    match returned:
        case tuple((actions, None)) if hasattr(actions, "shape"):
            return actions
    return returned


def split_actions(returned: Any, count: int, *, is_discrete: bool) -> list[Any]:
    """Convert what an agent returned to one action for each game. Only their number is checked."""
    if isinstance(returned, Iterator):
        returned = list(returned)
    returned = as_arrays(without_empty_state(returned))
    if _has_extra_items(returned, count, is_discrete):
        raise AgentError(
            f"the agent returned a tuple of {len(returned)} items, and must return only the actions. "
            "For a recurrent state, pass the model itself, or an Agent that keeps each game's state"
        )
    try:
        actions = [] if isinstance(returned, str | bytes) else unstack(returned)
    except (TypeError, ValueError):
        actions = []
    if len(actions) != count:
        message = (
            f"for {count} games the agent returned {reprlib.repr(returned)}, and not one action for each; "
            "if it plays one game at a time, pass `batched=False`"
        )
        if is_discrete and isinstance(returned, str):
            message += f". {TEXT_ADVICE}"
        raise AgentError(message)
    return [action[0] if is_discrete and _has_one_item(action) else action for action in actions]


def _has_extra_items(returned: Any, count: int, is_discrete: bool) -> bool:
    """Whether the agent returned a batch of actions with something else, such as values or a hidden state."""
    if not isinstance(returned, tuple) or len(returned) < 2:
        return False
    first, second = returned[:2]
    first_is_batch = isinstance(first, np.ndarray) and first.shape[:1] == (count,)
    # An action that is not discrete may itself be an array, so only a tuple is evidence there.
    return first_is_batch and (is_discrete or isinstance(second, tuple))


def integer_actions(returned: Any, count: int) -> NDArray[np.int64]:
    """Convert what an agent returned to the actions of `count` games without wrappers."""
    if isinstance(returned, np.ndarray) and returned.shape == (count,) and returned.dtype.kind in "iu":
        return returned.astype(np.int64)  # This runs at every step, and most agents return such an array.
    actions = split_actions(returned, count, is_discrete=True)
    for action in actions:
        is_scalar = np.asarray(action, object).ndim == 0
        if not is_scalar or np.asarray(action).dtype.kind not in "iu":
            advice = TEXT_ADVICE if isinstance(action, str) else "Other actions need a wrapper (`wrap`)"
            raise AgentError(
                f"the agent returned the {type(action).__name__} {reprlib.repr(action)} for a game; an "
                f"action is an integer, the index of a move in env.moves. {advice}"
            )
    return np.array(actions).astype(np.int64)


def _has_one_item(action: Any) -> bool:
    return getattr(action, "shape", None) == (1,) or (isinstance(action, list) and len(action) == 1)


def agent_seed(seed: int, observation: NDArray[Any]) -> int:
    """Derive a game's seed from its first observation, so that the seed reveals no hidden information."""
    data = f"{seed}:".encode() + observation.tobytes()
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
