"""Playing a batch of deals to their ends."""

import dataclasses
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Game, Rules
from solitaire_env.engine.compiled_rules import action_moves
from solitaire_env.envs.batch import Batch

from ..players.agent import Agent, AgentError, reporting_agent_errors
from ..storage.decks import Deal
from ..storage.results import EnvConfig, GameRecord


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


def play_games(
    env: EnvConfig, agent: Agent, deals: Sequence[Deal], seed: int = 0, is_users: bool = False
) -> list[GameRecord]:
    """Play every deal to its end, all at once."""
    options = dataclasses.replace(env.options, on_illegal="ignore")  # they are refused first
    batch = Batch(env.rules, options, len(deals), env.max_episode_steps)
    games = np.arange(len(deals))
    batch.start(games, [deal if isinstance(deal, int) else new_game(env.rules, deal) for deal in deals])
    buffers = batch.observe()
    with reporting_agent_errors(is_users):
        for game, observation in enumerate(buffers.observations):
            agent.start(game, agent_seed(seed, observation))

    texts, records = _move_texts(env.rules), {}
    played, step = np.zeros((len(deals), 1), np.int16), 0
    while len(games):
        with reporting_agent_errors(is_users):
            chosen = np.asarray(agent.act(buffers.observations, buffers.masks, games.copy()))
        actions = _check_actions(chosen, batch, games, deals)
        if step == played.shape[1]:
            played = np.hstack([played, np.zeros_like(played)])
        played[games, step] = batch.table_actions(actions)
        step += 1
        buffers = batch.new_buffers()
        batch.step(actions, buffers)
        over = np.flatnonzero(buffers.terminated | buffers.truncated)
        for slot, game in zip(over.tolist(), games[over].tolist(), strict=True):
            end, moves = batch.game(slot), texts[played[game, :step]].tolist()
            outcome = outcome_of(end, buffers.terminated[slot])
            records[game] = GameRecord(deals[game], outcome, end.foundation_cards, moves)
        if len(over):
            games = games[batch.drop(over)]
            buffers = batch.observe()
    return [records[game] for game in range(len(deals))]


def _check_actions(
    actions: NDArray[Any], batch: Batch, games: NDArray[np.int64], deals: Sequence[Deal]
) -> NDArray[np.int64]:
    if actions.shape != games.shape or actions.dtype.kind not in "iu":
        raise AgentError(
            f"for {len(games)} games the agent returned {actions.dtype} of shape {actions.shape}, not "
            "one integer each; if it plays one game at a time, pass batched=False (--one-game)"
        )
    actions = actions.astype(np.int64)
    outside = np.flatnonzero((actions < 0) | (actions >= batch.action_space.n))
    slot = outside[0] if len(outside) else batch.first_masked(actions)
    if slot >= 0:
        reason = "there is no such action" if len(outside) else batch.refusal(slot, actions[slot])
        position = "; ".join(str(batch.game(slot)).splitlines()[1:-1])
        raise AgentError(
            f"the agent chose the illegal action {actions[slot]} in {name_deal(deals[games[slot]])} "
            f"({reason}). The position: {position}; {batch.game(slot).stock_size} in stock"
        )
    return actions


@cache
def _move_texts(rules: Rules) -> NDArray[Any]:
    return np.array([str(move) for move in action_moves(rules)], object)
