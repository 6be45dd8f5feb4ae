"""A `PlanningAgent`: a beam search over determinizations, guided by `ppo`'s scores and values.

Nothing is hidden between two deals. So after each, the agent grows a tree of moves, a level in one batch.
It then deals from the most promising leaves under several shuffles of the unseen cards, and walks to the
leaf that does best on average. After the last deal it searches for the win.

python -m solitaire_agents.examples.beam_search titan --deals 1000
"""

import argparse
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents import PlanningAgent, compare_agents, make_agent
from solitaire_env import EnvOptions, Rules, Simulator, States, split_board

WIDTH = 80  # nodes kept at each level
CHILDREN = 3  # moves tried for each of those
DEPTH, ENDGAME_DEPTH = 40, 200
ROUNDS = [(1000, 2), (32, 16)]  # how many nodes are dealt from, and under how many shuffles
GAMMA = 0.997  # the discount that the values were learned with
VALUE_WEIGHT = 0.25  # the best of thousands of values is mostly error, whereas rewards are exact
POLICY_WEIGHT = 0.0007  # of a path's log-probability

Path = tuple[int, ...]


class Nodes(NamedTuple):
    states: States
    earned: NDArray[np.float64]
    """The discounted reward on the way to each."""
    log_probs: NDArray[np.float64]
    """How likely the policy is to go that way."""
    paths: list[Path]

    def pick(self, rows: NDArray[np.int64]) -> "Nodes":
        return Nodes(
            self.states[rows], self.earned[rows], self.log_probs[rows], [self.paths[row] for row in rows]
        )

    def merits(self, futures: NDArray[Any]) -> Any:
        discounts = GAMMA ** np.array([len(path) for path in self.paths])
        return self.earned + discounts * futures + POLICY_WEIGHT * self.log_probs


def join(levels: list[Nodes]) -> Nodes:
    states, earned, log_probs, paths = zip(*levels, strict=True)
    return Nodes(
        States.concatenate(states), np.concatenate(earned), np.concatenate(log_probs), list(chain(*paths))
    )


class BeamSearch(PlanningAgent):
    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self.policy: Any = make_agent("ppo", rules)
        # The policy's values are estimates of this reward.
        self.sim = Simulator(**vars(options) | {"variant": rules, "reward": self.policy.options.reward})
        self.deal = int(self.sim.action_space.n) - 1
        self.plans: dict[int, list[int]] = {}
        self.rngs: dict[int, np.random.Generator] = {}
        self.stocks: dict[int, int] = {}

    def start(self, game: int, seed: int) -> None:
        super().start(game, seed)
        self.rngs[game] = np.random.default_rng(seed)
        self.stocks[game] = -1

    def choose(self, states: States, games: NDArray[np.int64]) -> Any:
        _, boards, masks, _, _ = self.sim.observe(states)
        actions = self.policy.act(boards, masks, games)  # for games whose search found nothing
        stocks = split_board(boards).stock_size.tolist()
        for row, (game, stock) in enumerate(zip(games.tolist(), stocks, strict=True)):
            if stock != self.stocks[game]:
                self.stocks[game] = stock
                self.plans[game] = list(self.search(states[row], stock > 0, self.rngs[game]))
            if self.plans[game]:
                actions[row] = self.plans[game].pop(0)
        return actions

    def search(self, root: States, has_stock: bool, rng: np.random.Generator) -> Path:
        """The moves up to and including the next deal, or those that win."""
        sim = self.sim
        leaves = []
        _, boards, masks, _, _ = sim.observe(root)
        beam = Nodes(root, np.zeros(1), np.zeros(1), [()])
        seen = set(sim.keys(root).tolist())  # the transposition table

        for depth in range(DEPTH if has_stock else ENDGAME_DEPTH):
            # Every move of every node, with the log-probability of the path through it.
            parents, actions = np.divmod(np.flatnonzero(masks), masks.shape[1])
            scores = self.policy.scores(boards, masks)[parents, actions].astype(float)
            totals = np.logaddexp.reduceat(scores, np.searchsorted(parents, np.arange(len(boards))))
            log_probs = scores + (beam.log_probs - totals)[parents]
            deals = actions == self.deal
            leaves.append(beam.pick(parents[deals])._replace(log_probs=log_probs[deals]))

            # Play the likeliest.
            likeliest = np.argsort(-log_probs)
            tried = likeliest[~deals[likeliest]][: CHILDREN * WIDTH]
            origins = beam.pick(parents[tried])
            step = sim.step(origins.states, actions[tried])
            paths = [
                (*path, action) for path, action in zip(origins.paths, actions[tried].tolist(), strict=True)
            ]
            children = Nodes(
                step.states, origins.earned + GAMMA**depth * step.rewards, log_probs[tried], paths
            )
            if (step.rewards > 1).any():  # only the win pays so much
                return paths[step.rewards.argmax()]

            # Keep the best of those that are new.
            keys = sim.keys(step.states)
            new = np.unique(keys, return_index=True)[1]
            new = new[np.array([key not in seen for key in keys[new].tolist()], bool) & ~step.terminated[new]]
            if not len(new):
                break
            merits = children.pick(new).merits(VALUE_WEIGHT * self.policy.values(step.observations[new]))
            kept = new[np.argsort(-merits)[:WIDTH]]
            beam, boards, masks = children.pick(kept), step.observations[kept], step.masks[kept]
            seen.update(keys[kept].tolist())
        return self.best_deal(join(leaves), rng)

    def best_deal(self, leaves: Nodes, rng: np.random.Generator) -> Path:
        """The way to the best of `leaves` and the deal from there, if there are any."""
        if not leaves.paths:
            return ()
        order = np.argsort(-leaves.log_probs)
        for count, shuffles in ROUNDS:
            leaves = leaves.pick(order[:count])
            copies = leaves.states[np.arange(len(leaves.paths)).repeat(shuffles)]
            # All get the same shuffles, as common random numbers, so that luck favours none.
            guesses = self.sim.redeal(copies, np.tile(rng.integers(2**63, size=shuffles), len(leaves.paths)))
            step = self.sim.step(guesses, np.full(len(guesses), self.deal))
            futures = step.rewards + VALUE_WEIGHT * GAMMA * self.policy.values(step.observations)
            order = np.argsort(-leaves.merits(futures.reshape(-1, shuffles).mean(axis=1)))
        return (*leaves.paths[order[0]], self.deal)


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
    print(f"{(comparison.results['beam search'].seconds or 0) / flags.deals:.2f} seconds a game")
    print(comparison)


if __name__ == "__main__":
    main()
