"""Installed packages: checking for optional extras, and the versions that stored files record."""

import platform
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec

from solitaire_env import __version__

_EXTRAS = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard"),
    "plot": ("matplotlib",),
    "ray": ("ray",),
    "minari": ("minari", "h5py"),
}


class MissingExtraError(ImportError):
    """A feature needs an optional extra that is not installed."""


def require_extra(extra: str, purpose: str) -> None:
    """Raise `MissingExtraError` unless the extra is installed. `purpose` names the feature that needs it."""
    if not all(find_spec(module) for module in _EXTRAS[extra]):
        raise MissingExtraError(
            f'{purpose} needs the {extra} extra: pip install "solitaire-env[{extra}]" '
            f'(or in a clone, pip install ".[{extra}]")'
        )


def versions(*other_packages: str) -> dict[str, str]:
    """Return the versions of Python, this package, its core dependencies and `other_packages`."""
    found = {"python": platform.python_version(), "solitaire-env": __version__}
    for package in ("gymnasium", "numpy", "numba", *other_packages):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
