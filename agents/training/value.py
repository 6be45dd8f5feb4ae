"""Learning the search's value by temporal differences between the positions that it deals from.

The variance of a deal exceeds the value difference between the afterstates that a search chooses from. So
each row of cards is dealt onto several sibling afterstates, and the loss is mostly about the differences
between their results, in which that variance cancels.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules, Simulator
from solitaire_env.engine.compiled_rules import compile_rules
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.deals import FIRST_TRAINING_DEAL, LAST_DEAL
from solitaire_env.engine.moves import COLUMNS
from solitaire_env.features.board import BOARD_SIZE
from solitaire_env.features.candidates import read_positions
from solitaire_env.features.measures import MEASURE_COUNT, ColumnCache, Floats, measure, new_column_cache
from solitaire_env.features.sparse import FACT_BUFFER, FACT_COUNT, STAGES, list_facts

from ..players.agent import Agent
from ..players.search import SearchAgent
from ..search.boards import Boards, deal_rows, rows_left
from ..search.scores import DEALING_SCALE, scores_for
from ..search.strategies import STRATEGIES, TrialConfig
from ..search.tree import Indices, Tree
from ..search.trials import run_trials
from ..search.value import Logits, NetworkValue
from ..storage.config import ValueConfig, scheduled
from ..storage.weights import Weights
from .learner import Learner, Round

_SHORTLIST = 40
_AT_ONCE = 100  # games side by side, each of which holds its siblings' shortlists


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
    def __init__(self, rules: Rules, config: ValueConfig, seed: int, device: str) -> None:
        self.network = "value"
        self.rules = rules
        self.options = EnvOptions()
        self._config = config
        self._device = device
        self._rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        self.module = self._network = ValueNetwork(rules, config.width, config.hidden).to(device)
        self.optimiser = torch.optim.AdamW(
            self.module.parameters(), weight_decay=config.weight_decay, fused=True
        )
        self._boards = np.zeros((config.memory, config.siblings, BOARD_SIZE), np.uint8)
        self._targets = np.zeros((config.memory, config.siblings), np.float32)
        self._stored = 0
        self._stage_weights = torch.tensor([1.0, *config.last_rows, *[1.0] * STAGES], device=device)
        self._tree = Tree(rules)
        self._simulator = Simulator(rules, perfect_information=True)
        pruned = STRATEGIES[config.strategy].trial.pruned
        self._trial = TrialConfig(pruned, config.nodes, config.endgame_nodes, _SHORTLIST)

    def learn(self, steps: int, progress: float) -> Round:
        config = self._config
        before = self._stored
        deals = self._rng.integers(FIRST_TRAINING_DEAL, LAST_DEAL, config.games).tolist()
        value = NetworkValue(self.rules, self.weights().tensors)
        results = np.concatenate(
            [self._play(deals[start : start + _AT_ONCE], value) for start in range(0, len(deals), _AT_ONCE)]
        )
        wins = (results == 1).tolist()
        if not self._network.stages.any():
            played = self._stored
            self._stored = 0
            self._centre(self._boards[:played, 0], float(np.mean(results)))
            return Round(max(played, 1), wins, {})
        self.optimiser.param_groups[0]["lr"] = scheduled(config.learning_rate, progress)
        played = max(self._stored - before, 1)
        losses = [self._fit() for _ in range(0, played * config.replays, config.batch_size)]
        return Round(played, wins, {"train/loss": float(np.mean(losses))})

    def agent(self) -> Agent:
        return SearchAgent(self.rules, self.options, self.weights(), self._config.nodes)

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        return replace(super().weights(with_optimiser=with_optimiser), strategy=self._config.strategy)

    def _play(self, deals: list[int], value: NetworkValue) -> NDArray[np.float64]:
        """Play training deals side by side, remember how each row turned out, and return the results."""
        siblings = self._config.siblings
        openings = self._simulator.observe(self._simulator.start(deals)).observations
        stocks = openings[:, BOARD_SIZE:].astype(np.int8).reshape(len(deals), -1, COLUMNS)
        results, found, logits = run_trials(self._tree, value, openings[:, :BOARD_SIZE].copy(), self._trial)
        games = np.arange(len(deals))
        first_rows = found.offsets[:-1]
        for next_rows in stocks.swapaxes(0, 1):
            going_on = (logits > -np.inf).any(axis=1)
            if not going_on.any():
                break
            games = games[going_on]
            chosen = found.boards[first_rows[going_on, None] + self._choose_siblings(logits[going_on])]
            rows = next_rows[games].repeat(siblings, axis=0)
            dealt = deal_rows(self.rules, chosen.reshape(-1, BOARD_SIZE), rows)
            outcomes, found, logits = run_trials(self._tree, value, dealt, self._trial)
            self._remember(chosen, outcomes.reshape(-1, siblings))
            # Each game goes on from its first sibling, which is the best.
            results[games] = outcomes[::siblings]
            first_rows = found.offsets[:-1:siblings]
            logits = logits[::siblings]
        return results

    def _choose_siblings(self, logits: Logits) -> Indices:
        """The places in each shortlist of its best, from which the game goes on, and of others near it."""
        order = np.argsort(-logits, axis=1, kind="stable")[:, : self._config.sibling_pool]
        missing = np.take_along_axis(logits, order, axis=1) == -np.inf
        keys = self._rng.random(order.shape) + missing
        keys[:, 0] = -1
        shuffled = np.take_along_axis(order, keys.argsort(axis=1), axis=1)
        found = (~missing).sum(axis=1, keepdims=True)
        return np.take_along_axis(shuffled, np.arange(self._config.siblings) % found, axis=1)

    def _remember(self, siblings: Boards, results: NDArray[np.float64]) -> None:
        slots = (self._stored + np.arange(len(siblings))) % self._config.memory
        self._boards[slots] = siblings
        self._targets[slots] = results
        self._stored += len(siblings)

    @torch.no_grad()
    def _centre(self, boards: Boards, result: float) -> None:
        """Shift each stage's scores so that on average they predict `result`."""
        measures, stages, _ = self._inputs(boards)
        scores = measures @ self._network.measures
        self._network.stages.fill_(float(logit(np.clip(result, 0.05, 0.95))))
        for stage in stages.unique():
            self._network.stages[stage] -= scores[stages == stage].mean()

    def _fit(self) -> float:
        chosen = self._rng.integers(
            np.clip(self._stored, 1, self._config.memory), size=self._config.batch_size
        )
        targets = torch.as_tensor(self._targets[chosen], device=self._device)
        measures, stages, counts = self._inputs(self._boards[chosen].reshape(-1, BOARD_SIZE))
        errors = self._network(measures, stages, counts).reshape(targets.shape).sigmoid() - targets
        weights = self._stage_weights[stages].reshape(targets.shape)
        shared = errors.mean(dim=1, keepdim=True)
        loss = (weights * ((errors - shared) ** 2 + self._config.luck * shared**2)).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return float(loss.item())

    def _inputs(self, boards: Boards) -> list[Tensor]:
        return [torch.as_tensor(array, device=self._device) for array in network_inputs(self.rules, boards)]


def network_inputs(rules: Rules, boards: Boards) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Each board's measures, its rows of stock, and how often it has each fact."""
    positions = read_positions(rules, boards)
    measures = np.zeros((len(positions), MEASURE_COUNT), np.float32)
    counts = np.zeros((len(positions), FACT_COUNT), np.float32)
    _describe(compile_rules(rules), positions, np.zeros(1, FACT_BUFFER), new_column_cache(), measures, counts)
    return measures, rows_left(boards), counts


@kernel
def _describe(
    compiled: Records,
    positions: Records,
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
