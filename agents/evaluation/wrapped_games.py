"""Playing a batch of deals with an agent's wrappers. Each game has its own env."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from solitaire_env import Game, States, TextInterface

from ..players.agent import Agent, AgentError, reporting_agent_errors
from ..players.batches import stack
from ..players.planning import PlanningAgent
from ..results.replay import UNFINISHED, new_game
from ..storage.deals import Deal, name_deal
from ..storage.results import REPLY_COUNTS, RESIGNED, EnvConfig, GameRecord
from .actions import illegal_action, wrapper_actions
from .blind_env import BlindEnv, Phase, Recording, RefusedActionError
from .games import recorded_deal

Env = gym.Env[Any, Any]


class Wrapping(NamedTuple):
    """How an agent's games are wrapped."""

    wrap: Callable[[Env], Env]
    masks: Literal["info", "method", "none"] = "info"
    """The source of the agent's mask: the info dict, a wrapper's `action_masks` method, or none at all."""


class WrappedGame:
    """One deal in its wrapped env.

    Attributes:
        env: The outermost wrapper.
        observation: The observation that `env` last returned.
        info: The info dict that `env` last returned.
    """

    def __init__(self, config: EnvConfig, wrapping: Wrapping, deal: Deal | Game, seed: int) -> None:
        self._deal = deal
        self._masks = wrapping.masks
        self._recording = Recording(new_game(config.rules, deal), config.max_episode_steps)
        self._blind = BlindEnv(config, self._recording, seed)
        self._actions_without_move = 0
        self._seed_spaces(self._blind)
        self._inner_env: Env = self._blind
        if config.max_episode_steps:  # Add a `TimeLimit` as `gym.make` does, since some wrappers expect one.
            self._inner_env = gym.wrappers.TimeLimit(self._blind, config.max_episode_steps)
        with self._reporting_errors():
            self.env = wrapping.wrap(self._inner_env)
        if not isinstance(self.env, gym.Env):
            raise AgentError(f"wrap must return a Gymnasium env, not a {type(self.env).__name__}")
        for wrapper in self.wrappers():
            self._seed_spaces(wrapper)
        self.observation: Any = None
        self.info: dict[str, Any] = {}

    @property
    def agent_seed(self) -> int:
        return self._recording.agent_seed

    @property
    def is_over(self) -> bool:
        return self._recording.phase is Phase.OVER

    @property
    def length(self) -> int:
        """The number of moves so far."""
        return len(self._recording.moves)

    @property
    def states(self) -> States:
        return self._blind.states

    def wrappers(self) -> list[Env]:
        """The agent's wrappers, from the innermost to the outermost."""
        found: list[Env] = []
        env: Any = self.env
        while isinstance(env, gym.Env) and env is not self._inner_env and env is not self._blind:
            found.insert(0, env)
            env = getattr(env, "env", None)
        return found

    def text_interface(self) -> TextInterface | None:
        return next((wrapper for wrapper in self.wrappers() if isinstance(wrapper, TextInterface)), None)

    def reset(self) -> None:
        recording = self._recording
        recording.phase = Phase.RESET
        with self._reporting_errors():
            self.observation, self.info = self.env.reset(seed=recording.wrapper_seed)
        if not recording.started:
            raise AgentError("wrap must wrap the env that it is given, and its reset must reset that env")
        self._check_not_restarted()
        if not self.is_over:
            recording.phase = Phase.PLAY

    def step(self, action: Any) -> None:
        """Take an action.

        The game counts as resigned if the wrappers end the episode early, or if more consecutive actions than
        the step limit make no move.
        """
        recording = self._recording
        length = self.length
        with self._reporting_errors():
            self.observation, _, terminated, truncated, self.info = self.env.step(action)
        if self.length == length:
            self._actions_without_move += 1
        else:
            self._actions_without_move = 0
        is_stuck = self._actions_without_move > (recording.step_limit or np.inf)
        if terminated or truncated or is_stuck:
            recording.phase = Phase.OVER
        else:
            self._check_not_restarted()

    def mask(self) -> Any:
        """The action mask. If the wrappers dropped it from the info, `action_masks` provides it."""
        with self._reporting_errors():
            if self._masks != "method" and "action_mask" in self.info:
                return self.info["action_mask"]
            owner = self.env if self.env.has_wrapper_attr("action_masks") else self._blind
            return np.asarray(owner.get_wrapper_attr("action_masks")(), np.int8)

    def record(self) -> GameRecord:
        recording = self._recording
        outcome = recording.outcome if self.is_over else UNFINISHED
        text = self.text_interface()
        replies = {name: getattr(text, name) for name in REPLY_COUNTS} if text else None
        return GameRecord(
            recorded_deal(self._deal), outcome, recording.foundation_cards, recording.moves, replies
        )

    def close(self) -> None:
        with self._reporting_errors():
            self.env.close()

    def _seed_spaces(self, env: Env) -> None:
        """Make `action_space.sample()` reproducible, with a different seed from the env's `np_random`."""
        with self._reporting_errors():
            env.action_space.seed(self._recording.wrapper_seed + 1)

    def _check_not_restarted(self) -> None:
        if self.is_over and self._recording.outcome == RESIGNED:
            raise AgentError(
                f"a wrapper reset the env during {name_deal(self._deal)} without ending the episode, but "
                "each deal is played only once. To look ahead, use a Simulator on env.unwrapped.states"
            )

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        with reporting_agent_errors(role="wrapper"):
            try:
                yield
            except RefusedActionError as error:
                deal = name_deal(self._deal)
                raise illegal_action(error.action, deal, error.reason, self._blind.game) from error


def finish_wrapped_games(
    config: EnvConfig,
    wrapping: Wrapping,
    agent: Agent,
    deals: Sequence[Deal | Game],
    seed: int,
    stop: int | None,
) -> Iterator[tuple[int, GameRecord]]:
    """Like `finish_games`, with wrappers. `stop` limits both the actions and the moves of a game."""
    with ExitStack() as opened:
        playing: dict[int, WrappedGame] = {}
        for slot, deal in enumerate(deals):
            game = opened.enter_context(closing(WrappedGame(config, wrapping, deal, seed)))
            game.reset()
            if game.is_over:
                yield slot, game.record()
                continue
            playing[slot] = game
            with reporting_agent_errors():
                agent.start(slot, game.agent_seed)

        calls = 0
        while playing:
            slots = list(playing)
            games = list(playing.values())
            observations = stack([game.observation for game in games])
            masks: Any = None if wrapping.masks == "none" else stack([game.mask() for game in games])
            with reporting_agent_errors():
                if isinstance(agent, PlanningAgent):
                    returned = agent.act_on_states(States.concatenate(game.states for game in games), slots)
                else:
                    returned = agent.act(observations, masks, np.array(slots))
                actions = wrapper_actions(returned, len(games), games[0].env.action_space)
            calls += 1
            for slot, game, action in zip(slots, games, actions, strict=True):
                game.step(action)
                if game.is_over or (stop is not None and max(calls, game.length) >= stop):
                    yield slot, playing.pop(slot).record()
