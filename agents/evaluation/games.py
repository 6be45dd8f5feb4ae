"""Playing a batch of deals to the end in one `Batch`."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Rules
from solitaire_env.actions import refusal
from solitaire_env.core.batch import Batch
from solitaire_env.engine.rules import action_moves
from solitaire_env.planning.states import save_states

from ..players.agent import Agent, AgentError, Games, agent_seed, integer_actions, reporting_agent_errors
from ..players.planning import PlanningAgent
from ..results.replay import new_game, outcome_of
from ..storage.deals import Deal, name_deal
from ..storage.results import EnvConfig, GameRecord

DealOrPosition = Deal | Game
"""What a game begins from. A `Game` is continued from its position."""
Finished = Iterator[tuple[int, GameRecord]]
"""Each game of a batch as soon as it ends, with its index in the batch."""


def recorded_deal(deal: DealOrPosition) -> Deal:
    return str(deal) if isinstance(deal, Game) else deal


def illegal_action(action: Any, deal: DealOrPosition, reason: str, game: Game) -> AgentError:
    position = "; ".join(str(game).splitlines()[1:-1])
    return AgentError(
        f"the agent chose the illegal action {action} in {name_deal(deal)} ({reason}). "
        f"The position: {position}; {game.stock_size} in stock"
    )


def play_games(env: EnvConfig, agent: Agent, deals: Sequence[Deal], seed: int = 0) -> list[GameRecord]:
    """Play all the deals as one batch, and return the games in the order of `deals`."""
    return [record for _, record in sorted(finish_games(env, agent, deals, seed, is_user_code=False))]


def finish_games(
    env: EnvConfig, agent: Agent, deals: Sequence[DealOrPosition], seed: int, *, is_user_code: bool
) -> Finished:
    """Play all the deals as one batch."""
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
        over = np.flatnonzero(buffers.terminated | buffers.truncated)
        for slot, game in zip(over.tolist(), games[over].tolist(), strict=True):
            end = batch.game(slot)
            outcome = outcome_of(end, buffers.terminated[slot])
            moves = texts[played[game, :step]].tolist()
            yield game, GameRecord(recorded_deal(deals[game]), outcome, end.foundation_cards, moves)
        if len(over):
            games = games[batch.drop(over)]
            buffers = batch.observe()


def _check_allowed(
    actions: NDArray[np.int64], batch: Batch, games: Games, deals: Sequence[DealOrPosition]
) -> None:
    """Raise `AgentError` if an action is out of range or masked."""
    out_of_range = np.flatnonzero((actions < 0) | (actions >= batch.action_count))
    if len(out_of_range):
        slot = int(out_of_range[0])
        reason = "there is no such action"
    else:
        slot = batch.first_masked(actions)
        if slot < 0:
            return
        reason = refusal(batch, slot, actions[slot])
    raise illegal_action(actions[slot], deals[games[slot]], reason, batch.game(slot))


@cache
def _move_texts(rules: Rules) -> NDArray[Any]:
    return np.array([str(move) for move in action_moves(rules)], object)
