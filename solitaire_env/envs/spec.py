"""An `EnvSpec` that can be written as JSON, also if its keywords are ranges, arrays or dataclasses."""

import copy
import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from typing import Any

from gymnasium.envs.registration import EnvSpec

from ..core.deal_pool import RANGE_KEYS


class SerialisableSpec(EnvSpec):
    """Keeps the keywords unchanged, and writes each to JSON in a form that the envs also accept."""

    @staticmethod
    def of(spec: EnvSpec) -> "SerialisableSpec":
        converted = SerialisableSpec.__new__(SerialisableSpec)
        vars(converted).update(vars(spec))
        return converted

    def to_json(self) -> str:
        plain = copy.copy(self)
        plain.kwargs = json.loads(json.dumps(self.kwargs, default=_to_json))
        return EnvSpec.to_json(plain)

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, EnvSpec) else NotImplemented


def _to_json(value: Any) -> Any:
    if isinstance(value, range):
        return {key: getattr(value, key) for key in RANGE_KEYS}
    if isinstance(value, Enum):
        return value.value
    if type(value).__name__ == "device":  # This is a torch.device.
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return vars(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a keyword of type {type(value).__name__} cannot be written as JSON")
