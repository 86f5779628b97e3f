"""The package with NumPy alone."""

import json
import threading
import time
from pathlib import Path

import flowgpu
import numpy as np
import pytest
from safetensors.numpy import load_file

CASES = Path(__file__).parents[2] / "reference" / "cases"


@pytest.fixture
def case():
    flow = flowgpu.load(
        CASES / "nsf_default.json", CASES / "nsf_default.weights.safetensors", dtype="float64"
    )
    return flow, load_file(CASES / "nsf_default.expected.safetensors")


def test_values_are_zukos(case):
    flow, values = case
    x, c = values["x"], values["c"]
    found = {"log_prob": flow.log_prob(x, c), "score.x": flow.score(x, c)[1]}
    found["z"], found["ladj"] = flow.forward(x, c)
    found["x"] = flow.inverse(values["z"], c)[0]
    for name, array in found.items():
        np.testing.assert_allclose(array, values[name], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.float32,
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    ],
)
def test_any_layout_gives_the_same(case, form):
    flow, values = case
    found = flow.log_prob(form(values["x"]), form(values["c"]))
    np.testing.assert_array_equal(found, flow.log_prob(values["x"], values["c"]))


def test_shapes(case):
    flow, values = case
    assert flow.log_prob([0, 1, 2], values["c"][0]).shape == ()
    assert flow.log_prob(np.zeros((0, 3)), values["c"][0]).shape == (0,)
    assert flow.sample(5, values["c"][:2]).shape == (2, 5, 3)
    x, log_prob = flow.sample_and_log_prob(5, values["c"][0], seed=3)
    np.testing.assert_allclose(log_prob, flow.log_prob(x, values["c"][0]))


def test_errors_are_typed(case, tmp_path):
    flow, values = case
    with pytest.raises(flowgpu.ShapeError, match="3"):
        flow.log_prob(np.zeros((37, 4)), values["c"])
    with pytest.raises(TypeError):
        flow.log_prob(values["x"] * 1j, values["c"])
    with pytest.raises(ValueError, match="bins"):
        flowgpu.create({"type": "NSF", "features": 2, "bin": 3})
    with pytest.raises(OSError, match="absent"):
        flowgpu.load(tmp_path / "absent.safetensors")


def test_a_flow_takes_its_widths_and_precision_from_the_data():
    rng = np.random.default_rng(0)
    x, context = 2459000.5 + 0.1 * rng.normal(size=(1000, 1)), rng.normal(size=(1000, 2))
    x[3] = np.nan
    flow = flowgpu.create("NSF", x, context)
    report = flow.fit(x, context, epochs=2, validation=0, drop_missing=True)
    assert (flow.features, flow.context, flow.dtype) == (1, 2, "float64")
    assert report["dropped_rows"] == 1 and "float64" in report["notes"][0]
    assert np.isnan(report["best_loss"])
    assert abs(np.nanmean(flow.log_prob(x, context)) - 0.884) < 0.1


def test_a_trained_flow_is_saved_whole(tmp_path):
    x = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 1], [0, 0.1]]
    flow = flowgpu.create({"type": "MAF", "features": 2})
    assert flow.fit(x, epochs=30)["best_loss"] < np.log(2 * np.pi * np.e * 0.1) + 0.2
    flow.save(tmp_path / "flow.safetensors")
    again = flowgpu.load(tmp_path / "flow.safetensors")
    np.testing.assert_array_equal(again.log_prob(x), flow.log_prob(x))
    assert json.dumps(again.definition) == json.dumps(flow.definition)
    assert "transform.transforms.0.hyper.0.weight" in load_file(tmp_path / "flow.safetensors")


def test_other_threads_run_during_a_call():
    flow = flowgpu.create({"type": "NSF", "features": 8}, device="cpu", threads=1)
    worker = threading.Thread(target=flow.sample, args=(200_000,))
    worker.start()
    turns = 0
    while worker.is_alive():
        turns += 1
        time.sleep(1e-4)
    assert turns > 10
