"""Learning the search's value by TD(λ) over the positions that it deals from."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor, nn

from solitaire_env import EnvOptions, Game, Rules
from solitaire_env.engine._deals import FIRST_TRAINING_DEAL, LAST_DEAL
from solitaire_env.engine._game import game_arrays
from solitaire_env.engine._jit import kernel
from solitaire_env.engine._position import POSITION
from solitaire_env.engine._rulebook import rulebook

from .._features.measures import Floats
from .._features.sparse import FACT_COUNT, SURVEY, list_facts
from .._players.agent import Agent
from .._players.search import SearchAgent
from .._search.judge import make_judge
from .._search.planner import ENDGAME_SHARE
from .._search.tree import NO_NODE, Positions, Tree, deal_to
from .config import Value, scheduled
from .learner import Learner, Round


class ValueNetwork(nn.Module):
    """From a position's counts of facts to the log-odds of winning. `Judge` is the same sum in Numba."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.facts = nn.Embedding(FACT_COUNT, width)
        self.hidden = nn.Linear(width, hidden)
        self.output = nn.Linear(hidden, 1, bias=False)
        nn.init.normal_(self.facts.weight, std=0.01)
        nn.init.zeros_(self.facts.weight[0])  # the padding, which is never counted

    def forward(self, counts: Tensor) -> Tensor:
        sums = counts @ self.facts.weight
        value: Tensor = sums[:, 0] + self.output(self.hidden(sums.relu()).relu())[:, 0]
        return value


class ValueLearner(Learner):
    def __init__(self, rules: Rules, config: Value, seed: int, device: str) -> None:
        self.network, self.rules, self.options = "value", rules, EnvOptions()
        self._config, self._device = config, device
        self._rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        self.module = ValueNetwork(config.width, config.hidden).to(device)
        self.optimiser = torch.optim.AdamW(self.module.parameters(), weight_decay=config.weight_decay, fused=True)
        self._positions, self._targets = np.zeros(config.memory, POSITION), np.zeros(config.memory, np.float32)
        self._stored = 0

    def learn(self, steps: int, progress: float) -> Round:
        config, before = self._config, self._stored
        warming_up = steps < config.warm_up_steps
        tree = Tree(self.rules, make_judge(self.rules, None if warming_up else self.weights().tensors))
        wins = [self._play(tree, 1.0 if warming_up else config.td_lambda) for _ in range(config.games)]
        self.optimiser.param_groups[0]["lr"] = scheduled(config.learning_rate, progress)
        played = max(self._stored - before, 1)
        losses = [self._fit() for _ in range(0, played * config.replays, config.batch_size)]
        return Round(played, wins, {"train/loss": float(np.mean(losses))})

    def agent(self) -> Agent:
        return SearchAgent(self.rules, self.options, self.weights(), self._config.nodes)

    def _play(self, tree: Tree, td_lambda: float) -> bool:
        """Play a training deal, remember the positions dealt from, and tell whether it was won."""
        position, deck = game_arrays(Game(self.rules, deal=self._rng.integers(FIRST_TRAINING_DEAL, LAST_DEAL)))
        dealt_from = []
        while position["stock_size"][0]:
            tree.search(position, self._config.nodes)
            if not len(best := tree.best(1)):
                return False
            dealt_from.append((tree.nodes.positions[best], expit(tree.nodes.values[best[0]])))
            position = deal_to(self.rules, dealt_from[-1][0], deck)
        tree.search(position, ENDGAME_SHARE * self._config.nodes)
        target = float(won := tree.winner != NO_NODE)
        for position, value in reversed(dealt_from):
            slot = self._stored % self._config.memory
            self._positions[slot], self._targets[slot] = position[0], target
            self._stored += 1
            target = td_lambda * target + (1 - td_lambda) * value
        return won

    def _fit(self) -> float:
        chosen = self._rng.integers(np.clip(self._stored, 1, self._config.memory), size=self._config.batch_size)
        counts = count_facts(self.rules, self._positions[chosen])
        inputs, targets = (torch.as_tensor(array, device=self._device) for array in (counts, self._targets[chosen]))
        loss = nn.functional.binary_cross_entropy_with_logits(self.module(inputs), targets)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.item()


def count_facts(rules: Rules, positions: Positions) -> Floats:
    counts = np.zeros((len(positions), FACT_COUNT), np.float32)
    _count_facts(rulebook(rules), positions, np.zeros(1, SURVEY), counts)
    return counts


@kernel
def _count_facts(books: NDArray[np.void], positions: Positions, surveys: NDArray[np.void], counts: Floats) -> None:
    for row in range(len(positions)):
        for index in range(list_facts(books[0], positions[row], surveys[0])):
            fact = surveys[0]["facts"][index]
            counts[row, fact] += fact != 0
