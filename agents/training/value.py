"""Learning the search's value by temporal differences between the positions that it deals from.

The variance of a deal exceeds the value difference between the afterstates that a search chooses from. So
each row of cards is dealt onto several sibling afterstates, and the loss is mostly about the differences
between their results, in which that variance cancels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logit
from torch import Tensor, nn

from solitaire_env import EnvOptions, Rules
from solitaire_env.board.layout import BOARD_SIZE
from solitaire_env.board.reading import read_positions
from solitaire_env.engine.compiler import Records, kernel
from solitaire_env.engine.rules import compile_rules
from solitaire_env.features.declarations import Floats
from solitaire_env.features.measures import MEASURE_COUNT, ColumnCache, column_cache, measure
from solitaire_env.features.sparse import FACT_BUFFER, FACT_COUNT, STAGES, list_facts

from ..players.agent import Agent
from ..players.search import SearchAgent
from ..search.boards import Boards, rows_left
from ..search.heuristics import DEALING_SCALE, scores_for
from ..storage.config import ValueConfig, scheduled
from ..storage.weights import Weights
from ..workers import Pool
from .games import FinishedGame
from .learner import Iteration, Learner
from .self_play import Experience, play_deals

_MOST_GAMES_IN_A_JOB = 100  # This bounds the memory: each game holds the afterstates of all its siblings.


class ValueNetwork(nn.Module):
    """The logit of the result: a weighted score, plus a correction from the facts that starts at 0."""

    stages: Tensor

    def __init__(self, rules: Rules, width: int, hidden: int) -> None:
        super().__init__()
        self.measures = nn.Parameter(torch.tensor(DEALING_SCALE * scores_for(rules).dealing))
        self.register_buffer("stages", torch.zeros(STAGES))
        self.facts = nn.Embedding(FACT_COUNT, width)
        self.hidden = nn.Linear(width, hidden)
        self.output = nn.Linear(hidden, 1, bias=False)
        nn.init.normal_(self.facts.weight, std=0.02)
        nn.init.zeros_(self.facts.weight[0])  # Fact 0 is padding.
        nn.init.zeros_(self.facts.weight[:, 0])  # Unit 0 is added directly to the output.
        nn.init.zeros_(self.output.weight)

    def forward(self, measures: Tensor, stages: Tensor, counts: Tensor) -> Tensor:
        sums = counts @ self.facts.weight
        correction: Tensor = sums[:, 0] + self.output(self.hidden(sums.relu()).relu())[:, 0]
        return measures @ self.measures + self.stages[stages] + correction


class ValueLearner(Learner):
    """Trains a `ValueNetwork` on games that the workers of `pool` play."""

    def __init__(
        self,
        rules: Rules,
        config: ValueConfig,
        deals: Sequence[int],
        seed: int,
        device: torch.device,
        pool: Pool,
    ) -> None:
        self._network = ValueNetwork(rules, config.width, config.hidden).to(device)
        self._optimiser = torch.optim.AdamW(
            self._network.parameters(), weight_decay=config.weight_decay, fused=True
        )
        super().__init__("value", rules, EnvOptions(), self._network, [self._optimiser])
        self._deals = deals
        self._config = config
        self._device = device
        self._rng = np.random.default_rng(seed)
        self._boards = np.zeros((config.memory, config.siblings, BOARD_SIZE), np.uint8)
        self._targets = np.zeros((config.memory, config.siblings), np.float32)
        self._stored = 0
        # The loss's weight by the rows left in the stock. It is 1 where `last_rows` gives none.
        stage_weights = [1.0, *config.last_rows] + [1.0] * STAGES
        self._stage_weights = torch.tensor(stage_weights, device=device)
        self._pool = pool
        self._next_games: Iterator[Experience] | None = None

    def warm_up(self) -> None:
        """Play one game on each worker, so that it loads its kernels."""
        one_game = [self._deals[0]]
        list(self._start_jobs([one_game] * self._pool.workers))

    def learn(self, steps: int, progress: float) -> Iteration:
        """Learn from one iteration of games.

        The next iteration's games start first, so that workers play them during the update. They therefore
        use weights that are one update old, and do so without workers too, which gives the same weights.
        """
        config = self._config
        is_centred = bool(self._network.stages.any())  # They are all 0 until the first iteration ends.
        games = self._next_games or self._start_games()
        self._next_games = self._start_games() if is_centred else None
        siblings, targets, results = map(np.concatenate, zip(*games, strict=True))
        finished = [FinishedGame(won) for won in (results == 1).tolist()]
        steps_played = max(len(siblings), 1)
        if not is_centred:
            self._centre(siblings[:, 0], float(np.mean(results)))
            return Iteration(steps_played, {}, finished)
        self._remember(siblings, targets)
        self._optimiser.param_groups[0]["lr"] = scheduled(config.learning_rate, progress)
        updates = ceil(steps_played * config.replays / config.batch_size)
        losses = [self._fit() for _ in range(updates)]
        return Iteration(steps_played, {"train/loss": float(np.mean(losses))}, finished)

    def agent(self) -> Agent:
        return SearchAgent(self.rules, self.options, self.weights(), self._config.nodes)

    def weights(self, *, with_optimiser: bool = False) -> Weights:
        return replace(super().weights(with_optimiser=with_optimiser), strategy=self._config.strategy)

    def _start_games(self) -> Iterator[Experience]:
        """Give an iteration's games to the workers, to be played with the present weights."""
        indices = self._rng.integers(len(self._deals), size=self._config.games)
        deals = [self._deals[index] for index in indices]
        size = min(ceil(len(deals) / self._pool.workers), _MOST_GAMES_IN_A_JOB)
        return self._start_jobs([deals[start : start + size] for start in range(0, len(deals), size)])

    def _start_jobs(self, jobs: list[list[int]]) -> Iterator[Experience]:
        return self._pool.start(partial(play_deals, self.rules, self._config, self.weights().tensors), jobs)

    def _remember(self, siblings: Boards, targets: Floats) -> None:
        """Add steps to the replay memory, in place of the oldest."""
        slots = (self._stored + np.arange(len(siblings))) % self._config.memory
        self._boards[slots] = siblings
        self._targets[slots] = targets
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
        """Take one gradient step on a minibatch from the replay memory, and return its loss."""
        filled = np.clip(self._stored, 1, self._config.memory)
        chosen = self._rng.integers(filled, size=self._config.batch_size)
        targets = torch.as_tensor(self._targets[chosen], device=self._device)
        measures, stages, counts = self._inputs(self._boards[chosen].reshape(-1, BOARD_SIZE))
        errors = self._network(measures, stages, counts).reshape(targets.shape).sigmoid() - targets
        weights = self._stage_weights[stages].reshape(targets.shape)
        shared_error = errors.mean(dim=1, keepdim=True)  # Most of it is the luck of the siblings' row.
        own_errors = errors - shared_error
        loss = (weights * (own_errors**2 + self._config.luck * shared_error**2)).mean()
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        return float(loss.item())

    def _inputs(self, boards: Boards) -> list[Tensor]:
        return [torch.as_tensor(array, device=self._device) for array in network_inputs(self.rules, boards)]


def network_inputs(rules: Rules, boards: Boards) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Each board's measures, its rows of stock, and how often it has each fact."""
    positions = read_positions(rules, boards)
    measures = np.zeros((len(positions), MEASURE_COUNT), np.float32)
    counts = np.zeros((len(positions), FACT_COUNT), np.float32)
    _describe(compile_rules(rules), positions, np.zeros(1, FACT_BUFFER), column_cache(), measures, counts)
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
            counts[row, fact] += fact != 0  # Fact 0 is padding.
