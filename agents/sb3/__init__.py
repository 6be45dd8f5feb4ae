"""Classes for Stable-Baselines3 (SB3): a batched `VecEnv`, three policies and a rollout buffer."""

from solitaire_env.engine.checks import require_extra as _require_extra

_require_extra("train", "solitaire_agents.sb3")

from .buffer import ByteMaskBuffer  # noqa: E402
from .card_policy import CardPolicy  # noqa: E402
from .menu_policy import MenuPolicy  # noqa: E402
from .move_scoring_policy import MoveScoringPolicy  # noqa: E402
from .vec_env import SolitaireVecEnv  # noqa: E402

__all__ = ["ByteMaskBuffer", "CardPolicy", "MenuPolicy", "MoveScoringPolicy", "SolitaireVecEnv"]
