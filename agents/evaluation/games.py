"""Playing a batch of deals to the end: in one `Batch`, or under an agent's wrappers, with an env for each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Rules, States, TextInterface
from solitaire_env.core.batch import Batch
from solitaire_env.core.options import step_limit
from solitaire_env.engine.rules import action_moves
from solitaire_env.planning.states import save_states
from solitaire_env.spaces import refusal

from ..players.agent import (
    Agent,
    AgentError,
    Games,
    agent_seed,
    integer_actions,
    reporting_agent_errors,
    split_actions,
    stack,
)
from ..players.planning import PlanningAgent
from ..results.replay import UNFINISHED, new_game, outcome_of
from ..storage.deals import Deal, name_deal
from ..storage.results import REPLY_COUNTS, RESIGNED, EnvConfig, GameRecord
from .blind_env import BlindEnv, Phase, RefusedActionError

Start = Deal | Game
"""What a game begins from. A `Game` is continued from its position."""
Finished = Iterator[tuple[int, GameRecord]]
"""Each game of a batch as soon as it ends, with its index in the batch."""


def recorded_deal(deal: Start) -> Deal:
    return str(deal) if isinstance(deal, Game) else deal


def illegal_action(action: Any, deal: Start, reason: str, game: Game) -> AgentError:
    position = "; ".join(str(game).splitlines()[1:-1])
    return AgentError(
        f"the agent chose the illegal action {action} in {name_deal(deal)} ({reason}). "
        f"The position: {position}; {game.stock_size} in stock"
    )


def play_games(env: EnvConfig, agent: Agent, deals: Sequence[Deal], seed: int = 0) -> list[GameRecord]:
    """Play all the deals as one batch with a built-in agent, and return the games in the order of `deals`."""
    return [record for _, record in sorted(finish_games(env, agent, deals, seed, None, is_user_code=False))]


def finish_games(
    env: EnvConfig, agent: Agent, deals: Sequence[Start], seed: int, stop: int | None, *, is_user_code: bool
) -> Finished:
    """Play all the deals as one batch. A game that has not ended after `stop` moves is `UNFINISHED`."""
    batch = Batch(env.rules, env.options, len(deals), env.max_episode_steps)
    games = np.arange(len(deals))  # For each slot of the batch, the index of its game in `deals`.
    batch.start(games, [deal if isinstance(deal, int) else new_game(env.rules, deal) for deal in deals])
    buffers = batch.observe()
    with reporting_agent_errors(is_user_code):
        for game, observation in enumerate(buffers.observations):
            agent.start(game, agent_seed(seed, observation))

    texts = _move_texts(env.rules)
    played = np.zeros((len(deals), 1), np.int16)
    step = 0
    while len(games):
        with reporting_agent_errors(is_user_code):
            if isinstance(agent, PlanningAgent):
                returned = agent.act_on_states(save_states(batch), games.copy())
            else:
                returned = agent.act(buffers.observations, buffers.masks, games.copy())
            actions = integer_actions(returned, len(games))
        _check_allowed(actions, batch, games, deals)
        if step == played.shape[1]:  # The array is full, so double its capacity.
            played = np.hstack([played, np.zeros_like(played)])
        played[games, step] = batch.table_actions(actions)
        step += 1
        buffers = batch.new_buffers()
        batch.step(actions, buffers)
        ended = buffers.terminated | buffers.truncated
        over = np.arange(len(games)) if step == stop else np.flatnonzero(ended)
        for slot, game in zip(over.tolist(), games[over].tolist(), strict=True):
            end = batch.game(slot)
            outcome = outcome_of(end, buffers.terminated[slot]) if ended[slot] else UNFINISHED
            moves = texts[played[game, :step]].tolist()
            yield game, GameRecord(recorded_deal(deals[game]), outcome, end.foundation_cards, moves)
        if len(over):
            games = games[batch.drop(over)]
            buffers = batch.observe()


def _check_allowed(actions: NDArray[np.int64], batch: Batch, games: Games, deals: Sequence[Start]) -> None:
    """Raise `AgentError` if an action is out of range or masked."""
    out_of_range = np.flatnonzero((actions < 0) | (actions >= batch.action_count))
    slot = out_of_range[0] if len(out_of_range) else batch.first_masked(actions)
    if slot >= 0:
        reason = "there is no such action" if len(out_of_range) else refusal(batch, slot, actions[slot])
        raise illegal_action(actions[slot], deals[games[slot]], reason, batch.game(slot))


@cache
def _move_texts(rules: Rules) -> NDArray[Any]:
    return np.array([str(move) for move in action_moves(rules)], object)


Env = gym.Env[Any, Any]


class Wrapping(NamedTuple):
    """How an agent's games are wrapped."""

    wrap: Callable[[Env], Env]
    masks: Literal["info", "method", "none"] = "info"
    """The source of the agent's mask: the info dict, a wrapper's `action_masks` method, or none at all."""


class WrappedGame:
    """One deal in its wrapped env. `observation` and `info` are those that `env` last returned."""

    def __init__(self, config: EnvConfig, wrapping: Wrapping, deal: Start, seed: int) -> None:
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
        self._idle_actions = self._idle_actions + 1 if len(self.recording.moves) == length else 0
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
        outcome = played.outcome if self.is_over else UNFINISHED
        replies = {name: getattr(self.text, name) for name in REPLY_COUNTS} if self.text else None
        return GameRecord(recorded_deal(self._deal), outcome, played.foundation_cards, played.moves, replies)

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
    config: EnvConfig, wrapping: Wrapping, agent: Agent, deals: Sequence[Start], seed: int, stop: int | None
) -> Finished:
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
                agent.start(slot, game.recording.agent_seed)

        calls = 0
        while playing:
            slots, games = list(playing), list(playing.values())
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
            calls += 1
            for slot, game, action in zip(slots, games, actions, strict=True):
                game.step(action)
                if game.is_over or (stop is not None and max(calls, len(game.recording.moves)) >= stop):
                    yield slot, playing.pop(slot).record()
