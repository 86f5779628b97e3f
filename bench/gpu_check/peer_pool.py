"""The peers' processes, which compile side by side and are then timed one by one."""

import json
import os
import shutil
import sys
import time
import zipfile
from argparse import Namespace
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from itertools import product
from pathlib import Path

from report import Record

from .processes import Process, Processes, wait_until
from .summary import Summary
from .workloads import Workload

ENVIRONMENT = {
    "NVIDIA_TF32_OVERRIDE": 0,
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or the first to start takes most of the card
    "TORCHINDUCTOR_COMPILE_THREADS": 1,
    "OMP_NUM_THREADS": 1,
}


def unpack_missing(wheels: Path, folder: Path) -> None:
    """A package that the machine has is known to suit its PyTorch and JAX, so that one is used."""
    shutil.rmtree(folder, ignore_errors=True)
    for wheel in wheels.glob("*.whl"):
        try:
            distribution(wheel.name.partition("-")[0])
        except PackageNotFoundError:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)


@dataclass
class Worker:
    peer: str
    workload: Workload
    ops: list[str]
    process: Process

    def is_ready(self) -> bool:
        return any("ready" in record for record in self.process.records())

    def results(self, otherwise: str) -> list[Record]:
        """One for each case, where `otherwise` is the reason of those it said nothing about."""
        if not self.process.late and not self.process.passed:
            otherwise = f"{self.process.outcome}: {self.process.last_line()}"
        said = {(r["op"], r["rows"]): r for r in self.process.records() if "op" in r}
        return [
            said.get((op, rows), {"op": op, "rows": rows, "failure": otherwise})
            | {"peer": self.peer, "workload": self.workload.name}
            for op, rows in product(self.ops, self.workload.batches)
        ]


class PeerPool:
    def __init__(
        self, args: Namespace, workloads: list[Workload], processes: Processes, end: float
    ) -> None:
        """Starts them at a low priority, so that they take the cores that the build leaves idle.
        They give up compiling at `end`."""
        self.folder = args.build / "gpu-check"
        packages = self.folder.resolve() / "packages"
        unpack_missing(args.dependencies / "wheels", packages)
        path = os.pathsep.join([str(Path(__file__).parents[1]), str(packages), *sys.path])
        self.workers: list[Worker] = []
        for workload in workloads:
            self.weights(workload).unlink(missing_ok=True)
            for peer, ops in workload.peer_tasks():
                if peer not in args.peers:
                    continue
                saves = workload.is_continuous and all(w.workload != workload for w in self.workers)
                task = {
                    "peer": peer,
                    "ops": ops,
                    "definition": workload.definition,
                    "batches": workload.batches,
                    "device": args.device,
                    "seconds": args.seconds,
                    "end": end,
                    "weights": str(self.weights(workload)) if saves else None,
                }
                process = processes.start(
                    f"{peer}-{workload.name}-{ops[0]}",
                    ["nice", sys.executable, "-m", "gpu_check.worker", json.dumps(task)],
                    PYTHONPATH=path,
                    **ENVIRONMENT,
                )
                self.workers.append(Worker(peer, workload, ops, process))

    def weights(self, workload: Workload) -> Path:
        """Where the peers leave those of a CNF, whose cost depends on them."""
        return self.folder / f"{workload.name}.safetensors"

    def settle(self, end: float, summary: Summary) -> None:
        """After this, every process is either idle or gone."""
        start = time.time()
        wait_until(lambda: all(w.process.has_ended() or w.is_ready() for w in self.workers), end)
        unready = [worker for worker in self.workers if not worker.is_ready()]
        for worker in self.workers:
            for record in worker.process.records():
                summary.versions.update(record.get("versions", []))
        for worker in unready:
            worker.process.stop()
            summary.add_records(worker.results("not compiled in time"))
        count = len(self.workers)
        self.workers = [worker for worker in self.workers if worker not in unready]
        summary.note("wait for the peers", f"{len(self.workers)} of {count} processes ready", start)

    def time(self, end: float, summary: Summary) -> None:
        """A slow one may take a few shares of the time that is left, but not all of it."""
        start = time.time()
        # Those that compiled hold the most memory, and eager Zuko needs it.
        self.workers.sort(key=lambda worker: worker.peer == "zuko")
        for done, worker in enumerate(self.workers):
            left = len(self.workers) - done
            share = (end - time.time()) * 3 / (left + 2)
            if share > 0:
                worker.process.send("go")
            worker.process.finish(time.time() + share)
            summary.add_records(worker.results("no time left to time it"))
        summary.note("time the peers", "done", start)
