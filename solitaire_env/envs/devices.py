"""The check of a torch device that a user names."""

from typing import Any

import torch

from ..engine.checks import InputError


def check_device(device: Any) -> torch.device:
    """The device in the form that its tensors report, such as `cuda:0`. Raise if torch cannot use it."""
    try:
        probe = torch.zeros(1, dtype=torch.uint8, device=device)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"torch cannot use the device {device!r}: {str(error).splitlines()[0]}") from None
    return probe.device
