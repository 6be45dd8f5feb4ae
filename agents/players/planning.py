"""`PlanningAgent`: the base class of agents that plan with a `Simulator`."""

import dataclasses
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules, Simulator, States
from solitaire_env.engine.checks import InputError

from .agent import Agent, Games, Masks, Observations


class PlanningAgent(Agent):
    """An agent that chooses its actions from `States`, which hold each game's history and a reshuffled stock.

    A simulator's masks for these states are exactly the env's, which is not so for states made from boards.

    Attributes:
        simulator: A `Simulator` with the env's rules and options.
    """

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        # These names are mangled, so that a subclass can use any names of its own.
        self.simulator = self.__simulator = Simulator(rules, **dataclasses.asdict(options))
        self.__seeds: dict[int, int] = {}
        self.__expected: dict[int, tuple[bytes, States]] = {}

    @abstractmethod
    def choose(self, states: States, games: Games) -> ArrayLike:
        """Choose an allowed action for each state.

        Args:
            states: The games as a player knows them, each with one guess at the order of its stock.
            games: Shape (n,): each state's slot, as given to `start`.
        """

    def start(self, game: int, seed: int) -> None:
        self.__seeds[game] = seed % 2**64
        self.__expected.pop(game, None)

    def act_on_states(self, states: States, games: ArrayLike) -> ArrayLike:
        """Choose actions for an env's `states`. Their stocks are reshuffled before `choose` sees them."""
        slots = np.asarray(games, np.int64)
        seeds = np.array([self.__seeds.get(game, 0) for game in slots.tolist()], np.uint64)
        return self.choose(self.__simulator.redeal(states, seeds + self.__simulator.keys(states)), slots)

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        """Choose actions for `"board"` observations, in a loop that plays every action that this returns.

        The agent steps its own copy of each game to know the history. It starts a new copy, with no history,
        from any board that its last action did not lead to, such as the board after a deal.
        """
        if self.options.observation != "board":
            raise InputError("only a 'board' shows the whole game; pass the env's states to act_on_states")
        states = self.__simulator.from_observations(observations, 0)
        for row, game in enumerate(games.tolist()):
            board, state = self.__expected.get(game, (b"", states))
            if board == np.asarray(observations[row], np.uint8).tobytes():
                states[row] = state
        actions = self.act_on_states(states, games)
        step = self.__simulator.step(states, actions)
        for game, board, state in zip(games.tolist(), step.observations, step.states, strict=True):
            self.__expected[game] = board.tobytes(), state
        return actions
