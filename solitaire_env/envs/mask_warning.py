"""The warning for a learner that ignores the action mask."""

import warnings

from ..core.options import env_id
from ..engine.rules import VARIANTS, Rules

_WINDOW = 500  # The env checkers of Gymnasium and SB3 play far fewer actions than this.


class MaskWarning:
    """Counts an env's actions, and warns once if more than half of `_WINDOW` in a row were masked."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._actions = 0
        self._masked = 0
        self._has_warned = False

    def count(self, actions: int, masked: int) -> None:
        """Count one step's `actions`, of which `masked` were not allowed."""
        self._actions += actions
        self._masked += masked
        if self._actions < _WINDOW:
            return
        if 2 * self._masked > self._actions and not self._has_warned:
            self._has_warned = True
            warnings.warn(_message(self._rules), stacklevel=1)  # Python then shows it once for many envs.
        self._actions = 0
        self._masked = 0


def _message(rules: Rules) -> str:
    variant = next((name for name, known in VARIANTS.items() if known == rules), "titan")
    return (
        "most actions were masked, and a masked action does not change the game. Choose among the actions "
        "that info['action_mask'] or action_masks() allows, as MaskablePPO does, or use a menu id such as "
        f"{env_id(variant, menu=True)}, on which every action is a legal move"
    )
