"""Zuko: eager, under torch.compile, and in a CUDA graph."""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch

from .case import Calls, Case

# A graph saves only launches, and keeps all the memory of its call. Larger batches go without.
MOST_ROWS_IN_A_GRAPH = 2048


def steps(case: Case, compiler: Callable[[Any], Any] | None = None, graph: bool = False) -> Calls:
    """Calls that do not wait for the device."""
    flow = case.flow().to(case.device)
    optimizer = torch.optim.Adam(flow.parameters(), lr=1e-6, fused=True, capturable=graph)

    def on_device(array: Any) -> Any:
        return None if array is None else torch.from_numpy(array).to(case.device)

    def evaluate(x: Any, context: Any) -> Any:
        if case.op != "sample":
            return flow(context).log_prob(x)
        if case.is_continuous:  # from given noise, so that the error can be measured
            return flow(context).transform.inv(x)
        return flow(context).sample(() if context is not None else (case.rows,))

    if compiler:
        evaluate = compiler(evaluate)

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
        return result

    probes = on_device(case.probes())

    def call_with_probes(x: Any, context: Any) -> Any:
        with mock.patch("torch.randn_like", lambda _: probes):
            return call(x, context)

    chosen = call if case.definition.get("exact", True) else call_with_probes
    return [partial(chosen, on_device(x), on_device(context)) for x, context in case.inputs()]


def waiting(calls: Calls, case: Case) -> Calls:
    def wait_for(call: Callable[[], Any]) -> Any:
        torch.compiler.cudagraph_mark_step_begin()  # the last call's results may be overwritten
        result = call()
        torch.cuda.synchronize(case.device)
        return result

    return calls if case.device == "cpu" else [partial(wait_for, call) for call in calls]


def compile_fully(call: Callable[[], Any]) -> None:
    """Some flows compile again over their first calls."""
    frames = torch._dynamo.utils.counters["frames"]
    seen = -1
    while seen != frames["total"]:
        seen = frames["total"]
        call()


def suits_a_graph(case: Case) -> bool:
    return case.device != "cpu" and not case.is_continuous and case.rows <= MOST_ROWS_IN_A_GRAPH


def can_be_captured(case: Case) -> bool:
    """Not if it waits for the device, as a coupling layer does to index by its mask. A capture that
    fails can leave PyTorch unusable, so this is asked first."""
    step = steps(case, graph=True)[0]
    step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        step()
    except RuntimeError as error:
        if "synchronizing" not in str(error):
            raise
        return False
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return True


class Captured:
    """A whole step, the optimiser's included, as one CUDA graph."""

    def __init__(self, step: Callable[[], Any]) -> None:
        self.step = step  # it owns the weights and inputs that the graph reads
        self.graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # compiling and first allocations cannot be captured
            compile_fully(step)
            step()
            step()
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(self.graph, stream=stream):
            self.result = step()

    def __call__(self) -> Any:
        self.graph.replay()
        return self.result


def zuko(case: Case) -> Calls:
    return waiting(steps(case), case)


def zuko_graph(case: Case) -> Calls | None:
    if not suits_a_graph(case) or not can_be_captured(case):
        return None
    return waiting([Captured(steps(case, graph=True)[0])], case)


def zuko_compiled(case: Case) -> Calls | None:
    """Small batches on a GPU run in one graph, or else in a graph for each compiled part. The
    solver of a CNF branches on the host at every step, so it does not compile."""
    if case.is_continuous:
        return None
    if suits_a_graph(case) and can_be_captured(case):
        return waiting([Captured(steps(case, torch.compile, graph=True)[0])], case)
    mode = "reduce-overhead" if suits_a_graph(case) else None
    calls = waiting(steps(case, partial(torch.compile, mode=mode)), case)
    compile_fully(calls[0])
    return calls
