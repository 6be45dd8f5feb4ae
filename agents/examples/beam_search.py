"""A `PlanningAgent`: a beam search over determinizations, guided by `ppo`'s scores and values.

The game is deterministic until the next row of cards is dealt. So after each row, the agent builds a tree of
moves, and expands each level of the tree in one batch. From the most promising nodes, it deals the next row
under several shuffles of the unseen cards. It then plays the moves to the node with the best mean result.
After the last row, it searches for a win.

python -m solitaire_agents.examples.beam_search titan --deals 1000
"""

import argparse
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents import PlanningAgent, compare_agents, make_agent
from solitaire_env import EnvOptions, Rules, Simulator, States, split_board

WIDTH = 80  # The number of nodes that are kept at each level.
CHILDREN = 3  # The mean number of moves that are tried for each kept node.
DEPTH = 40
ENDGAME_DEPTH = 200  # The depth after the last row has been dealt.
STAGES = [(1000, 2), (32, 16)]  # For each stage of choosing a leaf: the numbers of leaves and of shuffles.
GAMMA = 0.997  # The discount that the critic was trained with.
VALUE_WEIGHT = 0.25  # Rewards are exact, but the maximum of thousands of value estimates is mostly error.
POLICY_WEIGHT = 0.0007  # The weight of a path's log-probability in its score.

ActionPath = tuple[int, ...]
"""The actions that lead from the root to a node."""


class Nodes(NamedTuple):
    """A batch of nodes of the search tree."""

    states: States
    returns: NDArray[np.float64]
    """The discounted sum of the rewards on the path to each node."""
    log_probs: NDArray[np.float64]
    """The log-probability of each path under the policy."""
    paths: list[ActionPath]

    def pick(self, rows: NDArray[np.int64]) -> "Nodes":
        paths = [self.paths[row] for row in rows]
        return Nodes(self.states[rows], self.returns[rows], self.log_probs[rows], paths)

    def scores(self, future_returns: NDArray[Any]) -> Any:
        """The score by which nodes are ranked, given an estimate of the return after each node."""
        discounts = GAMMA ** np.array([len(path) for path in self.paths])
        return self.returns + discounts * future_returns + POLICY_WEIGHT * self.log_probs


def join(levels: list[Nodes]) -> Nodes:
    return Nodes(
        states=States.concatenate([level.states for level in levels]),
        returns=np.concatenate([level.returns for level in levels]),
        log_probs=np.concatenate([level.log_probs for level in levels]),
        paths=[path for level in levels for path in level.paths],
    )


