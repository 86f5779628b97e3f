"""Reads a definition and its tensors off Zuko's modules."""

import copy
import functools
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
import zuko
from torch import nn
from torch.distributions import transforms as torch_transforms
from zuko import flows, lazy, transforms

from . import _core

Json = dict[str, Any]

ACTIVATIONS = {
    nn.ReLU: "relu",
    nn.LeakyReLU: "leaky_relu",
    nn.ELU: "elu",
    nn.GELU: "gelu",
    nn.SiLU: "silu",
    nn.Softplus: "softplus",
    nn.Tanh: "tanh",
}

# A constructor's type name, and the arguments that become keys of the definition.
UNCONDITIONAL = {
    transforms.IdentityTransform: ("identity",),
    transforms.SoftclipTransform: ("softclip", "bound"),
    transforms.CircularShiftTransform: ("circular_shift", "bound"),
    transforms.SinTransform: ("sin",),
    transforms.CosTransform: ("cos",),
    transforms.LULinearTransform: ("lu",),
    transforms.RotationTransform: ("rotation",),
    transforms.PermutationTransform: ("permutation", "order"),
    torch_transforms.TanhTransform: ("tanh",),
    torch_transforms.ExpTransform: ("exp",),
    torch_transforms.SigmoidTransform: ("sigmoid",),
    torch_transforms.SoftplusTransform: ("softplus",),
    torch_transforms.AffineTransform: ("affine", "loc", "scale"),
}
UNIVARIATES = {
    transforms.AdditiveTransform: ("additive",),
    transforms.MonotonicAffineTransform: ("affine", "slope"),
    transforms.SignedPowerTransform: ("signed_power",),
    transforms.MonotonicRQSTransform: ("rqs", "bound", "slope"),
    flows.spline.CircularRQSTransform: ("circular_rqs", "slope"),
    flows.polynomial.ShiftedSOSPTransform: ("sos", "slope"),
    transforms.BernsteinTransform: ("bernstein", "bound"),
    transforms.BoundedBernsteinTransform: ("bounded_bernstein", "bound"),
    transforms.GaussianizationTransform: ("gaussianization",),
}
BASES = {
    zuko.distributions.DiagNormal: ("normal", "loc", "scale"),
    zuko.distributions.BoxUniform: ("uniform", "lower", "upper"),
}


def refuse(path: str, part: Any) -> _core.DefinitionError:
    name = (
        repr(part).splitlines()[0].rstrip("(")
        if isinstance(part, nn.Module)
        else getattr(part, "__name__", repr(part))
    )
    return _core.DefinitionError(f"{path}: {name} has no counterpart in flowgpu")


def read_call(table: Mapping[Any, tuple[str, ...]], function: Any, path: str) -> Json:
    """The type and the keys of a constructor, with any arguments that are bound to it."""
    if isinstance(function, zuko.utils.Partial):
        function = functools.partial(function.f, *function.args, **function.kwargs)
    function = functools.partial(function)  # flattens nested ones
    if function.func not in table:
        raise refuse(path, function.func)
    kind, *keys = table[function.func]
    signature = inspect.signature(function.func).parameters
    values = {key: entry.default for key, entry in signature.items()}
    values |= dict(zip(signature, function.args, strict=False)) | function.keywords
    return {"type": kind} | {key: values[key] for key in keys if key in values}


def read_network(network: nn.Module, path: str) -> Json:
    if type(network) not in (zuko.nn.MLP, zuko.nn.MaskedMLP):
        raise refuse(path, network)
    blocks = [part[0] for part in network if isinstance(part, zuko.nn.Residual)]
    linears = [part for part in network if isinstance(part, zuko.nn.Linear | nn.Linear)]
    keys: Json = {"hidden_features": [part.out_features for part in blocks or linears[:-1]]}
    if blocks:
        keys["residual"] = True
    if linears[-1].bias is None:
        keys["bias"] = False
    for name, part in network.named_modules():
        if isinstance(part, zuko.nn.LayerNorm):
            keys["normalize"] = True
        elif not isinstance(part, nn.Sequential | zuko.nn.Linear | nn.Linear):
            kind = ACTIVATIONS.get(type(part))
            if (
                not kind
                or repr(part) != repr(type(part)())
                or keys.setdefault("activation", kind) != kind
            ):
                raise refuse(f"{path}.{name}", part)
    return keys


def read_univariate(layer: nn.Module, path: str) -> Json:
    univariate, shape = layer.univariate, layer.shapes[0]
    if type(univariate) is flows.neural.MNN:
        widths = [part.out_features for part in list(univariate.network)[:-1:2]]
        return {"type": "mnn", "signal": shape[0], "hidden_features": widths}
    if type(univariate) is flows.neural.UMNN:
        return {"type": "umnn", "signal": shape[0]} | read_network(univariate.integrand, path)
    keys = read_call(UNIVARIATES, univariate, path)
    match keys["type"]:
        case "rqs" | "circular_rqs":
            keys["bins"] = shape[0]
        case "sos":
            keys |= {"polynomials": shape[0], "degree": shape[1] - 1}
        case "bernstein" | "bounded_bernstein":
            keys["degree"] = shape[0] - 1
        case "gaussianization":
            keys["components"] = shape[0]
    return keys


def flatten(
    layer: nn.Module, path: str, inverted: bool = False
) -> Iterator[tuple[nn.Module, str, bool]]:
    """The layers in the order that they are applied, without nesting."""
    if type(layer) is lazy.LazyInverse:
        yield from flatten(layer.transform, f"{path}.transform", not inverted)
    elif type(layer) is lazy.LazyComposedTransform:
        for i, inner in list(enumerate(layer.transforms))[:: -1 if inverted else 1]:
            yield from flatten(inner, f"{path}.transforms.{i}", inverted)
    else:
        yield layer, path, inverted


