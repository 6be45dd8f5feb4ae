"""The checks around a user's value function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from solitaire_env.engine.checks import to_numpy

from ..search.boards import Boards
from ..search.rating import Logits
from .agent import AgentError, reporting_agent_errors

_LARGEST_LOGIT = 1e300  # An infinite logit is reduced to this, so that logits can be subtracted.


class CheckedValue:
    """A user's value function, whose mistakes are reported as such."""

    def __init__(self, function: Callable[[Boards], Any]) -> None:
        self._function = function

    def __call__(self, boards: Boards) -> Logits:
        with reporting_agent_errors(role="value function"):
            result = self._function(np.array(boards))  # a copy, which the function may change
            logits = to_numpy(result)
        if logits.shape != (len(boards),) or logits.dtype.kind not in "biuf":
            raise AgentError(
                f"for {len(boards)} boards the value function returned {logits.dtype} of shape "
                f"{logits.shape}; it must return one number for each, of shape ({len(boards)},)"
            )
        missing = np.isnan(logits)
        if missing.any():
            raise AgentError(f"the value function returned NaN for {missing.sum()} of {len(boards)} boards")
        return logits.astype(np.float64).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