class BeamSearch(PlanningAgent):
    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self.policy: Any = make_agent("ppo", rules)
        # The simulator must give the reward that the policy's critic was trained on.
        sim_options = vars(options) | {"reward": self.policy.options.reward}
        self.sim = Simulator(rules, **sim_options)
        self.deal_action = int(self.sim.action_space.n) - 1
        self.plans: dict[int, list[int]] = {}
        self.rngs: dict[int, np.random.Generator] = {}
        self.stock_sizes: dict[int, int] = {}

    def start(self, game: int, seed: int) -> None:
        super().start(game, seed)
        self.rngs[game] = np.random.default_rng(seed)
        self.stock_sizes[game] = -1

    def choose(self, states: States, games: NDArray[np.int64]) -> Any:
        now = self.sim.observe(states)
        actions = self.policy.act(now.observations, now.masks, games)  # A game without a plan follows these.
        stock_sizes = split_board(now.observations).stock_size.tolist()
        for row, (game, stock_size) in enumerate(zip(games.tolist(), stock_sizes, strict=True)):
            if stock_size != self.stock_sizes[game]:  # A row has been dealt, or the game has just begun.
                self.stock_sizes[game] = stock_size
                self.plans[game] = list(self.search(states[row], stock_size > 0, self.rngs[game]))
            if self.plans[game]:
                actions[row] = self.plans[game].pop(0)
        return actions

    def search(self, root: States, has_stock: bool, rng: np.random.Generator) -> ActionPath:
        """Return actions that end by dealing the next row, or that win. If it finds neither, return none."""
        sim = self.sim
        leaves = []  # The nodes from which a row can be dealt.
        step = sim.observe(root)
        boards = step.observations
        masks = step.masks
        beam = Nodes(root, np.zeros(1), np.zeros(1), [()])
        seen = set(sim.keys(root).tolist())  # The transposition table.

        for depth in range(DEPTH if has_stock else ENDGAME_DEPTH):
            parents, actions, log_probs = self.list_actions(beam, boards, masks)
            is_deal = actions == self.deal_action
            leaves.append(beam.pick(parents[is_deal])._replace(log_probs=log_probs[is_deal]))

            # Play the most probable of the other actions.
            most_probable = np.argsort(-log_probs)
            most_probable = most_probable[~is_deal[most_probable]]
            tried = most_probable[: CHILDREN * WIDTH]
            origins = beam.pick(parents[tried])
            step = sim.step(origins.states, actions[tried])
            paths = [
                (*path, action) for path, action in zip(origins.paths, actions[tried].tolist(), strict=True)
            ]
            returns = origins.returns + GAMMA**depth * step.rewards
            children = Nodes(step.states, returns, log_probs[tried], paths)
            if (step.rewards > 1).any():  # Only a win gives a reward above 1.
                return paths[step.rewards.argmax()]

            # Keep the best children among those that have not been seen before.
            keys = sim.keys(step.states)
            _, distinct = np.unique(keys, return_index=True)
            is_unseen = np.array([key not in seen for key in keys[distinct].tolist()], bool)
            new = distinct[is_unseen & ~step.terminated[distinct]]
            if len(new) == 0:
                break
            future_returns = VALUE_WEIGHT * self.policy.values(step.observations[new])
            scores = children.pick(new).scores(future_returns)
            kept = new[np.argsort(-scores)[:WIDTH]]
            beam = children.pick(kept)
            boards = step.observations[kept]
            masks = step.masks[kept]
            seen.update(keys[kept].tolist())
        return self.best_deal(join(leaves), rng)

    def list_actions(self, beam: Nodes, boards: NDArray[Any], masks: NDArray[Any]) -> tuple[Any, Any, Any]:
        """For each allowed action: its node, the action, and the log-probability of the path through it."""
        parents, actions = np.divmod(np.flatnonzero(masks), masks.shape[1])  # This is a faster `nonzero`.
        logits = self.policy.scores(boards, masks)[parents, actions].astype(float)
        first_of_each_parent = np.searchsorted(parents, np.arange(len(boards)))
        log_normalisers = np.logaddexp.reduceat(logits, first_of_each_parent)
        return parents, actions, logits + (beam.log_probs - log_normalisers)[parents]

    def best_deal(self, leaves: Nodes, rng: np.random.Generator) -> ActionPath:
        """Return the path to the best leaf followed by the deal action, or no actions if there is no leaf."""
        if not leaves.paths:
            return ()
        order = np.argsort(-leaves.log_probs)
        for count, shuffles in STAGES:
            leaves = leaves.pick(order[:count])
            copies = leaves.states[np.arange(len(leaves.paths)).repeat(shuffles)]
            # Every leaf gets the same shuffles (common random numbers), which reduces the comparison's noise.
            seeds = np.tile(rng.integers(2**63, size=shuffles), len(leaves.paths))
            reshuffled = self.sim.redeal(copies, seeds)
            step = self.sim.step(reshuffled, np.full(len(reshuffled), self.deal_action))
            future_returns = step.rewards + VALUE_WEIGHT * GAMMA * self.policy.values(step.observations)
            mean_returns = future_returns.reshape(-1, shuffles).mean(axis=1)
            order = np.argsort(-leaves.scores(mean_returns))
        return (*leaves.paths[order[0]], self.deal_action)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", nargs="?", default="titan", choices=["titan", "imperial-guards"])
    parser.add_argument("--deals", type=int, default=1000)
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--workers", type=int, default=1)
    flags = parser.parse_args()

    agents = {"ppo": "ppo", "beam search": BeamSearch}
    comparison = compare_agents(
        flags.variant, agents, deals=flags.deals, split=flags.split, workers=flags.workers
    )
    seconds = comparison.results["beam search"].seconds or 0
    print(f"{seconds / flags.deals:.2f} seconds a game")
    print(comparison)


if __name__ == "__main__":
    main()
