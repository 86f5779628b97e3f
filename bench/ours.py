"""Runs flowgpu on a case: the program for times, and the C library for results."""

import ctypes
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from peers.case import Calls, Case
from safetensors.torch import save_file

Record = dict[str, Any]


@contextmanager
def saved(case: Case) -> Iterator[tuple[Path, Path]]:
    """The case's definition, and the weights that the peers get."""
    with tempfile.TemporaryDirectory() as folder:
        definition, weights = Path(folder, "flow.json"), Path(folder, "flow.safetensors")
        definition.write_text(json.dumps(case.definition))
        save_file({name: t.clone() for name, t in case.flow().state_dict().items()}, weights)
        yield definition, weights


class Flowgpu:
    def __init__(self, build: Path) -> None:
        self.build = build

    def devices(self) -> list[str]:
        listing = subprocess.check_output([self.build / "flowgpu", "devices"], text=True)
        return re.findall(r"^(cpu|cuda:\d+)", listing, re.MULTILINE)

    def time(
        self, case: Case, ops: list[str], rows: list[int], threads: int, seconds: float
    ) -> list[Record]:
        with saved(case) as (definition, weights):
            command = [self.build / "flowgpu", "bench", definition, "--weights", weights, "--json"]
            command += ["--device", case.device, "--dtype", case.dtype, "--threads", threads]
            command += ["--seconds", seconds, "--ops", *ops, "--rows", *rows]
            run = subprocess.run(list(map(str, command)), text=True, capture_output=True)
        if run.returncode != 0:
            return [
                {"peer": "flowgpu", "op": ops[0], "rows": rows[0], "failure": run.stderr.strip()}
            ]
        return [json.loads(line) for line in run.stdout.splitlines()]

    def ceilings(self) -> dict[str, float]:
        """Flops and bytes a second of one core or one card, as "flops/cpu/float32" and so on."""
        program = self.build / "bench" / "flowgpu_microbenchmarks"
        options = ["filter=^ceiling", "format=json", "repetitions=40", "min_time=0.05"]
        report = subprocess.check_output([program, *(f"--benchmark_{text}" for text in options)])
        best: dict[str, float] = {}
        for run in json.loads(report)["benchmarks"]:
            name = "/".join(run["name"].split("/")[1:4])
            best[name] = max(best.get(name, 0), run["items_per_second"] or 0)
        return best

    def __call__(self, case: Case) -> Calls:
        """As a peer, for an unconditional flow on the CPU."""
        library = ctypes.CDLL(str(self.build / "src" / "libflowgpu.so"))
        library.flowgpu_last_error.restype = ctypes.c_char_p
        flow = ctypes.c_void_p()

        def call(name: str, *arguments: Any) -> None:
            passed = [a.ctypes if isinstance(a, np.ndarray) else a for a in arguments]
            if getattr(library, f"flowgpu_{name}")(*passed) != 0:
                raise RuntimeError(library.flowgpu_last_error().decode())

        with saved(case) as (definition, weights):
            call("load", bytes(definition), bytes(weights), None, ctypes.byref(flow))
        x, rows = case.inputs()[0][0], ctypes.c_int64(case.rows)

        def result() -> Any:
            scalars, values = np.full(case.rows, -1 / case.rows, case.dtype), np.empty_like(x)
            if case.op == "log_prob":
                call("log_prob", flow, rows, x, None, scalars, None)
                return scalars
            if case.op == "train_step":
                values = np.empty(library.flowgpu_parameter_count(flow), case.dtype)
                call("gradients", flow, 0, rows, x, None, None, scalars, None, None, values, None)
            elif case.op == "score":
                call("score", flow, rows, x, None, scalars, values, None)
            else:
                call("inverse", flow, rows, x, None, values, None, None)
            return values

        return [result]
