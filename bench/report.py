"""Turns the results of run.py into a table and a chart. Usage: report.py FOLDER"""

import json
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Record = dict[str, Any]

# Passes through the networks. A score adds the gradient by inputs, and training that by weights.
PASSES = {"log_prob": 1, "sample": 1, "score": 2, "train_step": 3}
GROUP = ("device", "dtype", "threads")


@dataclass
class Comparison:
    ours: Record
    peer: Record | None

    @property
    def ratio(self) -> float:
        return float(self.ours["rows_per_s"] / self.peer["rows_per_s"]) if self.peer else 0


def compare(records: list[Record]) -> Comparison | None:
    """Against the peer that comes closest, each side at its best batch size among the records.
    An ODE peer meets the fastest run of flowgpu whose error is no larger than its own."""
    timed = sorted((r for r in records if "seconds" in r), key=lambda r: -r["rows_per_s"])
    ours = [record for record in timed if record["peer"] == "flowgpu"]
    if not ours:
        return None
    most_accurate = min(record.get("error", 0) for record in ours)

    def match(peer: Record) -> Record:
        allowed = max(peer.get("error", 0), most_accurate)
        return next(record for record in ours if record.get("error", 0) <= allowed)

    pairs = [Comparison(match(peer), peer) for peer in timed if peer["peer"] != "flowgpu"]
    return min(pairs, key=lambda pair: pair.ratio, default=Comparison(ours[0], None))


def share_of_ceiling(record: Record, ceilings: dict[str, float]) -> str:
    """Of flops or of bandwidth, whichever is higher. A weight counts once for each pass."""
    cores = record["threads"] if record["device"] == "cpu" else 1
    kind = f"{record['device']}/{record['dtype']}"
    flops = 2 * record["multiply_adds"] * PASSES[record["op"]] / ceilings[f"flops/{kind}"]
    moved = (record["features"] + 1) * int(record["dtype"][-2:]) / 8 / ceilings[f"bytes/{kind}"]
    share = max(flops, moved) * record["rows_per_s"] / cores
    return f"{share:.0%} of {'flops' if flops > moved else 'bandwidth'}"


def having(records: list[Record], **wanted: Any) -> list[Record]:
    return [record for record in records if wanted.items() <= record.items()]


def distinct(records: list[Record], *keys: str) -> list[Record]:
    found = dict.fromkeys(tuple(record[key] for key in keys) for record in records)
    return [dict(zip(keys, values, strict=True)) for values in found]


def as_text(name: str) -> str:
    return "".join(c if c.isalnum() or c in " _.,:()+-" else f"&#{ord(c)};" for c in name)


def cell(comparison: Comparison | None) -> str:
    if comparison is None:
        return ""
    ours = comparison.ours
    thousands = float(f"{ours['rows_per_s'] / 1e3:.3g}")
    speed = f"{thousands:,g}"
    if ours["rows"] == 1:
        speed = f"{ours['seconds'] * 1e6:,.1f} µs"
    return f"{speed} ({comparison.ratio:,.1f}x)" if comparison.peer else speed


def markdown_table(head: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *rows]]


def table(records: list[Record], ceilings: dict[str, float]) -> list[str]:
    sizes = sorted({record["rows"] for record in records})
    head = ["Workload", "Operation", *(f"{rows:,}" for rows in sizes), "Best", "Peer", "Ceiling"]
    lines = []
    for key, op in product(distinct(records, "workload"), PASSES):
        own = having(records, **key, op=op)
        best = compare(own)
        if best is None:
            continue
        peer = f"{best.peer['peer']} at {best.peer['rows']:,}" if best.peer else ""
        cells = [cell(compare(having(own, rows=rows))) for rows in sizes]
        ceiling = "" if "rtol" in best.ours else share_of_ceiling(best.ours, ceilings)
        lines.append([as_text(key["workload"]), op, *cells, cell(best), peer, ceiling])
    failures = [
        as_text(f"- {r['peer']} on {r['workload']}, {r['op']}, {r['rows']} rows: {r['failure']}")
        for r in records
        if "failure" in r
    ]
    return markdown_table(head, lines) + ["", *dict.fromkeys(failures), ""]


def chart(records: list[Record], title: str) -> "Figure":
    from matplotlib.figure import Figure  # tables need only the standard library

    names = [key["workload"] for key in distinct(records, "workload")]
    ops = [op for op in PASSES if having(records, op=op)]
    figure = Figure(figsize=(9, 1.2 + 0.24 * len(names)), layout="constrained")
    figure.suptitle(f"Speed as a multiple of the fastest peer's: {title}")
    panels = figure.subplots(1, len(ops), sharex=True, sharey=True, squeeze=False)[0]
    highest = 2.0
    for op, axes in zip(ops, panels, strict=True):
        bests = [compare(having(records, workload=name, op=op)) for name in names]
        ratios = [best.ratio if best else 0 for best in bests]
        bars = axes.barh(range(len(names)), ratios, log=True, color="#2a6fb0")
        labels = [f"{ratio:,.{int(ratio < 10)}f}" if ratio else "" for ratio in ratios]
        axes.bar_label(bars, labels, padding=2, fontsize=8)
        axes.set(title=op, xticks=[], ylim=(len(names) - 0.4, -0.6))
        axes.minorticks_off()
        highest = max(highest, *ratios)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_xlim(1, highest**1.25)
    panels[0].set_yticks(range(len(names)), names, parse_math=False)
    return figure


def write_report(results: Record, folder: Path) -> None:
    lines = [
        "Thousands of rows a second by batch size, and the ratio to the fastest peer.",
        "Under Best, each library has its own best batch size.",
        "",
    ]
    for group in distinct(results["records"], *GROUP):
        records = having(results["records"], **group)
        ours = [record for record in records if "hardware" in record]
        if not ours:
            continue
        title = f"{group['device']} ({ours[0]['hardware']}), {group['dtype']}"
        lines += [f"## {title}", "", *table(records, results["ceilings"])]
        chart(records, title).savefig(folder / "{device}-{dtype}-{threads}.png".format(**group))
    (folder / "results.md").write_text("\n".join(lines))
    print(f"The table and the charts are in {folder}")


if __name__ == "__main__":
    write_report(json.loads(Path(sys.argv[1], "results.json").read_text()), Path(sys.argv[1]))
