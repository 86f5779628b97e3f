"""Plots the time of a CNF's log_prob against its error, for flowgpu and for Zuko.

Usage: taskset -c 0 python work_precision.py DEFINITION.json PICTURE.png
"""

import copy
import functools
import json
import sys
from pathlib import Path
from typing import Any

import flowgpu
import matplotlib.pyplot as plt
import numpy as np
import torch
from peers.case import Case
from peers.timing import median_seconds


def zuko_log_prob(flow: torch.nn.Module, x: torch.Tensor) -> Any:
    with torch.no_grad():
        return flow().log_prob(x).numpy()


def at_tolerance(flow: torch.nn.Module, rtol: float) -> torch.nn.Module:
    flow = copy.deepcopy(flow)
    flow.transform.rtol, flow.transform.atol = rtol, rtol / 10
    return flow


def main() -> None:
    torch.set_num_threads(1)
    definition = json.loads(Path(sys.argv[1]).read_text())
    case = Case(definition, rows=2048)
    flow, x = case.flow(), torch.from_numpy(case.inputs()[0][0])
    truth = flowgpu.from_zuko(at_tolerance(flow, 1e-9), dtype="float64").log_prob(x)

    curves: dict[str, list[tuple[float, float]]] = {"flowgpu": [], "Zuko": []}
    for rtol in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        theirs = at_tolerance(flow, rtol)
        ours = flowgpu.from_zuko(theirs, device="cpu", threads=1)
        for name, log_prob in (
            ("flowgpu", ours.log_prob),
            ("Zuko", functools.partial(zuko_log_prob, theirs)),
        ):
            error = float(np.sqrt(np.mean((log_prob(x) - truth) ** 2)))
            seconds = median_seconds([functools.partial(log_prob, x)], 0.3)
            curves[name].append((error, seconds))
            print(json.dumps({"solver": name, "rtol": rtol, "error": error, "seconds": seconds}))

    plt.figure(figsize=(5.5, 3.6), layout="constrained")
    for name, points in curves.items():
        plt.loglog(*zip(*points, strict=True), "o-", label=name)
    plt.xlabel("error of log_prob (root mean square)")
    plt.ylabel("seconds for 2,048 rows")
    plt.title(f"{Path(sys.argv[1]).stem}, float32, one core")
    plt.grid(alpha=0.3)
    plt.legend()
    plt.savefig(sys.argv[2], dpi=110)


if __name__ == "__main__":
    main()
