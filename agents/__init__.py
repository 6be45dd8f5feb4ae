"""Agents for the solitaire environments: training, evaluation, comparison, search and the solver.

The public interface is the names in `__all__`, those of `solitaire_agents.sb3`, and the command line.
"""

from .evaluation.compare import compare_agents
from .evaluation.comparison import Comparison
from .evaluation.evaluate import evaluate_agent, solve_deals
from .evaluation.export import export_results
from .evaluation.replay import check_results, replay_game
from .evaluation.summary import Evaluation, load_results
from .players.agent import Agent, AgentError
from .players.lookup import make_agent
from .training.api import train_agent

__all__ = [
    "Agent",
    "AgentError",
    "Comparison",
    "Evaluation",
    "check_results",
    "compare_agents",
    "evaluate_agent",
    "export_results",
    "load_results",
    "make_agent",
    "replay_game",
    "solve_deals",
    "train_agent",
]
