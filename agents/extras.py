"""Installed packages: checking for optional extras, and the versions that stored files record."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from solitaire_env import __version__
from solitaire_env.engine import checks

_EXTRAS = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "tensorboard"),
    "plot": ("matplotlib",),
    "ray": ("ray",),
    "minari": ("minari", "h5py"),
}


def require_extra(extra: str, purpose: str) -> None:
    """Raise `MissingExtraError` unless the extra is installed. `purpose` names the feature that needs it."""
    checks.require_extra(extra, purpose, *_EXTRAS[extra])


def versions(*other_packages: str) -> dict[str, str]:
    """Return the versions of Python, this package, its core dependencies and `other_packages`."""
    found = {"python": platform.python_version(), "solitaire-env": __version__}
    for package in ("gymnasium", "numpy", "numba", *other_packages):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
