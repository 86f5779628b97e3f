"""MadSpace, the C++ library whose flow the phase_space workload describes. It is float64 only."""

import os
from functools import partial
from typing import Any

import madspace as ms
import torch
from madspace.torch import FunctionModule

from .case import Calls, Case


def madspace(case: Case) -> Calls | None:
    on_a_box = case.definition.get("base", {}).get("type") == "uniform"
    if not on_a_box or case.dtype != "float64" or case.device != "cpu":
        return None
    layer = case.definition["transform"][0]
    hidden = layer["hidden_features"]
    context = ms.Context(len(os.sched_getaffinity(0)))
    flow = ms.Flow(
        case.definition["features"],
        bin_count=layer["univariate"]["bins"],
        subnet_hidden_dim=hidden[0],
        subnet_layers=len(hidden) + 1,
    )
    flow.initialize_globals(context)
    function = flow.forward_function() if case.op == "sample" else flow.inverse_function()
    module = FunctionModule(function, context)
    optimizer = torch.optim.Adam(module.parameters(), lr=1e-6)

    def call(x: Any) -> Any:
        with torch.set_grad_enabled(case.op in ("score", "train_step")):
            points = torch.rand_like(x) if case.op == "sample" else x
            log_density = module(points.requires_grad_(case.op == "score"))[1].log()
        if case.op == "score":
            return torch.autograd.grad(log_density.sum(), x)
        if case.op == "train_step":
            optimizer.zero_grad()
            (-log_density.mean()).backward()
            optimizer.step()
        return log_density

    return [partial(call, torch.from_numpy((x + 1) / 2)) for x, _ in case.inputs()]
