"""Validation of user input, with error messages that name the cause."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_LISTED = 100_000_000
_EXTRAS = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard"),
    "cuda": ("torch", "cuda", "cuda.bindings"),
    "plot": ("matplotlib",),
    "ray": ("ray",),
    "minari": ("minari", "h5py"),
}


class InputError(ValueError):
    """Invalid user input. The command line reports it in one line, without a traceback."""


class KeywordError(InputError, TypeError):
    """An unknown keyword argument.

    It is also a `TypeError`, because some libraries pass keywords of their own and retry after that error.
    """


class MissingExtraError(ImportError):
    """A feature needs an optional extra that is not installed."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise unless an extra, or only `modules` of it, is installed. `purpose` is what needs them."""
    needed = modules if modules else _EXTRAS[extra]
    if any(find_spec(module) is None for module in needed):
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: pip install "solitaire-env[{extra}]" '
            f'(or in a clone, pip install ".[{extra}]")'
        )


def unknown(what: str, value: object, known: Iterable[object]) -> str:
    """The error message for a `value` that is not in `known`. It suggests the closest match."""
    names = [str(name) for name in known]
    nearest = get_close_matches(str(value).lower(), names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {what} {value!r}{hint} (choose from {', '.join(names)})"


def check_choice(what: str, value: object, known: Iterable[object]) -> None:
    choices = tuple(known)
    if value not in choices:
        raise InputError(unknown(what, value, choices))


def is_sequence(value: object) -> bool:
    """Whether `value` is a list, a tuple, a range, or any library's array of at least one dimension."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def to_numpy(values: Any) -> NDArray[Any]:
    """`np.asarray`, also for a torch tensor that has a gradient or is on another device, and for bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if str(values.dtype) == "torch.bfloat16":
            values = values.float()
    array = np.asarray(values)
    # This runs on every step, and the name of a NumPy dtype is far slower to get than that of its type.
    return array.astype(np.float32) if array.dtype.type.__name__ == "bfloat16" else array


def _to_python(value: Any) -> Any:
    """A NumPy, torch or JAX scalar as a Python scalar, and any other value unchanged."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def check_flag(what: str, value: object) -> bool:
    flag = _to_python(value)
    if not isinstance(flag, bool):
        raise InputError(f"{what} must be True or False, not {value!r}")
    return flag


def check_integer(what: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as a Python int. Raise unless it is an integer from `low` to `high` inclusive."""
    value = _to_python(value)
    is_integer = isinstance(value, int) and not isinstance(value, bool)
    if not is_integer or value < low or (high is not None and value > high):
        span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{what} must be an integer {span}, not {value!r}")
    return int(value)


def check_integers(what: str, values: Any, high: int) -> NDArray[np.uint64]:
    """Convert a list, range or array to an array. Raise unless each item is an integer from 0 to `high`."""
    if not is_sequence(values) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"expected a list in which each item is {what}, not {reprlib.repr(values)}")
    if isinstance(values, range) and len(values[: MAX_LISTED + 1]) > MAX_LISTED:  # A huge range has no `len`.
        raise InputError(f"{values} is longer than the limit of {MAX_LISTED:,}")
    if hasattr(values, "ndim"):
        values = to_numpy(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and len(values):
        for extreme in (values.min(), values.max()):
            check_integer(what, extreme.item(), 0, high)
        return values.astype(np.uint64)
    return np.array([check_integer(what, value, 0, high) for value in values], np.uint64)
