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
    definition: Mapping[str, Any],
    *,
    device: str = "auto",
    dtype: str | None = None,
    threads: int = 0,
    seed: int = 0,
    kernels: str = "auto",
) -> Flow:
    """A fresh flow, with random weights."""
    text = json.dumps(definition, default=lambda array: array.tolist())
    return _core.from_json(text, _core.options(device, dtype, threads, seed, kernels))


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
