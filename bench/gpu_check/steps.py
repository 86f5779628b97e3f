"""flowgpu's own steps. Each ends by the time that it is given, and reports to the summary."""

import json
import os
import shutil
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from .processes import Process, Processes, wait_until
from .summary import Summary
from .workloads import OPS, Workload

CORES = len(os.sched_getaffinity(0))
SANITIZED_TESTS = (
    "*Reference*/nsf_residual_cuda*:*Reference*/coupling_rqs_cuda*:*ArrayJobs*cuda_float32*"
)
# The numbers that a bijection of bench/micro moves for each: its parameters, x, y and ladj.
NUMBERS_MOVED = {"affine": 2 + 3, "rqs": 23 + 3}


@dataclass
class Steps:
    args: Namespace
    workloads: list[Workload]
    processes: Processes
    summary: Summary
    has_microbenchmarks: bool = False

    @property
    def flowgpu(self) -> Path:
        return Path(self.args.build, "flowgpu")

    @property
    def on_gpu(self) -> bool:
        return bool(self.args.device != "cpu")

    def describe_machine(self, end: float) -> None:
        commands = [["date", "-u"], ["git", "describe", "--always", "--dirty"]]
        if self.on_gpu:
            query = "--query-gpu=name,memory.total,driver_version"
            commands += [["nvcc", "--version"], ["nvidia-smi", query, "--format=csv,noheader"]]
        for command in commands:
            self.summary.machine.append(self.processes.run(command[0], command, end).last_line())
        self.summary.machine.append(f"{self.args.device}, and {CORES} cores")

    def configure(self, end: float) -> bool:
        """A folder that is configured already stays as it is."""
        start, build = time.time(), self.args.build
        if (build / "build.ninja").exists() or (build / "Makefile").exists():
            return True
        command = ["cmake", "-S", ".", "-B", build, "-DFLOWGPU_TESTS=ON", "-DFLOWGPU_EMULATOR=OFF"]
        command += [f"-DFLOWGPU_DEPENDENCIES={self.args.dependencies.resolve()}"]
        command += [f"-DFLOWGPU_CUDA={self.on_gpu}", "-DFLOWGPU_FORTRAN=OFF"]
        command += ["-GNinja"] if shutil.which("ninja") else []
        if self.on_gpu:  # only this card's architecture, which halves the time of the build
            query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
            card = self.processes.run("architecture", query, end)
            if not self.summary.judge("find the card", [card], start):
                return False
            command += [f"-DCMAKE_CUDA_ARCHITECTURES={card.last_line().replace('.', '')}"]
        # The microbenchmarks need Google Benchmark, which the machine may lack.
        for benchmarks in ("ON", "OFF"):
            option = f"-DFLOWGPU_BENCHMARKS={benchmarks}"
            cmake = self.processes.run("configure", [*command, option], end)
            if cmake.passed:
                break
        return self.summary.judge("configure", [cmake], start)

    def build(self, end: float) -> bool:
        start, build = time.time(), self.args.build
        cache = (build / "CMakeCache.txt").read_text()
        self.has_microbenchmarks = "FLOWGPU_BENCHMARKS:BOOL=ON" in cache
        command = ["cmake", "--build", build, "-j", CORES, "--target", "flowgpu_tests"]
        command += ["flowgpu_microbenchmarks"] if self.has_microbenchmarks else []
        if not self.summary.judge("build", [self.processes.run("build", command, end)], start):
            return False
        start, command = time.time(), [self.flowgpu, "devices", "--device", self.args.device]
        device = self.processes.run("device", command, max(end, start + 10))
        return self.summary.judge("open the device", [device], start)

    def check_workloads(self, end: float) -> None:
        """Side by side, which also leaves their specialised kernels in the cache."""
        start = time.time()
        checks = [
            self.processes.start(
                f"check-{workload.name}",
                [self.flowgpu, "check", workload.path, "--device", self.args.device],
                FLOWGPU_KERNELS="auto",
            )
            for workload in self.workloads
        ]
        for check in checks:
            check.finish(end)
        self.summary.judge("flowgpu check", checks, start)

    def start_tests(self) -> dict[str, list[Process]]:
        program = self.args.build / "tests" / "flowgpu_tests"
        chosen = self.args.tests or ("*cuda*:Ptx*" if self.on_gpu else "*cpu*")
        sanitizes = self.on_gpu and shutil.which("compute-sanitizer")
        if not sanitizes:
            self.summary.note("compute-sanitizer", "not run: it needs a GPU and CUDA", time.time())
        groups = {}
        # Specialised kernels keep a core busy compiling. The interpreter mostly waits for the card.
        for kernels, shards in {"auto": CORES, "interpreter": max(1, CORES // 4)}.items():
            groups[f"tests, {kernels}"] = [
                self.processes.start(
                    f"tests-{kernels}-{shard}",
                    [program, f"--gtest_filter={chosen}"],
                    FLOWGPU_KERNELS=kernels,
                    GTEST_TOTAL_SHARDS=shards,
                    GTEST_SHARD_INDEX=shard,
                    OMP_WAIT_POLICY="passive",
                )
                for shard in range(shards)
            ]
            for tool in ("memcheck", "racecheck", "synccheck") if sanitizes else ():
                command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", program]
                command += [f"--gtest_filter={SANITIZED_TESTS}"]
                groups[f"{tool}, {kernels}"] = [
                    self.processes.start(f"{tool}-{kernels}", command, FLOWGPU_KERNELS=kernels)
                ]
        return groups

    def test(self, end: float) -> None:
        """The tests and the sanitizers, all at once. Each is reported as it ends."""
        start, groups = time.time(), self.start_tests()

        def ended() -> list[str]:
            return [name for name, group in groups.items() if all(p.has_ended() for p in group)]

        while groups:
            wait_until(lambda: bool(ended()), end)
            for name in ended() or list(groups):
                group = groups.pop(name)
                for process in group:
                    process.stop()
                passes = sum(process.output().count("[       OK ]") for process in group)
                self.summary.failed |= passes == 0
                detail = (
                    f"{passes} tests passed" if passes else "NO TEST PASSED, which is a failure"
                )
                self.summary.judge(name, group, start, detail)

    def bench(
        self, workload: Workload, kernels: str, ops: list[str], weights: Path, end: float
    ) -> Process:
        command = [self.flowgpu, "bench", workload.path, "--json", "--device", self.args.device]
        command += ["--dtype", "float32", "--seconds", self.args.seconds]
        command += ["--weights", weights] if weights.exists() else []
        command += [] if self.on_gpu else ["--threads", 1]
        command += ["--ops", *ops, "--rows", *workload.batches]
        name = f"bench-{workload.name}-{kernels}"
        return self.processes.run(name, command, end, FLOWGPU_KERNELS=kernels)

    def time_kernels(self, weights_of: Callable[[Workload], Path], end: float) -> None:
        start, runs = time.time(), []
        turns = [
            (kernels, workload, OPS if kernels == "interpreter" else workload.specialised_ops)
            for kernels, workload in product(("specialised", "interpreter"), self.workloads)
            if kernels == "interpreter" or workload.specialised_ops
        ]
        for done, (kernels, workload, ops) in enumerate(turns):
            # One that hangs takes a few shares of the time that is left, but not all of it.
            limit = time.time() + (end - time.time()) * 4 / (len(turns) - done + 3)
            runs.append(self.bench(workload, kernels, ops, weights_of(workload), limit))
            labels: dict[str, object] = {"kernels": kernels}
            if kernels == "specialised" and not runs[-1].late and not runs[-1].records():
                runs.append(self.bench(workload, "auto", ops, weights_of(workload), limit))
                labels["auto"] = True
            self.summary.add_records([record | labels for record in runs[-1].records()])
        self.summary.judge("time flowgpu", runs, start)

    def time_bijections(self, end: float) -> None:
        start, step = time.time(), "time stand-alone bijections"
        if not self.has_microbenchmarks:
            return self.summary.note(step, "not run: it needs Google Benchmark", start)
        names = f"ceiling/bytes|bijection/({'|'.join(NUMBERS_MOVED)})/forward"
        results = self.processes.logs / "microbenchmarks.json"
        command = [
            self.args.build / "bench" / "flowgpu_microbenchmarks",
            f"--benchmark_filter=^({names})/{'cuda:0' if self.on_gpu else 'cpu'}/float32",
            f"--benchmark_min_time={self.args.seconds}",
            f"--benchmark_out={results}",
        ]
        run = self.processes.run("microbenchmarks", command, end)
        if run.passed:
            measured = json.loads(results.read_text())["benchmarks"]
            rates = {entry["name"].split("/")[1]: entry["items_per_second"] for entry in measured}
            for name, numbers in NUMBERS_MOVED.items():
                self.summary.bandwidth_shares[name] = 4 * numbers * rates[name] / rates["bytes"]
        self.summary.judge(step, [run], start)
