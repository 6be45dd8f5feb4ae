"""The env that an agent's wrappers receive. It records one game and hides the deal number and stock."""

import copy
import dataclasses
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, IllegalMoveError, Simulator, SolitaireEnv, States
from solitaire_env.actions import refusal
from solitaire_env.core.options import env_id, option_keywords
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.game import game_arrays, game_from_arrays
from solitaire_env.engine.rules import nearest_variant
from solitaire_env.envs.reset_options import start_option
from solitaire_env.planning.states import load_states

from ..players.agent import TEXT_ADVICE, AgentError, agent_seed
from ..results.replay import outcome_of
from ..storage.results import RESIGNED, EnvConfig

_MAX_RESETS = 1000


class Phase(Enum):
    """The stages that a wrapped game goes through, in order."""

    SETUP = auto()
    """The wrappers are being built. The env plays training deals, and records nothing."""
    RESET = auto()
    """The wrappers are being reset. A reset starts the evaluated deal, and moves are recorded."""
    PLAY = auto()
    """The agent is playing. A reset abandons the game."""
    OVER = auto()
    """The result is final. The env plays training deals again, and records nothing."""


class RefusedActionError(IllegalMoveError):
    """An action reached the game, and the mask does not allow it. The message omits the deal number."""

    def __init__(self, action: Any, reason: str) -> None:
        super().__init__(f"action {action} is not allowed: {reason}")
        self.action = action
        self.reason = reason


@dataclass
class Recording:
    """The record of the evaluated game. `BlindEnv` writes it, and `WrappedGame` reads it."""

    agent_seed: int
    wrapper_seed: int
    phase: Phase = Phase.SETUP
    started: bool = False
    moves: list[str] = field(default_factory=list)
    outcome: str = RESIGNED
    """The outcome if the game were to end now."""
    foundation_cards: int = 0


class BlindEnv(SolitaireEnv):
    """A `SolitaireEnv` whose `game`, `states` and copies have a reshuffled stock and no deal number.

    This prevents accidents. It is not a sandbox, since private attributes hold the true stock.
    """

    def __init__(self, config: EnvConfig, opening: Game, seed: int) -> None:
        options = option_keywords(config.options)
        # `step` raises its own error for an illegal action.
        keywords: dict[str, Any] = options | {"on_illegal": "ignore"}
        super().__init__(config.rules, render_mode="rgb_array", **keywords)
        variant, changes = nearest_variant(config.rules)
        self.spec = dataclasses.replace(
            gym.spec(env_id(variant, menu=bool(config.options.menu_size))),
            kwargs={"variant": variant, "rules": changes, **options},
            max_episode_steps=config.max_episode_steps,
        )
        self._config = config
        self._resets = 0
        self._opening = game_from_arrays(Game, config.rules, *game_arrays(opening), deal=None)
        observation, _ = super().reset(options={"game": self._opening})
        first_seed = agent_seed(seed, observation)
        # The wrappers get a seed that is independent of the agent's, and that NumPy's legacy seeding accepts.
        self.recording = Recording(first_seed, agent_seed(first_seed, observation) % 2**32)
        super().reset(seed=self.recording.wrapper_seed)

    @property
    def game(self) -> Game:
        game = super().game
        if self._config.options.perfect_information:
            return game
        return game.redealt(self.recording.wrapper_seed)

    @property
    def states(self) -> States:
        if self._config.options.perfect_information:
            return super().states
        return _simulator(self._config).redeal(super().states, self.recording.wrapper_seed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Reset the env. The evaluated game cannot be given another start."""
        recording = self.recording
        self._resets += 1
        if self._resets > _MAX_RESETS:
            raise InputError(f"the env was reset {_MAX_RESETS:,} times, but an evaluation's deal is fixed")
        # After a deal move the wrappers know part of the stock, so the game must not be restarted.
        if recording.phase is Phase.PLAY or "deal" in recording.moves:
            recording.phase = Phase.OVER
        if recording.phase is not Phase.RESET:
            return super().reset(seed=seed, options=options)
        key, _ = start_option(options)
        if key:
            raise AgentError(
                f"a wrapper reset the env with the option {key!r}, but an evaluation chooses where games "
                "start; leave that wrapper out, and give the deal numbers or decks to the evaluation"
            )
        recording.started = True
        recording.moves.clear()
        recording.foundation_cards = self._opening.foundation_cards
        return super().reset(seed=seed, options={"game": self._opening})

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        recording = self.recording
        if not recording.started or recording.phase is Phase.OVER:
            return super().step(action)
        try:
            observation, reward, terminated, _, info = super().step(action)
        except InputError as error:
            reason = f"{error}. {TEXT_ADVICE}" if isinstance(action, str) else str(error)
            raise RefusedActionError(f"{action!r:.100}", reason) from None
        if info["illegal_action"]:
            raise RefusedActionError(action, refusal(self._batch, 0, int(action)))
        recording.moves.append(str(self._batch.last_move(0)))
        recording.foundation_cards = info["foundation_cards"]
        truncated = len(recording.moves) == self._config.max_episode_steps
        if terminated or truncated:
            recording.outcome = outcome_of(super().game, terminated)
            recording.phase = Phase.OVER
        return observation, reward, terminated, truncated, info

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Copy and pickle as a plain `SolitaireEnv` with a reshuffled stock, so lookahead cannot see it."""
        batch = copy.deepcopy(self._batch)
        load_states(batch, np.arange(1), self.states)
        state = vars(self) | {"_batch": batch}
        del state["recording"], state["_opening"]
        return _uninitialised_env, (), state


def _uninitialised_env() -> SolitaireEnv:
    return SolitaireEnv.__new__(SolitaireEnv)


@cache
def _simulator(config: EnvConfig) -> Simulator:
    return Simulator(config.rules, **option_keywords(config.options))