def is_a(module: nn.Module, kind: type[nn.Module]) -> bool:
    """A subclass counts if it only differs in how it is constructed."""
    return isinstance(module, kind) and type(module).forward is kind.forward


class Reader:
    def __init__(self, flow: nn.Module) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.context = 0
        if is_a(flow, zuko.mixtures.GMM):
            self.definition = self.read_base(flow, "")
        elif is_a(flow, lazy.Flow):
            self.definition = {"type": "Flow", "base": self.read_base(flow.base, "base.")}
            layers = enumerate(flatten(flow.transform, "transform"))
            self.definition["transform"] = [self.read_entry(i, *entry) for i, entry in layers]
        else:
            raise refuse("the flow", flow)
        self.definition |= {"features": self.features, "context": self.context}

    def read_hyper(self, network: nn.Module | None, path: str, other_inputs: int = 0) -> Json:
        if network is None:
            return {}
        keys = read_network(network, path)
        self.context = network.in_features - other_inputs
        return keys

    def read_base(self, base: nn.Module, prefix: str) -> Json:
        if is_a(base, zuko.mixtures.GMM):
            self.features: int = base.shapes[1][1]
            self.tensors |= base.state_dict(prefix=prefix)
            names = ("components", "covariance_type", "tied", "epsilon")
            keys = {"type": "GMM"} | {name: getattr(base, name) for name in names}
            return keys | self.read_hyper(getattr(base, "hyper", None), f"{prefix}hyper")
        keys = read_call(BASES, base, "base")
        (self.features,) = base().event_shape
        for name in [key for key in keys if key != "type"]:
            self.tensors[prefix + name] = torch.as_tensor(keys.pop(name)).expand(self.features)
        return keys

    def read_entry(self, index: int, layer: nn.Module, path: str, inverted: bool) -> Json:
        prefix = f"transform.transforms.{index}." + ("transform." if inverted else "")
        keys = self.read_layer(layer, path)
        if keys["type"] != "affine":  # whose numbers are keys
            self.tensors |= layer.state_dict(prefix=prefix)
        if keys["type"] == "autoregressive":  # its masks say it all, where it has no order
            self.tensors.setdefault(prefix + "order", torch.arange(self.features))
        return {"type": "inverse", "of": keys} if inverted else keys

    def read_layer(self, layer: nn.Module, path: str) -> Json:
        if is_a(layer, lazy.UnconditionalTransform):
            return read_call(UNCONDITIONAL, layer, path)
        if is_a(layer, flows.FFJTransform):
            freqs = len(layer.freqs)
            keys = {"type": "continuous", "freqs": freqs, "exact": layer.exact}
            keys |= {"atol": layer.atol, "rtol": layer.rtol}
            return keys | self.read_hyper(layer.ode, f"{path}.ode", self.features + 2 * freqs)
        if is_a(layer, flows.MaskedAutoregressiveTransform):
            keys, inputs = {"type": "autoregressive", "passes": layer.passes}, self.features
        elif is_a(layer, flows.GeneralCouplingTransform):
            keys, inputs = {"type": "coupling", "mask": layer.mask}, int(layer.mask.sum())
        elif is_a(layer, flows.ElementWiseTransform):
            keys, inputs = {"type": "elementwise"}, 0
        else:
            raise refuse(path, layer)
        keys["univariate"] = read_univariate(layer, f"{path}.univariate")
        return keys | self.read_hyper(getattr(layer, "hyper", None), f"{path}.hyper", inputs)


def check(theirs: nn.Module, ours: _core.Flow) -> None:
    """The median is compared because Zuko's own approximations fail on some rows."""
    random = np.random.default_rng(0)
    c = random.normal(size=ours.context) if ours.context else None
    x = np.concatenate([ours.sample(64, c), random.normal(size=(64, ours.features))])
    x = x[np.isfinite(ours.log_prob(x, c))][:16]
    if len(x) == 0:
        raise _core.DefinitionError("the converted flow has no finite density to check")
    theirs = copy.deepcopy(theirs).cpu().double()
    estimated = any(
        type(part) is flows.FFJTransform and not part.exact for part in theirs.modules()
    )
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        distribution = theirs(None if c is None else torch.from_numpy(c))
        expected = (distribution.transform if estimated else distribution.log_prob)(
            torch.from_numpy(x)
        ).numpy()
    found = ours.forward(x, c)[0] if estimated else ours.log_prob(x, c)
    error = np.median(np.nan_to_num(np.abs(found - expected) / (1 + np.abs(expected)), nan=np.inf))
    if error > 1e-3:
        raise _core.DefinitionError(
            f"the converted flow differs from Zuko's by {error:.2g}: "
            "some part of it does not compute what its class does in Zuko 1.6"
        )


def convert(flow: nn.Module, options: _core.Options) -> _core.Flow:
    reader = Reader(flow)
    text = json.dumps(reader.definition, default=lambda tensor: tensor.tolist())
    # Masks, orders and half precision all fit float32.
    tensors = {
        name: (tensor if tensor.dtype == torch.float64 else tensor.float()).detach().cpu()
        for name, tensor in reader.tensors.items()
    }
    check(flow, _core.from_tensors(text, tensors, _core.options("cpu", "float64", 1, 0, "auto")))
    return _core.from_tensors(text, tensors, options)
