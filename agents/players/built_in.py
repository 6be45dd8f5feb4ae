"""The table of the players that are known by a name."""

from typing import Any, NamedTuple

from ..storage.weights import SHIPPED
from .agent import Agent
from .baselines import GreedyAgent, RandomAgent


class Baseline(NamedTuple):
    """A player without weights."""

    agent_class: type[Agent]
    needs: dict[str, Any]
    """The env options that it requires."""
    batch_size: int


BASELINES = {
    "random": Baseline(RandomAgent, {}, batch_size=250),
    "greedy": Baseline(GreedyAgent, {"observation": "board"}, batch_size=500),
}
BUILT_IN = (*BASELINES, *SHIPPED)
