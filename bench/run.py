"""Times flowgpu and its peers on flow definitions, and writes JSON, a table and a chart."""

import argparse
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
from ours import Flowgpu, Record
from peers.case import OPS, Case
from peers.timing import PEERS, SolverError, TooSlow, load_peer, median_seconds, time_limit
from report import write_report

# rtol and gradient_rtol, loosest first.
RTOLS = [10 ** (-k / 6) for k in range(18, 40)]
TOLERANCES = [(rtol, 0.0) for rtol in RTOLS[:13]] + [(rtol, rtol) for rtol in RTOLS]
DEFAULT_TOLERANCE = TOLERANCES[12]


def multiply_adds(case: Case) -> int:
    """Of one row in one pass through the networks, without masked weights."""
    tensors = case.flow().state_dict()
    return sum(
        int(tensors.get(name.removesuffix("weight") + "mask", torch.ones_like(tensor)).sum())
        for name, tensor in tensors.items()
        if name.endswith(".weight")
    )


def time_peer(
    name: str, case: Case, sizes: list[int], args: argparse.Namespace
) -> Iterator[Record]:
    """Stops at the first size that fails, or once the next would take too long."""
    error: Record = {}
    for rows, larger in zip(sizes, [*sizes[1:], 0], strict=True):
        record: Record = {"peer": name, "op": case.op, "rows": rows}
        if name == "zuko_compiled":
            torch.compiler.reset()
        try:
            with time_limit(args.limit):
                calls = load_peer(name)(replace(case, rows=rows))
                if calls is None:
                    return
                seconds = median_seconds(calls, args.seconds)
        except (Exception, TooSlow) as failure:
            yield record | {"failure": f"{type(failure).__name__}: {failure}".splitlines()[0]}
            return
        if case.is_continuous and not error:
            error = {"error": SolverError(load_peer(name), case)(case)}
        yield record | error | {"seconds": seconds, "rows_per_s": rows / seconds}
        if rows > 1 and seconds * larger / rows > args.limit / 20:
            return


def time_ours(
    ours: Flowgpu, case: Case, sizes: list[int], peers: list[Record], args: argparse.Namespace
) -> Iterator[Record]:
    """A CNF is also timed at the loosest tolerance that is as accurate as each peer."""
    if not case.is_continuous:
        yield from ours.time(case, args.ops, sizes, args.threads, args.seconds)
        return
    for op in args.ops:
        single = replace(case, op=op)
        error_of = SolverError(ours, single)
        errors = {keys: error_of(single.at_tolerance(*keys)) for keys in TOLERANCES}
        rounding = 1.2 * min(errors.values())
        wanted = {max(r["error"], rounding) for r in peers if r["op"] == op and "error" in r}
        chosen = {next(keys for keys in TOLERANCES if errors[keys] <= error) for error in wanted}
        for keys in chosen | {DEFAULT_TOLERANCE}:
            tuned = case.at_tolerance(*keys)
            for record in ours.time(tuned, [op], sizes, args.threads, args.seconds):
                yield record | {"rtol": keys[0], "gradient_rtol": keys[1], "error": errors[keys]}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("definitions", type=Path, nargs="+")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--output", type=Path, default=Path("build/results"))
    parser.add_argument("--ops", nargs="+", default=OPS, choices=OPS)
    parser.add_argument("--rows", type=int, nargs="+", help="1 512 2048 16384, and 2^20 on a GPU")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float64"])
    parser.add_argument("--devices", nargs="+", help="all that are present")
    parser.add_argument("--threads", type=int, default=1, help="the cores that every library gets")
    parser.add_argument(
        "--peers", nargs="*", default=["flowgpu", *PEERS], choices=["flowgpu", *PEERS]
    )
    parser.add_argument("--seconds", type=float, default=0.3, help="for each measurement")
    parser.add_argument("--limit", type=float, default=120, help="seconds, compiling included")
    parser.add_argument("--rounds", type=int, default=1, help="each library's best one counts")
    parser.add_argument("--keep", action="store_true", help="add to the output's earlier results")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    torch.set_num_threads(args.threads)
    ours = Flowgpu(args.build)
    path = args.output / "results.json"
    results = json.loads(path.read_text()) if args.keep else {"ceilings": {}, "records": []}
    if "flowgpu" in args.peers:
        results["ceilings"] = ours.ceilings()
    args.output.mkdir(parents=True, exist_ok=True)

    for turn, file, device, dtype in product(
        range(args.rounds), args.definitions, args.devices or ours.devices(), args.dtypes
    ):
        case = Case(json.loads(file.read_text()), dtype=dtype, device=device)
        sizes = sorted(args.rows or [1, 512, 2048, 16384] + ([] if device == "cpu" else [1 << 20]))
        key = {"workload": file.stem, "device": device, "dtype": dtype, "threads": args.threads}
        size = {"multiply_adds": multiply_adds(case), "features": case.definition["features"]}

        def add(record: Record, key: Record = key, size: Record = size) -> None:
            record |= key | size
            print(json.dumps(record), flush=True)
            results["records"].append(record)

        def is_redone(record: Record, key: Record = key, sizes: list[int] = sizes) -> bool:
            wanted = record["op"] in args.ops and record["rows"] in sizes
            return key.items() <= record.items() and wanted and record["peer"] in args.peers

        if turn == 0:
            results["records"] = [r for r in results["records"] if not is_redone(r)]
        for op, name in product(args.ops, [name for name in PEERS if name in args.peers]):
            for record in time_peer(name, replace(case, op=op), sizes, args):
                add(record)
        if "flowgpu" in args.peers:
            peers = [r for r in results["records"] if key.items() <= r.items() and "rtol" not in r]
            for record in time_ours(ours, case, sizes, peers, args):
                add(record)
        path.write_text(json.dumps(results, indent=1))
    write_report(results, args.output)
    if any(r["peer"] == "flowgpu" and "failure" in r for r in results["records"]):
        raise SystemExit("flowgpu failed on some flows: see the end of the table")


if __name__ == "__main__":
    main()
