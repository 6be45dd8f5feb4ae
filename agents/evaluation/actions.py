"""Converting an agent's return value to one action for each game."""

import reprlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game

from ..players.agent import AgentError
from ..players.batches import as_arrays, unstack, without_empty_state

_UNBATCHED_ADVICE = "if it plays one game at a time, pass `batched=False`"


def integer_actions(returned: Any, count: int) -> NDArray[np.int64]:
    """Return the actions for `count` unwrapped games. Shapes `(count,)` and `(count, 1)` are accepted."""
    returned = _without_state(returned)
    _check_only_actions(returned, count)
    try:
        actions = np.asarray(as_arrays(returned))
    except (TypeError, ValueError, RuntimeError) as error:
        raise _invalid_actions(
            count, reprlib.repr(returned), f"it is not an array of integers: {error}"
        ) from None
    if actions.dtype.kind in "iu" and actions.shape in ((count,), (count, 1)):
        return actions.astype(np.int64).reshape(count)

    found = f"{actions.dtype} of shape {actions.shape}"
    advice = "it must return one integer for each game"
    if actions.dtype.kind in "US":
        found = f"text, {reprlib.repr(returned)}"
        advice = (
            "an action is an integer, the index of a move in env.moves, unless a wrapper (`wrap`) reads text"
        )
    elif actions.dtype.kind == "O":
        found = reprlib.repr(returned)
    elif actions.dtype.kind == "f" and np.isnan(actions).any():
        found += " with NaN"
    elif actions.ndim == 0:
        advice += f"; {_UNBATCHED_ADVICE}"
    raise _invalid_actions(count, found, advice)


def wrapper_actions(returned: Any, count: int, space: gym.Space[Any]) -> list[Any]:
    """Return the actions for `count` wrapped games. Only the number of actions is checked."""
    returned = _without_state(returned)
    if isinstance(space, gym.spaces.Discrete):
        _check_only_actions(returned, count)
    if isinstance(returned, str | bytes):
        advice = f"it must return a list with one action for each game; {_UNBATCHED_ADVICE}"
        raise _invalid_actions(count, "a single string", advice)
    try:
        actions = unstack(as_arrays(returned))
    except (TypeError, ValueError, RuntimeError):
        raise _invalid_actions(
            count, reprlib.repr(returned), f"it must return one action for each game; {_UNBATCHED_ADVICE}"
        ) from None
    if len(actions) != count:
        raise _invalid_actions(count, f"{len(actions)} actions", "it must return one action for each game")
    if isinstance(space, gym.spaces.Discrete):  # An action of shape (1,) becomes a scalar.
        return [action[0] if _is_one_item(action) else action for action in actions]
    return actions


def _is_one_item(action: Any) -> bool:
    return getattr(action, "shape", None) == (1,) or (isinstance(action, list) and len(action) == 1)


def illegal_action(action: Any, deal: str, reason: str, game: Game) -> AgentError:
    """Return the error for an action that the mask does not allow."""
    position = "; ".join(str(game).splitlines()[1:-1])
    return AgentError(
        f"the agent chose the illegal action {action} in {deal} ({reason}). "
        f"The position: {position}; {game.stock_size} in stock"
    )


def _without_state(returned: Any) -> Any:
    """Take the actions from the `(actions, state)` pair that SB3's `predict` returns.

    A recurrent state raises an error, because ignoring it would change how the model plays.
    """
    if isinstance(returned, np.ndarray):  # This runs at every step, and most agents return an array.
        return returned
    returned = without_empty_state(returned)
    if isinstance(returned, tuple) and len(returned) == 2:
        actions, state = returned
        if getattr(actions, "ndim", 0) and isinstance(state, tuple):
            raise AgentError(
                "the agent returned a tuple of actions and a recurrent state, which would be lost; "
                "pass the model itself, or an Agent that keeps each game's state"
            )
    return list(returned) if isinstance(returned, Iterator) else returned


def _check_only_actions(returned: Any, count: int) -> None:
    """Raise if integer actions come with other outputs, as in `(actions, log_probabilities, values)`."""
    if isinstance(returned, list) and returned and isinstance(returned[0], tuple):
        returned, count = returned[0], 1  # This is the answer for one game.
    elif not (isinstance(returned, tuple) and returned and getattr(returned[0], "shape", ())[:1] == (count,)):
        return
    if len(returned) > 1:
        raise AgentError(
            f"the agent returned a tuple of {len(returned)} items; it must return only the actions"
        )


def _invalid_actions(count: int, found: str, advice: str) -> AgentError:
    return AgentError(f"for {count} games the agent returned {found}; {advice}")
