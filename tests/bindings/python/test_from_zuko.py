import json
import sys
from pathlib import Path

import flowgpu
import numpy as np
import pytest
from safetensors.numpy import load_file

torch = pytest.importorskip("torch")
zuko = pytest.importorskip("zuko")
REFERENCE = Path(__file__).parents[2] / "reference"
sys.path.insert(0, str(REFERENCE))
zuko_flows = pytest.importorskip("zuko_flows")


@pytest.mark.parametrize("path", sorted(REFERENCE.glob("cases/*.json")), ids=lambda path: path.stem)
def test_every_reference_flow(path):
    theirs = zuko_flows.build(json.loads(path.read_text()))
    weights = load_file(path.with_suffix(".weights.safetensors"))
    theirs.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    values = load_file(path.with_suffix(".expected.safetensors"))
    found = flowgpu.from_zuko(theirs, dtype="float64").log_prob(values["x"], values.get("c"))
    tolerance = 3e-4 if path.stem.startswith("cnf") else 1e-8  # at Zuko's default rtol
    np.testing.assert_allclose(found, values["log_prob"], rtol=tolerance, atol=tolerance)


def test_a_nested_and_inverted_composition():
    torch.manual_seed(0)
    shift = zuko.lazy.UnconditionalTransform(
        torch.distributions.AffineTransform, torch.randn(3), torch.rand(3) + 1
    )
    layers = [
        zuko.flows.NSF(3, 2).transform.inv,
        shift,
        zuko.flows.NICE(3, 2, bias=False).transform,
    ]
    theirs = zuko.flows.Flow(layers, zuko.mixtures.GMM(3, 2))
    x, c = torch.randn(50, 3), torch.randn(50, 2)
    found = flowgpu.from_zuko(theirs).log_prob(x, c)
    np.testing.assert_allclose(found, theirs(c).log_prob(x).detach(), rtol=5e-5, atol=5e-5)


@pytest.mark.parametrize("activation", [torch.nn.Mish, lambda: torch.nn.LeakyReLU(0.3)])
def test_an_unknown_part_is_named(activation):
    with pytest.raises(flowgpu.DefinitionError, match=r"transforms\.0\.hyper\.1: (Mish|LeakyReLU)"):
        flowgpu.from_zuko(zuko.flows.NSF(3, activation=activation))


def test_hidden_changes_fail_the_check():
    torch.manual_seed(0)
    theirs = zuko.flows.NSF(3)
    theirs.transform.transforms[0].hyper.register_forward_hook(lambda _, __, output: 5 * output)
    with pytest.raises(flowgpu.DefinitionError, match="differs"):
        flowgpu.from_zuko(theirs)
