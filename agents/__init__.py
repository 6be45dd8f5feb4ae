"""Agents for the solitaire environments: training, evaluation, comparison, analysis, search and a solver.

The public interface is the names in `__all__`, those of `solitaire_agents.sb3`, and the command line.
"""

from .analysis.analyse import analyse_results
from .analysis.compare import compare_agents
from .analysis.report import Analysis
from .analysis.review import Review, review_game
from .evaluation.evaluate import evaluate_agent, solve_deals
from .players.agent import Agent, AgentError
from .players.lookup import make_agent
from .players.planning import PlanningAgent
from .results.comparison import Comparison
from .results.export import export_results
from .results.replay import check_results, replay_game
from .results.summary import Evaluation, load_results
from .search.afterstates import Afterstates, afterstates
from .search.probability import win_probability
from .search.solver import solve_position
from .training.api import train_agent

__all__ = [
    "Afterstates",
    "Agent",
    "AgentError",
    "Analysis",
    "Comparison",
    "Evaluation",
    "PlanningAgent",
    "Review",
    "afterstates",
    "analyse_results",
    "check_results",
    "compare_agents",
    "evaluate_agent",
    "export_results",
    "load_results",
    "make_agent",
    "replay_game",
    "review_game",
    "solve_deals",
    "solve_position",
    "train_agent",
    "win_probability",
]
