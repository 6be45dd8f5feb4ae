"""The games of a batch as sub-environments, for code that was written for a list of single envs."""

from dataclasses import fields
from inspect import ismethod
from typing import Any, NoReturn

from gymnasium.vector import VectorEnv

from ..core.batch import Batch, only
from ..core.options import EnvOptions
from ..core.step import Flags
from ..engine.checks import InputError, check_choice
from ..engine.moves import Move
from ..engine.rules import Rules
from ..planning.states import States, save_states
from ..render.game import Game
from ..render.screen import Frame
from .owner import BatchOwner

_SET_WHEN_MADE = {
    *(field.name for field in fields(Rules)),
    *(field.name for field in fields(EnvOptions)),
    "action_space",
    "autoreset_mode",
    "deals",
    "device",
    "max_episode_steps",
    "moves",
    "num_envs",
    "num_threads",
    "observation_space",
    "patience",
    "rules",
    "variant",
}
_SET_BY_RESET = {"game", "states"}


class NoSuchAttributeError(InputError, AttributeError):
    """Raised if a game of a batch lacks an attribute. `hasattr` and SB3's `has_attr` catch it."""


class SubEnvOwner(BatchOwner):
    """A batched env whose games have attributes of their own, as single envs do."""

    observation_space: Any
    action_space: Any
    _render_modes: tuple[str | None, ...]
    _how_to_reset: str
    """Text for error messages: the call that replaces one game's `reset`."""

    @property
    def envs(self) -> list["SubEnv"]:
        """A view of each game, with the attributes of a single env. A view cannot step or reset."""
        return [SubEnv(self, slot) for slot in range(len(self._batch))]

    def _values_by_slot(self, name: str) -> dict[int, Any]:
        """The values of an attribute that was set for some games only."""
        values: dict[int, Any] = vars(self).get("_game_attributes", {}).get(name, {})
        return values

    def _set_for_games(self, name: str, values: dict[int, Any]) -> None:
        """Set an attribute by slot. A value that all the games share becomes an attribute of the batch."""
        self._refuse_fixed_attribute(name.lstrip("_"))
        if name == "render_mode":
            self._set_render_mode(values)
            return
        if name == "np_random":
            self._batch.seed({slot: int(generator.integers(2**63)) for slot, generator in values.items()})
            return
        by_name = vars(self).setdefault("_game_attributes", {})
        is_shared = len(values) == len(self._batch) and all(value is values[0] for value in values.values())
        would_replace_method = callable(getattr(type(self), name, None))
        if is_shared and not would_replace_method:
            setattr(self, name, values[0])
            by_name.pop(name, None)
        else:
            by_name.setdefault(name, {}).update(values)

    def _refuse_fixed_attribute(self, name: str) -> None:
        if name in _SET_WHEN_MADE:
            raise InputError(f"{name} is fixed when a {type(self).__name__} is made; make a new one")
        if name in _SET_BY_RESET:
            raise InputError(
                f"{name} is fixed until the next reset; pass the option {name!r} to {self._how_to_reset}"
            )

    def _set_render_mode(self, modes: dict[int, Any]) -> None:
        if len(modes) < len(self._batch) or len(set(modes.values())) > 1:
            raise InputError("the games of a batch share their render_mode; set one value for all of them")
        check_choice("render_mode", modes[0], self._render_modes)
        self.render_mode = modes[0]


class SubEnv:
    """A view of the game in one slot of a batch. Attributes that it lacks are looked up on the batch."""

    _owner: SubEnvOwner
    _slot: int

    def __init__(self, owner: SubEnvOwner, slot: int) -> None:
        vars(self).update(_owner=owner, _slot=slot)

    @property
    def unwrapped(self) -> "SubEnv":
        return self

    @property
    def observation_space(self) -> Any:
        if isinstance(self._owner, VectorEnv):
            return self._owner.single_observation_space
        return self._owner.observation_space  # The spaces of an SB3 `VecEnv` are those of one game.

    @property
    def action_space(self) -> Any:
        if isinstance(self._owner, VectorEnv):
            return self._owner.single_action_space
        return self._owner.action_space

    @property
    def game(self) -> Game:
        return self._started_batch().game(self._slot)

    @property
    def states(self) -> States:
        return save_states(self._started_batch(), only(self._slot))

    @property
    def moves(self) -> tuple[Move, ...]:
        batch = self._owner._batch
        if batch.options.menu_size:
            return self._started_batch().menus(only(self._slot))[0]
        return batch.moves

    def action_masks(self) -> Flags:
        mask: Flags = self._started_batch().masks(only(self._slot))[0]
        return mask

    def render(self) -> Frame | None:
        return self._owner._render_game(self._slot, self._owner.render_mode)

    def reset(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(f"one game of a batch cannot reset itself; use {self._owner._how_to_reset}")

    def step(self, action: Any) -> NoReturn:
        raise InputError("the games of a batch step together; use its step(), or a Simulator on its states")

    def close(self) -> None:
        """A game has nothing to release."""

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        self._owner._set_for_games(name, {self._slot: value})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Copying looks for special methods before the view has an owner.
            raise AttributeError(name)
        values = self._owner._values_by_slot(name)
        if self._slot in values:
            return values[self._slot]
        if name in ("np_random", "np_random_seed"):
            raise NoSuchAttributeError(
                f"a game of a batch has no {name}; seed it with {self._owner._how_to_reset}"
            )
        if not hasattr(self._owner, name):
            raise NoSuchAttributeError(
                f"a game of this batch has no attribute {name!r}: it has game, rules, moves, states, "
                "action_masks and render, and no wrappers; for those, use SyncVectorEnv or make_vec_env"
            )
        value = getattr(self._owner, name)
        if ismethod(value) and value.__self__ is self._owner:
            raise NoSuchAttributeError(f"{name} is a method of the whole batch; call it on the batch")
        return value

    def _started_batch(self) -> Batch:
        self._owner._require_reset()
        return self._owner._batch
