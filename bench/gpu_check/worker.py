"""One peer on one workload. It compiles its cases, says so, waits for a line, and times them.

It prints one JSON object a line. Usage: python -m gpu_check.worker TASK_AS_JSON
"""

import importlib.metadata
import json
import os
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any

import torch
from peers.case import Calls, Case, Peer
from peers.timing import TooSlow, load_peer, median_seconds, time_limit
from report import Record
from safetensors.torch import save_file

LIBRARIES = ("torch", "zuko", "jax", "flowjax", "diffrax")


def say(record: Record) -> None:
    print(f"\n{json.dumps(record)}", flush=True)  # a library may have left its line unfinished


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def configure(peer: str) -> None:
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")
    if peer == "zuko_compiled":
        # All cases pass through the same functions, and each should get code for its own shapes.
        config = importlib.import_module("torch._dynamo.config")
        settings = {"automatic_dynamic_shapes": False, "cache_size_limit": 256}
        for name, value in settings.items():
            setattr(config, name, value)


def prepare(peer: Peer, case: Case, end: float) -> Calls | None:
    """Tries again while the other processes fill the card's memory."""
    with time_limit(max(end - time.time(), 0.01)):
        while True:
            try:
                return peer(case)
            except Exception as error:
                if "out of memory" not in str(error).lower():
                    raise
            torch.cuda.empty_cache()
            time.sleep(3)


def main(task: dict[str, Any]) -> None:
    configure(task["peer"])
    if task["weights"]:
        tensors = Case(task["definition"]).flow().state_dict()
        save_file({name: t.clone() for name, t in tensors.items()}, f"{task['weights']}.part")
        Path(f"{task['weights']}.part").replace(task["weights"])
    peer = load_peer(task["peer"])
    loaded = [name for name in LIBRARIES if name in sys.modules]
    say({"versions": [f"{name} {importlib.metadata.version(name)}" for name in loaded]})

    prepared: list[tuple[Record, Calls]] = []
    longest = 0.0
    for op, rows in product(task["ops"], task["batches"]):
        key, start = {"op": op, "rows": rows}, time.time()
        # No signal interrupts XLA, and a process that is not ready in time loses all its cases.
        if start + (0 if task["peer"].startswith("zuko") else 1.5 * longest) > task["end"]:
            say(key | {"failure": "not compiled in time"})
            continue
        try:
            case = Case(task["definition"], op, rows, "float32", task["device"])
            if calls := prepare(peer, case, task["end"]):
                prepared.append((key, calls))
            else:
                say(key | {"inapplicable": True})
        except TooSlow:
            say(key | {"failure": "not compiled in time"})
        except Exception as error:
            say(key | {"failure": described(error)})
        longest = max(longest, time.time() - start)
        torch.cuda.empty_cache()

    say({"ready": len(prepared)})
    if not prepared or not sys.stdin.readline():
        return
    for key, calls in prepared:
        try:
            seconds = median_seconds(calls, task["seconds"])
            say(key | {"seconds": seconds, "rows_per_s": key["rows"] / seconds})
        except Exception as error:
            say(key | {"failure": described(error)})


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
    os._exit(0)  # tearing the libraries down would keep the next peer waiting
