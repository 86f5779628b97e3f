"""Counts the warp instructions that a row costs in the specialised kernels' machine code.

Each instruction of a kernel counts once for every round of the loops around it, whether or not its
branch is taken. Subroutines are left out: they move rows that are not dense, or divide subnormal
numbers. A count that ends in + has a loop whose rounds depend on the data, which counts once.
"""

import argparse
import re
import resource
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

INSTRUCTION = re.compile(r"\s+/\*[0-9a-f]+\*/\s+(?:@!?U?P\d+\s+)?([A-Z0-9_]+)(.*);")


@dataclass
class Count:
    by_opcode: Counter[str]
    complete: bool


def count(source: str, listing: str) -> Count:
    """The generator ends each line that makes a loop with its rounds, as in `// 3 times`."""
    lines = source.splitlines()
    own = range(lines.index("struct Generated {"), len(lines) - lines[::-1].index("};"))
    opcodes: list[str] = []
    weights: list[int] = []
    labels: dict[str, int] = {}
    origin: list[int] = []  # the lines that the next instruction was inlined through
    fresh, complete = True, True
    for text in listing[listing.index("\nflowgpu_kernel:") :].splitlines():
        if "//## File" in text:
            origin = [] if fresh else origin
            origin += [int(number) - 1 for number in re.findall(r"line (\d+)", text)]
            fresh = False
        elif text.startswith("$"):
            break
        elif label := re.match(r"(\.L_\w+):", text):
            labels[label[1]] = len(opcodes)
        elif instruction := INSTRUCTION.match(text):
            fresh = True
            opcodes.append(instruction[1])
            weights.append(1)
            target = re.search(r"\.L_\w+", instruction[2])
            statement = next((lines[number] for number in origin if number in own), None)
            if instruction[1] != "BRA" or not target or target[0] not in labels or not statement:
                continue
            rounds = re.search(r"// (\d+) times$", statement)
            complete = complete and (bool(rounds) or labels[target[0]] == len(opcodes) - 1)
            for index in range(labels[target[0]], len(opcodes)):
                weights[index] *= int(rounds[1]) if rounds else 1
    by_opcode: Counter[str] = Counter()
    for opcode, weight in zip(opcodes, weights, strict=True):
        by_opcode[opcode] += weight
    return Count(by_opcode, complete)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row_of(args: argparse.Namespace, definition: Path, method: str, folder: str) -> str:
    command = [args.program, "kernels", definition, "--arch", args.arch, "--methods", method]
    start = cpu_seconds()
    run = subprocess.run([*command, "--output", folder], text=True, capture_output=True)
    seconds = cpu_seconds() - start
    figures = (
        run.stdout.splitlines()[-1].removeprefix(method) if run.stdout else run.stderr
    ).split()
    if run.returncode != 0:
        return f"| `{definition.stem}` | `{method}` | {' '.join(figures)} |"
    rows, warps, registers, local, _, shared = map(int, figures)
    listing = subprocess.check_output(
        [args.nvdisasm, "--print-code", "--print-line-info-inline", f"{folder}/{method}.cubin"],
        text=True,
    )
    counted = count(Path(folder, f"{method}.cu").read_text(), listing)
    total = f"{counted.by_opcode.total() / rows:,.0f}{'' if counted.complete else '+'}"
    cells = [total, f"{counted.by_opcode['HMMA'] / rows:,.0f}", f"{warps} × {rows}"]
    cells += [str(registers), str(local), f"{shared / 1024:.0f}", f"{seconds:.1f}"]
    if args.opcodes:
        cells += [", ".join(f"{op} {n / rows:.1f}" for op, n in counted.by_opcode.most_common(24))]
    return f"| `{definition.stem}` | `{method}` | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("definitions", type=Path, nargs="+")
    parser.add_argument("--program", default="build/flowgpu")
    parser.add_argument("--nvdisasm", default="nvdisasm")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--methods", nargs="+", default=["log_prob", "sample", "score"])
    parser.add_argument("--opcodes", action="store_true", help="list the commonest instructions")
    args = parser.parse_args()
    head = ["Workload", "Method", "Instructions", "On tensor cores", "Warps × rows", "Registers"]
    head += ["Local bytes", "Shared kB", "Compiling, s"]
    print(f"| {' | '.join(head)} |\n{'|---' * len(head)}|")
    with tempfile.TemporaryDirectory() as folder:
        for definition in args.definitions:
            for method in args.methods:
                print(row_of(args, definition, method, folder), flush=True)


if __name__ == "__main__":
    main()
