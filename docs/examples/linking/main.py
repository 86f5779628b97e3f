"""Fit a flow to NumPy arrays, save it, and use it."""

import tempfile
from pathlib import Path

import flowgpu
import numpy as np

random = np.random.default_rng(0)
context = random.normal(size=(8000, 1))
x = np.hstack([context, context**2]) + 0.1 * random.normal(size=(8000, 2))

flow = flowgpu.create({"type": "NSF", "features": 2, "context": 1})
report = flow.fit(x, context, epochs=10)
with tempfile.TemporaryDirectory() as folder:
    flow.save(Path(folder) / "flow.safetensors")
    flow = flowgpu.load(Path(folder) / "flow.safetensors")

draws = flow.sample(1000, [1.0], seed=7)
print(f"validation loss {report['best_loss']:.3f}; mean of the draws {draws.mean(axis=0)}")
assert np.abs(draws - 1).mean() < 0.2
assert flow.log_prob(draws, [1.0]).mean() > 1
