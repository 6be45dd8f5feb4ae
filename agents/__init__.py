"""Agents for the solitaire environments: training, evaluation, comparison, analysis, search and a solver.

The public interface is the names in `__all__`, those of `networks` and `sb3`, and the command line.
"""

from .analysis.analyse import analyse_results
from .analysis.labels import label_positions
from .analysis.report import Analysis
from .analysis.review import Review, review_game
from .comparison.compare import compare_agents
from .comparison.puzzle_report import PuzzleComparison
from .comparison.report import Comparison
from .evaluation.evaluate import evaluate_agent, solve_deals
from .players.agent import Agent, AgentError
from .players.lookup import make_agent
from .players.planning import PlanningAgent
from .puzzles.answers import PuzzleEvaluation, rescore_answers
from .puzzles.evaluate import evaluate_puzzles
from .puzzles.puzzle import Puzzle
from .puzzles.puzzle_files import load_puzzles
from .puzzles.scoring import score_answers
from .puzzles.sets import make_puzzles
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
    "Puzzle",
    "PuzzleComparison",
    "PuzzleEvaluation",
    "Review",
    "afterstates",
    "analyse_results",
    "check_results",
    "compare_agents",
    "evaluate_agent",
    "evaluate_puzzles",
    "export_results",
    "label_positions",
    "load_puzzles",
    "load_results",
    "make_agent",
    "make_puzzles",
    "replay_game",
    "rescore_answers",
    "review_game",
    "score_answers",
    "solve_deals",
    "solve_position",
    "train_agent",
    "win_probability",
]
