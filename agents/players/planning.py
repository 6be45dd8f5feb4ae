"""`PlanningAgent`: the base class of agents that plan with a `Simulator`."""

import dataclasses
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from solitaire_env import EnvOptions, Rules, Simulator, States
from solitaire_env.engine.checks import InputError, to_numpy
from solitaire_env.engine.deals import NO_DEAL
from solitaire_env.planning.states import Kind, state_arrays, states_with_own_keys

from .agent import Agent, Games, Masks, Observations


class PlanningAgent(Agent):
    """The base class of agents that plan with a `Simulator`. A subclass implements `choose`.

    The agent gets `States` in place of observations. Each state has the game's history and a reshuffled
    stock, or with `perfect_information` the true one. The action mask depends on the history, so the
    simulator's masks for these states are exactly the env's. That is not true of states that are made from
    observations.

    Attributes:
        simulator: A `Simulator` with the env's rules and options.
    """

    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        # The double underscores prevent clashes with the attributes of a subclass.
        self.__simulator = Simulator(rules, **dataclasses.asdict(options))
        self.__seeds: dict[int, int] = {}
        # For each slot, the board and the state that the last action of `act` leads to.
        self.__expected: dict[int, tuple[bytes, States]] = {}
        self.simulator = self.__simulator

    @abstractmethod
    def choose(self, states: States, games: Games) -> ArrayLike:
        """Return an action that the mask allows for each of n states, with shape (n,).

        Args:
            states: The games as a player knows them. The stock of each is in a random order, unless the
                options have `perfect_information`.
            games: Shape (n,): the slot of each state's game, as given to `start`.
        """

    def start(self, game: int, seed: int) -> None:
        """Keep the seed that reshuffles a new game's stock. A subclass's own `start` should call this."""
        self.__seeds[game] = seed % 2**64
        self.__expected.pop(game, None)

    def act_on_states(self, states: States, games: ArrayLike) -> ArrayLike:
        """Reshuffle the stocks of an env's states, unless the options show them, and return `choose`.

        The n `states`, such as `env.unwrapped.states`, are not modified. `games` holds their slots.
        """
        slots = to_numpy(games).astype(np.int64)
        if self.options.perfect_information:
            kind = Kind.of(self.rules, self.options)
            records, keys = state_arrays(kind, states)
            records["deal"] = NO_DEAL
            return self.choose(states_with_own_keys(kind, records, keys), slots)
        game_seeds = np.array([self.__seeds.get(game, 0) for game in slots.tolist()], np.uint64)
        shuffle_seeds = game_seeds + self.__simulator.keys(states)
        return self.choose(self.__simulator.redeal(states, shuffle_seeds), slots)

    def act(self, observations: Observations, masks: Masks, games: Games) -> ArrayLike:
        """Choose actions from `"board"` observations. The caller must play every action that is returned.

        To know the history, the agent steps its own copy of each game. If a board is not the one that its
        last action led to, as after a row is dealt, it starts a new copy from that board with no history.
        `masks` is not used, because the simulator computes the masks. With any other observation, use
        `act_on_states`.
        """
        if self.options.observation != "board":
            raise InputError(
                "act needs 'board' observations; with any other, pass the env's states to act_on_states"
            )
        observations, games = to_numpy(observations), to_numpy(games)
        states = self.__simulator.from_observations(observations, 0)
        for row, game in enumerate(games.tolist()):
            if game in self.__expected:
                expected_board, expected_state = self.__expected[game]
                if expected_board == np.asarray(observations[row], np.uint8).tobytes():
                    states[row] = expected_state
        actions = self.act_on_states(states, games)
        step = self.__simulator.step(states, actions)
        for game, board, state in zip(games.tolist(), step.observations, step.states, strict=True):
            self.__expected[game] = (board.tobytes(), state)
        return actions
