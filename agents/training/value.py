"""Learning the search's value by temporal differences between the positions that it deals from.

A row's luck dwarfs the gap between two positions that a search must choose from. So each row is dealt onto
several siblings, and the loss is mostly about their differences, in which the luck cancels.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from torch import Tensor, nn

from solitaire_env import EnvOptions, Game, Rules
from solitaire_env.engine.compiled_rules import compile_rules
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.deals import FIRST_TRAINING_DEAL, LAST_DEAL
from solitaire_env.engine.game import game_arrays
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.engine.position import POSITION
from solitaire_env.features.measures import MEASURE_COUNT, ColumnCache, Floats, measure, new_column_cache
from solitaire_env.features.sparse import FACT_BUFFER, FACT_COUNT, STAGES, list_facts

from ..players.agent import Agent
from ..players.search import SearchAgent
from ..search.planner import Planner
from ..search.scores import DEALING_SCALE, scores_for
from ..search.tree import Positions, deal_to
from ..storage.config import Value, scheduled
from .learner import Learner, Round


class ValueNetwork(nn.Module):
    """The result's logit: a weighted score, plus a correction from the position's facts, at first 0."""

    stages: Tensor

    def __init__(self, rules: Rules, width: int, hidden: int) -> None:
        super().__init__()
        self.measures = nn.Parameter(torch.tensor(DEALING_SCALE * scores_for(rules).dealing))
        self.register_buffer("stages", torch.zeros(STAGES))
        self.facts = nn.Embedding(FACT_COUNT, width)
        self.hidden = nn.Linear(width, hidden)
        self.output = nn.Linear(hidden, 1, bias=False)
        nn.init.normal_(self.facts.weight, std=0.02)
        for silent in (self.facts.weight[0], self.facts.weight[:, 0], self.output.weight):  # row 0 is padding
            nn.init.zeros_(silent)

    def forward(self, measures: Tensor, stages: Tensor, counts: Tensor) -> Tensor:
        sums = counts @ self.facts.weight
        correction: Tensor = sums[:, 0] + self.output(self.hidden(sums.relu()).relu())[:, 0]
        return measures @ self.measures + self.stages[stages] + correction


class ValueLearner(Learner):
    def __init__(self, rules: Rules, config: Value, seed: int, device: str) -> None:
        self.network, self.rules, self.options = "value", rules, EnvOptions()
        self._config, self._device = config, device
        self._rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        self.module = self._network = ValueNetwork(rules, config.width, config.hidden).to(device)
        self.optimiser = torch.optim.AdamW(
            self.module.parameters(), weight_decay=config.weight_decay, fused=True
        )
        self._positions = np.zeros((config.memory, config.siblings), POSITION)
        self._targets = np.zeros((config.memory, config.siblings), np.float32)
        self._stored = 0

    def learn(self, steps: int, progress: float) -> Round:
        config, before = self._config, self._stored
        planner = Planner(self.rules, self.weights().tensors, config.nodes)
        results = [self._play(planner) for _ in range(config.games)]
        wins = [result == 1 for result in results]
        if not self._network.stages.any():
            played, self._stored = self._stored, 0
            self._centre(self._positions[:played, 0], float(np.mean(results)))
            return Round(max(played, 1), wins, {})
        self.optimiser.param_groups[0]["lr"] = scheduled(config.learning_rate, progress)
        played = max(self._stored - before, 1)
        losses = [self._fit() for _ in range(0, played * config.replays, config.batch_size)]
        return Round(played, wins, {"train/loss": float(np.mean(losses))})

    def agent(self) -> Agent:
        return SearchAgent(self.rules, self.options, self.weights(), self._config.nodes)

    def _play(self, planner: Planner) -> float:
        """Play a training deal, remember how each row turned out, and return the result."""
        config, tree = self._config, planner.tree
        position, deck = game_arrays(
            Game(self.rules, deal=int(self._rng.integers(FIRST_TRAINING_DEAL, LAST_DEAL)))
        )
        result = planner.expected_result(tree, position, config.nodes, config.endgame_nodes)
        while position["stock_size"][0] and len(best := planner.shortlist(tree)[0]):
            others = self._rng.permutation(best[1 : config.sibling_pool]) if len(best) > 1 else best
            # The best comes last, so that its search is the one left in the tree.
            siblings = tree.nodes.positions[[*np.resize(others, config.siblings - 1), best[0]]]
            slot, self._stored = self._stored % config.memory, self._stored + 1
            self._positions[slot] = siblings
            for index, position in enumerate(deal_to(self.rules, siblings, deck)[:, None]):
                result = self._targets[slot, index] = planner.expected_result(
                    tree, position, config.nodes, config.endgame_nodes
                )
        return result

    @torch.no_grad()
    def _centre(self, positions: Positions, result: float) -> None:
        """Shift each stage's scores so that on average they predict `result`."""
        measures, stages, _ = self._inputs(positions)
        scores, level = measures @ self._network.measures, float(logit(np.clip(result, 0.05, 0.95)))
        self._network.stages.fill_(level)
        for stage in stages.unique():
            self._network.stages[stage] -= scores[stages == stage].mean()

    def _fit(self) -> float:
        chosen = self._rng.integers(
            np.clip(self._stored, 1, self._config.memory), size=self._config.batch_size
        )
        targets = torch.as_tensor(self._targets[chosen], device=self._device)
        values = self._network(*self._inputs(self._positions[chosen].ravel())).reshape(targets.shape)
        errors = values.sigmoid() - targets
        shared = errors.mean(dim=1, keepdim=True)
        loss = ((errors - shared) ** 2).mean() + self._config.luck * (shared**2).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return float(loss.item())

    def _inputs(self, positions: Positions) -> list[Tensor]:
        return [
            torch.as_tensor(array, device=self._device) for array in network_inputs(self.rules, positions)
        ]


def network_inputs(rules: Rules, positions: Positions) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Each position's measures, its rows of stock, and how often it has each fact."""
    measures = np.zeros((len(positions), MEASURE_COUNT), np.float32)
    counts = np.zeros((len(positions), FACT_COUNT), np.float32)
    _describe(compile_rules(rules), positions, np.zeros(1, FACT_BUFFER), new_column_cache(), measures, counts)
    return measures, positions["stock_size"].astype(np.int64) // COLUMNS, counts


@kernel
def _describe(
    compiled: Records,
    positions: Positions,
    buffers: Records,
    cache: ColumnCache,
    measures: Floats,
    counts: Floats,
) -> None:
    for row in range(len(positions)):
        measure(compiled[0], positions[row], cache, measures[row])
        for index in range(list_facts(compiled[0], positions[row], buffers[0])):
            fact = buffers[0]["facts"][index]
            counts[row, fact] += fact != 0
