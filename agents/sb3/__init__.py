"""The pieces for Stable-Baselines3: a batched `VecEnv` and the move-scoring policy."""

from .._environment import require_extra as _require_extra

_require_extra("train", "solitaire_agents.sb3")

from ._buffer import ByteMaskBuffer  # noqa: E402
from ._policy import MoveScoringPolicy  # noqa: E402
from ._vec_env import SolitaireVecEnv  # noqa: E402

__all__ = ["ByteMaskBuffer", "MoveScoringPolicy", "SolitaireVecEnv"]
