"""Normalizing flows in C++ and CUDA.

`device` is "auto", "cpu", "cuda" or "cuda:N". `dtype` is "float32", "float64" or "mixed", and by
default that of the weights. With `threads` 0, OpenMP's setting decides. On CUDA, `kernels` is
"auto", "specialised" or "interpreter".
"""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

from . import _core
from ._core import (
    ArgumentError,
    DefinitionError,
    DeviceError,
    Error,
    FileError,
    Flow,
    OutOfMemoryError,
    ShapeError,
    TrainingError,
)

__all__ = [
    "ArgumentError",
    "DefinitionError",
    "DeviceError",
    "Error",
    "FileError",
    "Flow",
    "OutOfMemoryError",
    "ShapeError",
    "TrainingError",
    "create",
    "from_zuko",
    "load",
]


def create(
    definition: Mapping[str, Any] | str,
    x: Any = None,
    context: Any = None,
    *,
    device: str = "auto",
    dtype: str | None = None,
    threads: int = 0,
    seed: int = 0,
    kernels: str = "auto",
) -> Flow:
    """A fresh flow. Given data, it takes its widths from that, so a preset's name is enough."""
    keys = {"type": definition} if isinstance(definition, str) else definition
    text = json.dumps(keys, default=lambda array: array.tolist())
    options = _core.options(device, dtype, threads, seed, kernels)
    if x is None:
        return _core.from_json(text, options)
    return _core.flow_for(text, x, context, options)


def load(
    path: str | PathLike[str],
    weights: str | PathLike[str] | None = None,
    *,
    device: str = "auto",
    dtype: str | None = None,
    threads: int = 0,
    kernels: str = "auto",
) -> Flow:
    """A model file, or a JSON definition with the weights that Zuko saved."""
    return _core.load(path, weights, _core.options(device, dtype, threads, 0, kernels))


def from_zuko(
    flow: Any,
    *,
    device: str = "auto",
    dtype: str | None = None,
    threads: int = 0,
    kernels: str = "auto",
) -> Flow:
    """A copy of a Zuko flow, checked against it on a few rows.

    Raises DefinitionError, which names any part that has no counterpart here.
    """
    from ._zuko import convert  # the only user of PyTorch

    return convert(flow, _core.options(device, dtype, threads, 0, kernels))
