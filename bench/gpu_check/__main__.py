"""The order of the steps, and the share of the deadline that each gets."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

from .peer_pool import PeerPool
from .processes import Processes
from .steps import Steps
from .summary import Summary
from .workloads import FOLDER, Workload

PEERS = ["zuko", "zuko_graph", "zuko_compiled", "flowjax", "diffrax"]
# The fractions of the deadline by which the steps end. An early one leaves its time to the next.
BUILT, CHECKED, COMPILED, TESTED = 0.55, 0.60, 0.63, 0.66
KERNELS_TIMED, BIJECTIONS_TIMED, PEERS_TIMED = 0.76, 0.78, 0.98


def parse_arguments() -> argparse.Namespace:
    names = sorted(path.stem for path in FOLDER.glob("*.json"))
    parser = argparse.ArgumentParser(prog="gpu_check", description=sys.modules["gpu_check"].__doc__)
    parser.add_argument("--deadline", type=float, default=570, help="seconds, the build included")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--build", type=Path, default=Path("build-gpu"))
    parser.add_argument("--dependencies", type=Path, default=Path("deps"), help="of `make stage`")
    parser.add_argument("--workloads", nargs="+", default=names, choices=names)
    parser.add_argument("--rows", type=int, nargs="+", help="512, and 262144 or less")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--tests", help="a GoogleTest filter; by default all on the device")
    parser.add_argument("--seconds", type=float, default=0.05, help="for each measurement")
    return parser.parse_args()


def run(steps: Steps) -> None:
    args, summary, start = steps.args, steps.summary, time.time()

    def by(fraction: float) -> float:
        return float(start + fraction * args.deadline)

    steps.describe_machine(by(BUILT))
    if not steps.configure(by(BUILT)):
        return
    peers = PeerPool(args, steps.workloads, steps.processes, by(COMPILED))
    if not steps.build(by(BUILT)):
        return
    steps.check_workloads(by(CHECKED))
    steps.test(by(TESTED))
    peers.settle(by(TESTED), summary)
    # From here on, one process at a time uses the device.
    steps.time_kernels(peers.weights, by(KERNELS_TIMED))
    steps.time_bijections(by(BIJECTIONS_TIMED))
    peers.time(by(PEERS_TIMED), summary)


def main() -> None:
    args = parse_arguments()
    for request in (signal.SIGTERM, signal.SIGHUP):  # so that the children are stopped too
        signal.signal(request, lambda number, _: sys.exit(128 + number))
    os.environ.setdefault("FLOWGPU_CACHE", str(args.build.resolve() / "gpu-check" / "kernels"))
    workloads = [Workload.named(name, args.rows) for name in args.workloads]
    summary = Summary(args.report, workloads)
    with Processes(args.build / "gpu-check" / "logs") as processes:
        run(Steps(args, workloads, processes, summary))
        summary.finished = True
        summary.write()
    print(f"\n{summary.text()}\nThis is in {args.report}, and the logs are in {processes.logs}")
    sys.exit(summary.failed)


main()
