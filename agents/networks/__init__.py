"""Networks in torch: the base class of a network of your own, the PPO loss, and loading trained networks."""

from solitaire_env.engine.checks import require_extra as _require_extra

_require_extra("train", "solitaire_agents.networks", "torch")

from .cards import CardNetwork  # noqa: E402
from .loading import load_policy  # noqa: E402
from .loss import Minibatch, ppo_loss  # noqa: E402
from .policy import PolicyNetwork  # noqa: E402

__all__ = ["CardNetwork", "Minibatch", "PolicyNetwork", "load_policy", "ppo_loss"]
