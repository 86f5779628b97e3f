"""What is timed, against whom, and how much faster flowgpu should be."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from report import PASSES

FOLDER = Path(__file__).resolve().parents[1] / "workloads"
OPS = list(PASSES)
SMALL_BATCH, LARGE_BATCH = 512, 262144
# Of the copy bandwidth, for a stand-alone bijection.
BANDWIDTH_GOAL = 0.8


@dataclass(frozen=True)
class Workload:
    path: Path
    definition: dict[str, Any]
    batches: list[int]

    @staticmethod
    def named(name: str, batches: list[int] | None = None) -> "Workload":
        """The large batch is smaller where the peers would run out of time or memory."""
        path = FOLDER / f"{name}.json"
        workload = Workload(path, json.loads(path.read_text()), [])
        divisor = 16 if workload.is_continuous else 4 if workload.is_wide else 1
        workload.batches.extend(batches or [LARGE_BATCH // divisor, SMALL_BATCH])
        return workload

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_continuous(self) -> bool:
        return bool(self.definition["type"] == "CNF")

    @property
    def is_autoregressive(self) -> bool:
        return self.definition["type"] in ("NSF", "MAF")

    @property
    def is_wide(self) -> bool:
        networks = self.definition.get("transform", [self.definition])
        return any(width > 128 for net in networks for width in net.get("hidden_features", []))

    @property
    def specialised_ops(self) -> list[str]:
        return [] if self.is_continuous else ["log_prob", "sample", "score"]

    def goal(self, op: str, rows: int) -> int | None:
        """As a multiple of the fastest peer's speed, on an H100."""
        if self.is_continuous:
            return 10 if op in ("log_prob", "train_step") else None
        if op == "sample":
            return 30 if self.is_autoregressive else None
        if rows <= SMALL_BATCH:
            return 10
        return 3 if self.is_wide else 6

    def peer_tasks(self) -> list[tuple[str, list[str]]]:
        """A peer and its operations for each process. Those that compile longest come last."""
        if self.is_continuous:
            return [("diffrax", OPS), ("zuko", OPS)]
        return [
            ("zuko_compiled", ["log_prob", "score"]),
            ("zuko_compiled", ["train_step", "sample"]),
            ("flowjax", ["log_prob", "train_step", "score", "sample"]),
            ("zuko_graph", OPS),
            ("zuko", OPS),
        ]
