"""Playing a batch of deals to the end under an agent's wrappers, with an env for each game."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from solitaire_env import States, TextInterface
from solitaire_env.core.options import step_limit

from ..players.agent import Agent, AgentError, reporting_agent_errors, split_actions, stack
from ..players.planning import PlanningAgent
from ..results.replay import new_game
from ..storage.deals import name_deal
from ..storage.results import REPLY_COUNTS, RESIGNED, EnvConfig, GameRecord
from .blind_env import BlindEnv, Phase, RefusedActionError
from .games import DealOrPosition, Finished, illegal_action, recorded_deal

Env = gym.Env[Any, Any]
MaskSource = Literal["info", "method", "none"]
"""The source of an agent's mask: the info dict, a wrapper's `action_masks` method, or none at all."""


class Wrapping(NamedTuple):
    """How an agent's games are wrapped."""

    wrap: Callable[[Env], Env]
    masks: MaskSource = "info"


class WrappedGame:
    """One deal in its wrapped env. `observation` and `info` are those that `env` last returned."""

    def __init__(self, config: EnvConfig, wrapping: Wrapping, deal: DealOrPosition, seed: int) -> None:
        self._deal = deal
        self._masks = wrapping.masks
        self._step_limit = step_limit(config.max_episode_steps)
        self._idle_actions = 0  # The consecutive actions that made no move.
        self.blind = BlindEnv(config, new_game(config.rules, deal), seed)
        self.recording = self.blind.recording
        # `action_space.sample()` must be reproducible, with another seed than the env's `np_random`.
        space_seed = self.recording.wrapper_seed + 1
        self.blind.action_space.seed(space_seed)
        limited = gym.wrappers.TimeLimit(self.blind, self._step_limit)  # Some wrappers expect this one.
        with self._reporting_errors():
            self.env = wrapping.wrap(limited)
            if not isinstance(self.env, gym.Env):
                raise AgentError(f"wrap must return a Gymnasium env, not a {type(self.env).__name__}")
            self.wrappers: list[Env] = []  # The agent's wrappers, innermost first.
            env: Any = self.env
            while isinstance(env, gym.Env) and env is not limited and env is not self.blind:
                self.wrappers.insert(0, env)
                env.action_space.seed(space_seed)
                env = getattr(env, "env", None)
        self.text = next((wrapper for wrapper in self.wrappers if isinstance(wrapper, TextInterface)), None)

    @property
    def is_over(self) -> bool:
        return self.recording.phase is Phase.OVER

    def reset(self) -> None:
        self.recording.phase = Phase.RESET
        with self._reporting_errors():
            self.observation, self.info = self.env.reset(seed=self.recording.wrapper_seed)
        if not self.recording.started:
            raise AgentError("wrap must wrap the env that it is given, and its reset must reset that env")
        self._check_not_restarted()
        if not self.is_over:
            self.recording.phase = Phase.PLAY

    def step(self, action: Any) -> None:
        """The game is resigned if the wrappers end the episode, or if too many actions make no move."""
        length = len(self.recording.moves)
        with self._reporting_errors():
            self.observation, _, terminated, truncated, self.info = self.env.step(action)
        if len(self.recording.moves) == length:
            self._idle_actions += 1
        else:
            self._idle_actions = 0
        if terminated or truncated or self._idle_actions > self._step_limit:
            self.recording.phase = Phase.OVER
        else:
            self._check_not_restarted()

    def mask(self) -> Any:
        """The action mask. If the wrappers dropped it from the info, `action_masks` provides it."""
        with self._reporting_errors():
            if self._masks != "method" and "action_mask" in self.info:
                return self.info["action_mask"]
            owner = self.env if self.env.has_wrapper_attr("action_masks") else self.blind
            return np.asarray(owner.get_wrapper_attr("action_masks")(), np.int8)

    def record(self) -> GameRecord:
        played = self.recording
        replies = {name: getattr(self.text, name) for name in REPLY_COUNTS} if self.text else None
        deal = recorded_deal(self._deal)
        return GameRecord(deal, played.outcome, played.foundation_cards, played.moves, replies)

    def close(self) -> None:
        with self._reporting_errors():
            self.env.close()

    def _check_not_restarted(self) -> None:
        if self.is_over and self.recording.outcome == RESIGNED:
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
                raise illegal_action(error.action, self._deal, error.reason, self.blind.game) from error


def finish_wrapped_games(
    config: EnvConfig, wrapping: Wrapping, agent: Agent, deals: Sequence[DealOrPosition], seed: int
) -> Finished:
    """Like `finish_games`, with wrappers."""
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
                agent.start(slot, game.recording.agent_seed)

        while playing:
            slots = list(playing)
            games = list(playing.values())
            is_discrete = isinstance(games[0].env.action_space, gym.spaces.Discrete)
            observations = stack([game.observation for game in games])
            masks: Any = None if wrapping.masks == "none" else stack([game.mask() for game in games])
            with reporting_agent_errors():
                if isinstance(agent, PlanningAgent):
                    states = States.concatenate(game.blind.states for game in games)
                    returned = agent.act_on_states(states, slots)
                else:
                    returned = agent.act(observations, masks, np.array(slots))
                actions = split_actions(returned, len(games), is_discrete=is_discrete)
            for slot, game, action in zip(slots, games, actions, strict=True):
                game.step(action)
                if game.is_over:
                    yield slot, playing.pop(slot).record()
