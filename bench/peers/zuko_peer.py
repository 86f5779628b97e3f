"""Zuko, eager and under torch.compile."""

from functools import partial
from typing import Any
from unittest import mock

import torch

from .case import Calls, Case


def zuko(case: Case, compiled: bool = False) -> Calls:
    flow = case.flow().to(case.device)
    optimizer = torch.optim.Adam(flow.parameters(), lr=1e-6, fused=True)

    def on_device(array: Any) -> Any:
        return None if array is None else torch.from_numpy(array).to(case.device)

    def evaluate(x: Any, context: Any) -> Any:
        if case.op != "sample":
            return flow(context).log_prob(x)
        if case.is_continuous:  # from given noise, so that the error can be measured
            return flow(context).transform.inv(x)
        return flow(context).sample(() if context is not None else (case.rows,))

    if compiled:
        torch.compiler.reset()
        evaluate = torch.compile(evaluate, mode=None if case.device == "cpu" else "reduce-overhead")

    def call(x: Any, context: Any) -> Any:
        with torch.set_grad_enabled(case.op in ("score", "train_step")):
            result = evaluate(x.requires_grad_(case.op == "score"), context)
        if case.op == "score":
            result = torch.autograd.grad(result.sum(), x)
        elif case.op == "train_step":
            optimizer.zero_grad()
            (-result.mean()).backward()
            optimizer.step()
            result = [parameter.grad for parameter in flow.parameters()]
        if case.device != "cpu":
            torch.cuda.synchronize()
        return result

    probes = on_device(case.probes())

    def call_with_probes(x: Any, context: Any) -> Any:
        with mock.patch("torch.randn_like", lambda _: probes):
            return call(x, context)

    chosen = call if case.definition.get("exact", True) else call_with_probes
    return [partial(chosen, on_device(x), on_device(context)) for x, context in case.inputs()]


def zuko_compiled(case: Case) -> Calls | None:
    """The solver of a CNF branches on the host at every step, so it does not compile."""
    if case.is_continuous:
        return None
    calls = zuko(case, compiled=True)
    frames = torch._dynamo.utils.counters["frames"]
    seen = -1
    while seen != frames["total"]:  # some flows compile again over their first calls
        seen = frames["total"]
        calls[0]()
    return calls
