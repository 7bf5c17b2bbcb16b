"""Torch devices. Importing torch takes seconds, so only batched queries import this module."""

from functools import cache

import numpy as np
import torch

from streams.errors import BadValue
from streams.kernels.arrays import Array


def torch_device(device: str | torch.device | None) -> torch.device:
    """The device that a `device` argument names, or a clear error if this machine lacks it."""
    try:
        return _with_doubles(torch.empty(0, device="cpu" if device is None else torch.device(device)).device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise BadValue(f"device {device!r} is not available: {reason}") from None


@cache
def _with_doubles(device: torch.device) -> torch.device:
    """Both models need float64, which Apple's MPS lacks. This fails before any work is done."""
    torch.empty(0, dtype=torch.float64, device=device)
    return device


def is_host(device: torch.device) -> bool:
    """Whether the device reads NumPy's memory where it lies."""
    return device.type == "cpu"


def send(array: Array, device: torch.device) -> torch.Tensor:
    """The array on the device. On the host the two may share their memory."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device)
