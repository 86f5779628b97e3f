"""The report. It is written anew after every result, so a run that is killed still leaves one."""

import time
from itertools import product
from pathlib import Path

from report import Record, compare, distinct, having, markdown_table

from .processes import Process
from .workloads import BANDWIDTH_GOAL, OPS, Workload

LEGEND = """Microseconds a call in float32, without TF32 in the peers. A ratio is the fastest peer's
time over ours, and the better one is held to the goal, which is set for an H100. On a GPU our time
is between CUDA events, and a peer's is the host's. ODE flows have the peers' weights and tolerance,
which need not give the same error. A peer marked * is the fastest of an incomplete field. A time
marked (auto) may be the interpreter's. A bijection alone has its share of a copy's bandwidth."""


def microseconds(record: Record | None) -> str:
    if record is None:
        return ""
    return f"{record['seconds'] * 1e6:,.1f}" + (" (auto)" if record.get("auto") else "")


def telling_lines(output: str) -> list[str]:
    """The first errors with the lines after them, and the end."""
    lines = output.splitlines()
    marks = ("error", "Failure", "FAILED", "=========")
    errors = [i for i, line in enumerate(lines) if any(mark in line for mark in marks)]
    wanted = {i + k for i in errors[:10] for k in range(6)} | {len(lines) - k for k in range(1, 11)}
    return [line[:300] for i, line in enumerate(lines) if i in wanted]


class Summary:
    def __init__(self, path: Path, workloads: list[Workload]) -> None:
        self.path = path
        self.workloads = workloads
        self.machine: list[str] = []
        self.versions: set[str] = set()
        self.steps: list[list[str]] = []
        self.logs: list[str] = []
        self.records: list[Record] = []
        self.bandwidth_shares: dict[str, float] = {}
        self.failed = False
        self.finished = False
        self.write()

    def note(self, step: str, outcome: str, start: float) -> None:
        self.steps.append([step, outcome, f"{time.time() - start:.0f}"])
        print(f"{step}: {outcome}", flush=True)
        self.write()

    def judge(self, step: str, processes: list[Process], start: float, detail: str = "") -> bool:
        """Notes a step that must pass, with the logs of its processes that did not."""
        failures = [process for process in processes if not process.passed]
        for process in failures:
            self.logs += [f"### {process.log.stem}: {process.outcome}", "", "```"]
            self.logs += [*telling_lines(process.output()), "```", ""]
        self.failed |= bool(failures)
        outcome = ", ".join(sorted({process.outcome for process in failures})) or "passed"
        self.note(step, f"{outcome} ({detail})" if detail else outcome, start)
        return not failures

    def add_records(self, records: list[Record]) -> None:
        self.records += records
        self.write()

    def gaps(self) -> list[str]:
        failures = [record for record in self.records if "failure" in record]
        lines = []
        for key in distinct(failures, "peer", "workload", "failure"):
            cases = ", ".join(f"{r['op']} at {r['rows']:,}" for r in having(failures, **key))
            lines.append(f"- {key['peer']} on {key['workload']} ({cases}): {key['failure']}")
        return lines

    def row(self, workload: Workload, op: str, rows: int) -> list[str]:
        records = having(self.records, workload=workload.name, op=op, rows=rows)
        peers = [record for record in records if record["peer"] != "flowgpu"]
        pairs = [
            compare(having(records, kernels=kernels) + peers)
            for kernels in ("specialised", "interpreter")
        ]
        peer = min((r for r in peers if "seconds" in r), key=lambda r: r["seconds"], default=None)
        mark = "*" if any("failure" in record for record in peers) else ""
        ratios = [pair.ratio if pair else 0 for pair in pairs]
        goal = workload.goal(op, rows)
        verdict = "" if not goal or not max(ratios) else "yes" if max(ratios) >= goal else "NO"
        return [
            *(workload.name, op, f"{rows:,}"),
            *(microseconds(pair.ours if pair else None) for pair in pairs),
            f"{microseconds(peer)} ({peer['peer']}{mark})" if peer else "",
            *(f"{ratio:,.2f}x" if ratio else "" for ratio in ratios),
            *(f"{goal}x" if goal else "", verdict),
        ]

    def table(self) -> list[str]:
        head = ["Workload", "Operation", "Rows", "Specialised", "Interpreter", "Fastest peer"]
        head += ["Ratio, specialised", "Ratio, interpreter", "Goal", "Met"]
        rows = [
            self.row(workload, op, rows)
            for workload in self.workloads
            for op, rows in product(OPS, sorted(workload.batches))
        ]
        for name, share in self.bandwidth_shares.items():
            verdict = [f"{BANDWIDTH_GOAL:.0%}", "yes" if share >= BANDWIDTH_GOAL else "NO"]
            rows.append([f"{name} alone", "forward", "", "", "", "a copy", f"{share:.0%}", ""])
            rows[-1] += verdict
        return markdown_table(head, rows)

    def text(self) -> str:
        state = "Some steps FAILED." if self.failed else "No step failed."
        lines = ["# make gpu-check", "", state + ("" if self.finished else " It has NOT FINISHED.")]
        lines += ["", "```", *self.machine, ", ".join(sorted(self.versions)), "```", ""]
        lines += [*markdown_table(["Step", "Outcome", "Seconds"], self.steps), ""]
        if self.logs:
            lines += ["## Failures", "", *self.logs]
        if gaps := self.gaps():
            lines += ["## Peers that are missing", "", *gaps, ""]
        return "\n".join([*lines, "## Speed", "", LEGEND, "", *self.table(), ""])

    def write(self) -> None:
        part = self.path.with_name(f"{self.path.name}.part")
        part.write_text(self.text())
        part.replace(self.path)
