"""Playing a batch of deals to their ends."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Rules
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.envs.batch import Batch

from ..players.agent import Agent, reporting_agent_errors
from ..players.planning import PlanningAgent
from ..storage.deal_list import Deal
from ..storage.results import EnvConfig, GameRecord
from .actions import illegal_action, integer_actions

UNFINISHED = "unfinished"
"""The outcome of a game that was stopped before its end. It is never stored."""

Play = Callable[[Sequence[Deal], int | None], Iterator[tuple[int, GameRecord]]]
"""Plays deals as `finish_games` does, given its `deals` and `stop`."""


def new_game(rules: Rules, deal: Deal) -> Game:
    return Game(rules, deal=deal) if isinstance(deal, int) else Game(rules, deck=deal)


def name_deal(deal: Deal) -> str:
    return f"deal {deal}" if isinstance(deal, int) else f"the deck that begins {deal[:23]}"


def agent_seed(seed: int, observation: NDArray[Any]) -> int:
    """A game's seed comes from its opening observation, so it tells an agent nothing that it cannot see."""
    return int.from_bytes(
        hashlib.blake2b(f"{seed}:".encode() + observation.tobytes(), digest_size=8).digest()
    )


def outcome_of(game: Game, terminated: bool) -> str:
    if not terminated:
        return "truncated"
    return "won" if game.won else "stalled" if game.legal_moves() else "lost"


def play_games(env: EnvConfig, agent: Agent, deals: Sequence[Deal], seed: int = 0) -> list[GameRecord]:
    """Play every deal to its end, all at once, with one of our own agents."""
    return [record for _, record in sorted(finish_games(env, agent, deals, seed, None, is_users=False))]


def finish_games(
    env: EnvConfig, agent: Agent, deals: Sequence[Deal], seed: int, stop: int | None, *, is_users: bool
) -> Iterator[tuple[int, GameRecord]]:
    """Play all the deals at once, and yield each game with its place in `deals` as soon as it ends.

    With `stop`, the games that have not ended after so many moves are yielded as `UNFINISHED`.
    """
    options = dataclasses.replace(env.options, on_illegal="ignore")  # they are refused first
    batch = Batch(env.rules, options, len(deals), env.max_episode_steps)
    games = np.arange(len(deals))
    batch.start(games, [deal if isinstance(deal, int) else new_game(env.rules, deal) for deal in deals])
    buffers = batch.observe()
    with reporting_agent_errors(is_users):
        for game, observation in enumerate(buffers.observations):
            agent.start(game, agent_seed(seed, observation))

    texts = _move_texts(env.rules)
    played = np.zeros((len(deals), 1), np.int16)
    step = 0
    while len(games):
        with reporting_agent_errors(is_users):
            if isinstance(agent, PlanningAgent):
                returned = agent.act_on_states(batch.states(), games.copy())
            else:
                returned = agent.act(buffers.observations, buffers.masks, games.copy())
            actions = integer_actions(returned, len(games))
        _check_allowed(actions, batch, games, deals)
        if step == played.shape[1]:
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
            yield game, GameRecord(deals[game], outcome, end.foundation_cards, moves)
        if len(over):
            games = games[batch.drop(over)]
            buffers = batch.observe()


def _check_allowed(
    actions: NDArray[np.int64], batch: Batch, games: NDArray[np.int64], deals: Sequence[Deal]
) -> None:
    outside = np.flatnonzero((actions < 0) | (actions >= batch.action_space.n))
    slot = outside[0] if len(outside) else batch.first_masked(actions)
    if slot >= 0:
        reason = "there is no such action" if len(outside) else batch.refusal(slot, actions[slot])
        raise illegal_action(actions[slot], name_deal(deals[games[slot]]), reason, batch.game(slot))


@cache
def _move_texts(rules: Rules) -> NDArray[Any]:
    return np.array([str(move) for move in action_moves(rules)], object)
