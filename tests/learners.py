"""Building a learner without a run, for the tests of its arithmetic."""

from solitaire_agents.storage.config import load_config
from solitaire_agents.training.ranks import Ranks
from solitaire_agents.training.recipe import Recipe
from solitaire_agents.training.session import Session
from solitaire_agents.training.user_code import UserCode
from solitaire_agents.workers import Pool
from solitaire_env import Rules


def new_learner(config, overrides, resumes=0):
    recipe = Recipe(Rules(), load_config(config, "titan", overrides), UserCode(), None)
    return Session(recipe, resumes, Ranks(), Pool()).learner
