"""Planning with the `Simulator`: a beam search over determinizations, guided by `ppo`'s scores and values.

Nothing is hidden between two deals. So after each, the agent grows a tree of moves, a level in one batch.
It then deals from the most promising leaves under several shuffles of the unseen cards, and walks to the
leaf that does best on average. After the last deal it searches for the win.

python -m solitaire_agents.examples.beam_search titan --deals 1000
"""

import argparse
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents import Agent, compare_agents, make_agent
from solitaire_env import EnvOptions, Rules, Simulator, States, split_board

WIDTH = 24  # nodes kept at each level while stock remains
ENDGAME_WIDTH = 48
DEPTH = 40
ENDGAME_DEPTH = 300
CHILDREN = 3  # moves tried for each node of the beam's width
ROUNDS = [(48, 12, 0), (6, 16, 25)]  # leaves that are dealt from, shuffles of each, and moves after the deal
BELIEF = 0.5
GAMMA = 0.997  # the discount that the values were learned with
TRUST = 0.003  # what the policy's log-probability of a path counts for, beside its value

Path = tuple[int, ...]


class Leaf(NamedTuple):
    """A node from which the policy might deal."""

    log_prob: float
    earned: float
    state: States
    path: Path


class BeamSearch(Agent):
    def __init__(self, rules: Rules, options: EnvOptions) -> None:
        super().__init__(rules, options)
        self.policy: Any = make_agent("ppo", rules)
        self.sim = Simulator(rules, reward=self.policy.options.reward)  # the reward that its values are of
        self.deal = int(self.sim.action_space.n) - 1
        self.plans: dict[int, list[int]] = {}
        self.rngs: dict[int, np.random.Generator] = {}
        self.stocks: dict[int, int] = {}

    def start(self, game: int, seed: int) -> None:
        self.plans[game], self.rngs[game], self.stocks[game] = [], np.random.default_rng(seed), -1

    def act(self, observations: NDArray[Any], masks: NDArray[np.int8], games: NDArray[np.int64]) -> Any:
        actions = self.policy.act(observations, masks, games)  # for games whose search found nothing
        stocks = split_board(observations).stock_size.tolist()
        for row, (game, stock) in enumerate(zip(games.tolist(), stocks, strict=True)):
            if stock != self.stocks[game]:
                # A deal clears the env's history, so here the simulator's masks are exactly the env's.
                self.stocks[game] = stock
                self.plans[game] = list(self.search(observations[row], stock > 0, self.rngs[game]))
            if self.plans[game]:
                actions[row] = self.plans[game].pop(0)
        return actions

    def search(self, board: NDArray[Any], has_stock: bool, rng: np.random.Generator) -> Path:
        """The moves up to and including the next deal, or those that win."""
        sim, width = self.sim, WIDTH if has_stock else ENDGAME_WIDTH
        states, boards, masks, earned, _ = sim.observe(sim.from_observations(board, seeds=0))
        paths: list[Path] = [()]
        log_probs, leaves = np.zeros(1), list[Leaf]()
        seen = set(sim.keys(states).tolist())  # the transposition table

        for depth in range(DEPTH if has_stock else ENDGAME_DEPTH):
            # Every move of every node, with the policy's log-probability of the path through it.
            parents, actions = np.divmod(np.flatnonzero(masks), masks.shape[1])
            scores = self.policy.scores(boards, masks)[parents, actions].astype(float)
            firsts = np.searchsorted(parents, np.arange(len(paths)))
            through = scores + (log_probs - np.logaddexp.reduceat(scores, firsts))[parents]
            for move in np.flatnonzero(actions == self.deal):
                node = parents[move]
                leaves.append(Leaf(through[move], earned[node], states[node], paths[node]))

            # Play the likeliest, and keep the best of those that are new.
            likeliest = np.argsort(-through)
            tried = likeliest[actions[likeliest] != self.deal][: CHILDREN * width]
            parents, actions, through = parents[tried], actions[tried], through[tried]
            step = sim.step(states[parents], actions)
            for child in np.flatnonzero(step.terminated):
                if sim.games(step.states[child])[0].won:
                    return (*paths[parents[child]], int(actions[child]))
            keys, unique = np.unique(sim.keys(step.states), return_index=True)
            new = unique[
                np.array([key not in seen for key in keys.tolist()], bool) & ~step.terminated[unique]
            ]
            if not len(new):
                break
            earned = earned[parents] + GAMMA**depth * step.rewards
            futures = BELIEF * GAMMA ** (depth + 1) * self.policy.values(step.observations[new])
            merits = earned[new] + futures + TRUST * through[new]
            kept = new[np.argsort(-merits)[:width]]
            states, boards, masks = step.states[kept], step.observations[kept], step.masks[kept]
            earned, log_probs = earned[kept], through[kept]
            paths = [(*paths[parents[child]], int(actions[child])) for child in kept]
            seen.update(sim.keys(states).tolist())
        return (*self.best_to_deal_from(leaves, rng).path, self.deal) if leaves else ()

    def best_to_deal_from(self, leaves: list[Leaf], rng: np.random.Generator) -> Leaf:
        """Successive rounds, each of which keeps the best few and looks harder at them."""
        leaves = sorted(leaves, key=lambda leaf: -leaf.log_prob)
        for count, shuffles, steps in ROUNDS:
            leaves = leaves[:count]
            if len(leaves) == 1:
                break
            copies = States.concatenate(leaf.state for leaf in leaves)[np.arange(len(leaves)).repeat(shuffles)]
            # All leaves get the same shuffles, as common random numbers, so that luck favours none.
            guesses = self.sim.redeal(copies, np.tile(rng.integers(2**63, size=shuffles), len(leaves)))
            futures = self.roll_out(guesses, steps).reshape(-1, shuffles).mean(axis=1)
            merits = [leaf.earned + GAMMA ** len(leaf.path) * future + TRUST * leaf.log_prob for leaf, future in zip(leaves, futures, strict=True)]
            leaves = [leaves[index] for index in np.argsort(merits)[::-1]]
        return leaves[0]

    def roll_out(self, states: States, steps: int) -> NDArray[np.float64]:
        """The return from dealing, and then following the policy until it would deal again or `steps` end."""
        returns, rows, actions = np.zeros(len(states)), np.arange(len(states)), np.full(len(states), self.deal)
        for depth in range(steps + 1):
            states, boards, masks, rewards, terminated = self.sim.step(states, actions)
            returns[rows] += GAMMA**depth * rewards
            actions = self.policy.act(boards, masks, rows) if depth < steps else np.full(len(rows), self.deal)
            stops = (actions == self.deal) & ~terminated
            returns[rows[stops]] += BELIEF * GAMMA ** (depth + 1) * self.policy.values(boards[stops])
            going = ~(stops | terminated)
            if not going.any():
                break
            states, rows, actions = states[going], rows[going], actions[going]
        return returns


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
