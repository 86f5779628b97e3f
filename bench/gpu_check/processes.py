"""Processes that run side by side, each with a log, and end by a given time."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from report import Record


def wait_until(condition: Callable[[], bool], end: float) -> None:
    while not condition() and time.time() < end:
        time.sleep(0.05)


class Process:
    """It has a process group of its own, so that stopping it stops its children too."""

    def __init__(self, command: Sequence[object], log: Path, env: Mapping[str, object]) -> None:
        self.log = log
        self.late = False
        self.stopped = False
        with log.open("w") as file:
            # Through env, a program that is missing is one more failure in the log.
            self.child = subprocess.Popen(
                ["env", *(f"{name}={value}" for name, value in env.items()), *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                preexec_fn=os.setpgrp,
            )

    def has_ended(self) -> bool:
        return self.child.poll() is not None

    def send(self, line: str) -> None:
        assert self.child.stdin is not None
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), f"{line}\n".encode())

    def stop(self) -> None:
        if self.stopped:
            return
        self.stopped, self.late = True, not self.has_ended()
        # Ninja gives each compiler a group of its own, and ends them only if it is asked to stop.
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, request)
            wait_until(self.has_ended, time.time() + 2)

    def finish(self, end: float) -> None:
        wait_until(self.has_ended, end)
        self.stop()

    @property
    def passed(self) -> bool:
        return not self.late and self.child.returncode == 0

    @property
    def outcome(self) -> str:
        if self.passed:
            return "passed"
        return "OUT OF TIME" if self.late else f"FAILED with status {self.child.returncode}"

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def last_line(self) -> str:
        return self.output().strip().rpartition("\n")[2][:200]

    def records(self) -> list[Record]:
        """The lines of the log that are JSON objects."""
        found = []
        for line in self.output().splitlines():
            if line.startswith("{"):
                with suppress(json.JSONDecodeError):
                    found.append(json.loads(line))
        return found


class Processes(ExitStack):
    """Starts processes, and stops all that are left when its `with` block ends."""

    def __init__(self, logs: Path) -> None:
        super().__init__()
        logs.mkdir(parents=True, exist_ok=True)
        self.logs = logs

    def start(self, name: str, command: Sequence[object], **env: object) -> Process:
        process = Process(command, self.logs / f"{name}.log", env)
        self.callback(process.stop)
        return process

    def run(self, name: str, command: Sequence[object], end: float, **env: object) -> Process:
        process = self.start(name, command, **env)
        process.finish(end)
        return process
