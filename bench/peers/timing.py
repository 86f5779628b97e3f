"""Times a peer, and measures the error of its ODE solver."""

import importlib
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .case import Calls, Case, Peer

# Each peer's module.
PEERS = {
    "zuko": "zuko_peer",
    "zuko_graph": "zuko_peer",
    "zuko_compiled": "zuko_peer",
    "flowjax": "jax_peers",
    "diffrax": "jax_peers",
    "madspace": "madspace_peer",
}


def load_peer(name: str) -> Peer:
    """Imported on demand, so that a library that is missing costs only its own peers."""
    return getattr(importlib.import_module(f".{PEERS[name]}", __package__), name)


class TooSlow(BaseException):
    """Not an Exception, which torch.compile would catch and carry on from."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise TooSlow(f"not done in {seconds:g} s")

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def median_seconds(calls: Calls, budget: float) -> float:
    """After two calls to warm up. Calls that take longer than the budget get one, and one timed."""

    def seconds(call: int) -> float:
        start = time.perf_counter()
        calls[call % len(calls)]()
        return time.perf_counter() - start

    seconds(0)
    if (second := seconds(1)) > 3 * budget:
        return second
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        times.append(seconds(len(times)))
    return statistics.median(times)


def first_result(peer: Peer, case: Case) -> Any:
    import jax

    calls = peer(case)
    assert calls is not None
    parts = jax.tree.leaves(calls[0]())
    arrays = [part.cpu() if isinstance(part, torch.Tensor) else part for part in parts]
    return np.concatenate([np.asarray(array).ravel() for array in arrays]).astype(np.float64)


class SolverError:
    """The root mean square distance of a CNF's results from the same library's at rtol 1e-8."""

    def __init__(self, peer: Peer, case: Case) -> None:
        self.peer = peer
        self.exact = first_result(
            peer, replace(case, rows=256, dtype="float64").at_tolerance(1e-8, 1e-8)
        )

    def __call__(self, case: Case) -> float:
        result = first_result(self.peer, replace(case, rows=256))
        return float(np.sqrt(np.mean((result - self.exact) ** 2)))
