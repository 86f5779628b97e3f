"""Trains with no options on awkward data, and checks the results.

    real_data.py build/flowgpu magic04.csv --baseline OLD_PROGRAM [--only PART...]

The parts are `known` (data whose density is known), `tails`, `tables` (20 generated tables, against
the baseline), `magic` (the MAGIC gamma telescope data), `integrals` and `cost`. Everything is
seeded and runs on one thread, and times are CPU time. The exit status is 1 if a check fails.
"""

import argparse
import hashlib
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Gives so many rows: the features, and then any context.
Maker = Callable[[Generator, int], Array]
TEST_ROWS = 20_000
# At its default tolerances, a CNF takes minutes for each table with sharp edges.
LOOSE_SOLVER = {"rtol": 1e-3, "atol": 1e-4}


@dataclass(frozen=True)
class Program:
    path: Path
    folder: Path

    def run(self, *words: object) -> str:
        command = [str(word) for word in (self.path, *words, "--device", "cpu", "--threads", 1)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return done.stdout

    def inputs(self, rows: Array, context: int) -> list[str]:
        features = rows.shape[1] - context
        np.save(self.folder / "x.npy", rows[:, :features])
        np.save(self.folder / "c.npy", rows[:, features:])
        return ["--input", "x.npy"] + ["--context", "c.npy"] * (context > 0)

    def train(self, preset: str, rows: Array, context: int = 0, *options: object) -> None:
        definition = {"type": preset, "features": rows.shape[1] - context, "context": context}
        definition |= LOOSE_SOLVER if preset == "CNF" else {}
        (self.folder / "flow.json").write_text(json.dumps(definition))
        (self.folder / "m.safetensors.checkpoint").unlink(missing_ok=True)
        inputs = self.inputs(rows, context)
        self.run("train", "flow.json", *inputs, "--output", "m.safetensors", *options)

    def log_prob(self, rows: Array, context: int = 0) -> Array:
        self.run("log-prob", "m.safetensors", *self.inputs(rows, context), "--output", "out.npy")
        return np.load(self.folder / "out.npy").astype(np.float64)

    def sample(self, count: int) -> Array:
        self.run("sample", "m.safetensors", "--count", count, "--output", "out.npy")
        return np.load(self.folder / "out.npy").astype(np.float64)

    def score(self, preset: str, train: Array, test: Array, context: int, *extra: object) -> float:
        """The mean test log density."""
        self.train(preset, train, context, *extra)
        return float(self.log_prob(test, context).mean())


def report(name: str, text: str, holds: bool) -> bool:
    print(f"{name:34}{text}{'' if holds else '  FAILED'}", flush=True)
    return holds


def correlated(rng: Generator, rows: int, columns: int, correlation: float) -> Array:
    covariance = np.full((columns, columns), correlation) + (1 - correlation) * np.eye(columns)
    return rng.multivariate_normal(np.zeros(columns), covariance, rows, method="cholesky")


def lognormal(rng: Generator, rows: int) -> Array:
    return np.exp(rng.normal(size=(rows, 2)))


def student(rng: Generator, rows: int) -> Array:
    """A t(3) column, and one that follows it with t(3) noise. The mean log density is -2.73."""
    first, second = rng.standard_t(3, (2, rows))
    return np.c_[first, 0.9 * first + 0.442 * second]


def normals(rng: Generator, rows: int) -> Array:
    """The mean log density is -2.23."""
    return correlated(rng, rows, 3, 0.9195)


def counted(rng: Generator, rows: int) -> Array:
    x = 3 * rng.normal(size=rows)
    return np.c_[x, rng.poisson(np.exp(1 + 1.5 * x))]


def decades(rng: Generator, rows: int) -> Array:
    """A context that spans 17 decades. The mean log density is -0.215."""
    exponent = rng.normal(size=rows)
    return np.c_[exponent + 0.3 * rng.normal(size=rows), np.exp(5 * exponent)]


def known(program: Program) -> bool:
    def beta(rng: Generator, rows: int) -> Array:
        return rng.beta(3, 9, (rows, 1))

    # The name, the preset, the data, its rows and context, a bad cell, and the figure to reach.
    cases: list[tuple[str, str, Maker, int, int, float | None, float]] = [
        ("lognormal", "NSF", lognormal, 20_000, 0, None, -2.84),
        ("Student t(3)", "NSF", student, 20_000, 0, None, -2.73),
        ("normals, one cell 1e6", "NSF", normals, 5000, 0, 1e6, -2.28),
        ("normals, one cell 1e6, MAF", "MAF", normals, 5000, 0, 1e6, -2.27),
        ("normals, one cell -999", "NSF", normals, 5000, 0, -999, -2.28),
        ("Beta(3, 9), 100 rows", "NSF", beta, 100, 0, None, 0.72),
        ("a count as context", "NSF", counted, 8000, 1, None, -0.22),
        ("a context over 17 decades", "NSF", decades, 8000, 1, None, -0.215),
    ]
    passed = True
    for name, preset, make, rows, context, bad_cell, goal in cases:
        scores = []
        for seed in range(3):
            train, test = make(default_rng(seed), rows), make(default_rng(99), 10 * TEST_ROWS)
            if bad_cell is not None:
                train[17, 1] = bad_cell
            scores.append(program.score(preset, train, test, context, "--seed", seed))
        median = float(np.median(scores))
        text = f"{median:8.3f}  goal {goal:6.3f}  seeds {np.round(scores, 3)}"
        passed &= report(name, text, median >= goal - 0.05)
    return passed


def tails(program: Program) -> bool:
    passed = True
    for name, make in ("lognormal", lognormal), ("Student t(3)", student):
        truth = make(default_rng(99), 4_000_000)
        for seed in range(3):
            program.train("NSF", make(default_rng(seed), 20_000), 0, "--seed", seed)
            draws = program.sample(1_000_000)
            ratios = np.array(
                [(draws > np.quantile(truth, 1 - p, axis=0)).mean(0) / p for p in (5e-3, 1e-3)]
            )
            text = f"share past 99.5% {ratios[0].round(2)}, past 99.9% {ratios[1].round(2)}"
            passed &= report(f"{name}, seed {seed}", text, bool(np.all(abs(ratios - 1) <= 0.3)))
    return passed


def generated_tables() -> list[tuple[str, int, int, Maker]]:
    """The name, the rows, the width of the context, and the data."""

    def noise(r: Generator, n: int, columns: int = 1) -> Array:
        return r.normal(size=(n, columns))

    def extended(x: Array, more: Callable[[Array], Array]) -> Array:
        return np.c_[more(x), x]

    def modes(r: Generator, n: int, centres: Sequence[Sequence[float]], p: list[float]) -> Array:
        return np.array(centres)[r.choice(len(p), n, p=p)] + noise(r, n, len(centres[0]))

    def ring(r: Generator, n: int) -> Array:
        angle = r.integers(0, 6, n) * np.pi / 3
        return 4 * np.c_[np.cos(angle), np.sin(angle)] + 0.5 * noise(r, n, 2)

    def total(x: Array) -> Array:
        return x.sum(1, keepdims=True)

    return [
        ("skewed: lognormal", 2000, 0, lambda r, n: np.exp(0.8 * correlated(r, n, 3, 0.5))),
        ("skewed: gamma", 2000, 0, lambda r, n: r.gamma([1, 2, 5], size=(n, 3))),
        ("skewed: Pareto", 2000, 0, lambda r, n: r.pareto(3, (n, 2)) * [1, -50]),
        ("bounded: uniform", 2000, 0, lambda r, n: r.uniform(size=(n, 2))),
        ("bounded: beta", 2000, 0, lambda r, n: r.beta([0.7, 2], [0.7, 8], (n, 2))),
        ("bounded: simplex", 2000, 0, lambda r, n: r.dirichlet([1, 2, 3], n)[:, :2]),
        ("multimodal: two", 2000, 0, lambda r, n: modes(r, n, [[-3, -3], [3, 3]], [0.5, 0.5])),
        ("multimodal: rare", 2000, 0, lambda r, n: modes(r, n, [[0, 0], [20, 5]], [0.9, 0.1])),
        ("multimodal: ring", 2000, 0, ring),
        ("tight: normal", 2000, 0, lambda r, n: correlated(r, n, 3, 0.999)),
        (
            "tight: skewed pair",
            2000,
            0,
            lambda r, n: extended(np.exp(noise(r, n)), lambda x: 2 * x + 0.02 * noise(r, n)),
        ),
        (
            "tight: skewed sum",
            2000,
            0,
            lambda r, n: extended(lognormal(r, n), lambda x: total(x) + 0.05 * noise(r, n)),
        ),
        ("tiny: normal", 50, 0, lambda r, n: correlated(r, n, 2, 0.8)),
        ("tiny: lognormal", 100, 0, lognormal),
        ("tiny: five columns", 200, 0, lambda r, n: correlated(r, n, 5, 0.7)),
        (
            "conditional: spread",
            2000,
            1,
            lambda r, n: extended(noise(r, n), lambda c: c**2 + np.exp(c / 2) * noise(r, n, 2)),
        ),
        (
            "conditional: skewed sum",
            2000,
            2,
            lambda r, n: extended(lognormal(r, n), lambda c: total(c) + 0.1 * noise(r, n)),
        ),
        (
            "conditional: class",
            2000,
            1,
            lambda r, n: extended(
                r.integers(0, 2, (n, 1)).astype(float), lambda c: 3 * c + noise(r, n, 2)
            ),
        ),
        ("offset: large", 2000, 0, lambda r, n: 1e4 + correlated(r, n, 2, 0.6) * [1, 30]),
        ("offset: small", 2000, 0, lambda r, n: 1e-6 * (5 + np.exp(0.4 * noise(r, n, 2)))),
    ]


def tables(program: Program, baseline: Program, cache: Path, presets: list[str]) -> bool:
    saved: dict[str, float] = json.loads(cache.read_text()) if cache.exists() else {}
    version = hashlib.sha256(baseline.path.read_bytes()).digest()
    passed = True
    for seed, (name, rows, context, make) in enumerate(generated_tables()):
        train, test = make(default_rng(seed), rows), make(default_rng(100 + seed), TEST_ROWS)
        gains = []
        for preset in presets:
            key = preset + hashlib.sha256(version + train.tobytes() + test.tobytes()).hexdigest()
            if key not in saved:
                saved[key] = baseline.score(preset, train, test, context)
                cache.write_text(json.dumps(saved))
            gain = program.score(preset, train, test, context) - saved[key]
            gains.append(gain / (train.shape[1] - context))
        text = "".join(f"{p:>9} {gain:+9.3f}" for p, gain in zip(presets, gains, strict=True))
        passed &= report(name, text, all(gain >= -0.05 for gain in gains))
    return passed


def magic(program: Program, path: Path) -> bool:
    rows = np.loadtxt(path, delimiter=",", usecols=range(10))
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    rows = rows[rows[:, 1] != 0]
    is_test = np.arange(len(rows)) % 10 == 0
    train, test = rows[~is_test], rows[is_test]

    scores = [program.score("NSF", train, test, 0, "--seed", seed) for seed in range(3)]
    median = float(np.median(scores))
    passed = report("MAGIC", f"{median:8.3f}  seeds {np.round(scores, 3)}", median >= -24.1)
    lower = np.linalg.cholesky(np.cov(train.T))
    white = np.linalg.solve(lower, (test - train.mean(0)).T)
    gaussian = -(white**2).sum(0).mean() / 2 - np.log(np.diag(lower)).sum() - 5 * np.log(2 * np.pi)
    print(f"{'MAGIC, a Gaussian':34}{gaussian:8.3f}")
    # The three slow presets get a few epochs in place of 100.
    fast = ["NICE", "RealNVP", "MAF", "NCSF", "SOSPF", "BPF", "GF", "GMM"]
    for preset, epochs in (dict.fromkeys(fast, 100) | {"NAF": 10, "CNF": 10, "UNAF": 2}).items():
        score = program.score(preset, train, test, 0, "--epochs", epochs)
        passed &= report(f"MAGIC, {preset}", f"{score:8.3f}  {epochs} epochs", score > gaussian)
    return passed


def integrals(program: Program) -> bool:
    rng = default_rng(0)
    inside = np.c_[rng.beta(1, 4, 3000), rng.exponential(2, 3000)]
    inside[:, 1] *= 0.5 + inside[:, 0]
    line = np.sinh(np.linspace(-12, 12, 1201))
    unit = (1 - np.cos(np.linspace(0, np.pi, 601))) / 2
    half = np.sinh(np.linspace(0, 14, 601)) / 1000
    cases: list[tuple[str, Array, list[Array], list[str]]] = [
        ("margins, 1-D", lognormal(rng, 3000)[:, :1], [line], []),
        ("margins, 2-D", student(rng, 3000), [line, line], []),
        ("two bounds, 1-D", inside[:, :1], [unit], ["--bounds", "0:1"]),
        ("an upper bound, 1-D", -inside[:, 1:], [-half[::-1]], ["--bounds", ":0"]),
        ("bounds, 2-D", inside, [unit, half], ["--bounds", "1=0:1", "--bounds", "2=0:"]),
    ]
    passed = True
    for name, rows, edges, options in cases:
        middles = np.meshgrid(*[(axis[1:] + axis[:-1]) / 2 for axis in edges])
        volumes = np.prod(np.meshgrid(*[np.diff(axis) for axis in edges]), axis=0).ravel()
        low, high = np.array([(axis[0], axis[-1]) for axis in edges]).T
        for preset in "NSF", "MAF":
            program.train(preset, rows, 0, *options)
            grid = np.stack([axis.ravel() for axis in middles], axis=1)
            mass = float(np.exp(program.log_prob(grid)) @ volumes)
            draws = program.sample(1_000_000)
            outside = int(np.sum(~((draws >= low) & (draws <= high)))) if options else 0
            text = f"integral {mass:.5f}" + f", {outside} draws outside" * bool(options)
            passed &= report(f"{name}, {preset}", text, abs(mass - 1) < 2e-3 and outside == 0)
    return passed


def seconds_until_refused(program: Program, cause: str, *words: object) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    try:
        program.run(*words)
    except RuntimeError as error:
        if cause not in str(error):
            raise
    return used() - before


def cost(program: Program) -> bool:
    rng = default_rng(0)
    rows = np.exp(rng.normal(size=(2000, 12)))  # every column gets a curved margin
    models = ["bare.safetensors", "m.safetensors"]
    program.train("NSF", rows, 4, "--epochs", 1, "--no-standardize")
    (program.folder / models[1]).rename(program.folder / models[0])
    program.train("NSF", rows, 4, "--epochs", 1)
    options = ["--ops", "log_prob", "--rows", 512, "--seconds", 0.1, "--json"]
    lines = program.run("bench", *models * 15, *options).splitlines()
    bare, curved = np.reshape([json.loads(line)["seconds"] for line in lines], (-1, 2)).min(0)
    share = curved / bare - 1
    passed = report("margins in log_prob of posterior", f"{share:+.1%}", share < 0.05)

    # The first run is refused once it has read the rows, and the second once it has its margins.
    np.save(program.folder / "large.npy", np.exp(rng.standard_normal((10**7, 10), np.float32)))
    call = ["train", "NSF", "--input", "large.npy", "--output", "m.safetensors"]

    def least_seconds(cause: str, *options: object) -> float:
        return min(seconds_until_refused(program, cause, *call, *options) for _ in range(5))

    reading = least_seconds("batch size", "--batch-size", -1)
    fitting = least_seconds("fraction", "--validation", 1) - reading
    text = f"{fitting:.2f} s, after {reading:.2f} s of reading"
    return report("fitting margins, 10 million x 10", text, fitting < 2) and passed


def main() -> int:
    parts = ["known", "tails", "tables", "magic", "integrals", "cost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("magic", type=Path, help="magic04.csv, from the UCI repository")
    parser.add_argument("--baseline", type=Path, help="an earlier program, for the tables")
    parser.add_argument("--cache", type=Path, default=Path("build/real_data_baseline.json"))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--presets", nargs="+", default=["NSF", "MAF", "RealNVP", "CNF"])
    arguments = parser.parse_args()
    if "tables" in arguments.only and arguments.baseline is None:
        parser.error("the tables need --baseline")
    with tempfile.TemporaryDirectory() as folder:
        program = Program(arguments.program.resolve(), Path(folder))
        runs: dict[str, Callable[[], bool]] = {
            "known": lambda: known(program),
            "tails": lambda: tails(program),
            "tables": lambda: tables(
                program,
                Program(arguments.baseline.resolve(), Path(folder)),
                arguments.cache,
                arguments.presets,
            ),
            "magic": lambda: magic(program, arguments.magic),
            "integrals": lambda: integrals(program),
            "cost": lambda: cost(program),
        }
        results = [runs[part]() for part in arguments.only]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
