"""FlowJAX and Diffrax, under jax.jit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax as dx
import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import paramax
from flowjax import bijections, distributions, flows

from .case import Calls, Case

# Of the weights, x and the context.
Function = Callable[[Any, Any, Any], Any]


def configure(case: Case) -> None:
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_default_device", jax.devices(case.device.partition(":")[0])[0])


def jitted_calls(case: Case, weights: Any, log_prob: Function, sample: Function) -> Calls:
    optimizer = optax.adam(1e-6)

    @jax.jit
    def work(weights: Any, state: Any, x: Any, context: Any) -> Any:
        if case.op == "score":
            return jax.grad(lambda x: log_prob(weights, x, context).sum())(x), None
        if case.op != "train_step":
            return (sample if case.op == "sample" else log_prob)(weights, x, context), None
        gradient = jax.grad(lambda weights: -log_prob(weights, x, context).mean())(weights)
        updates, state = optimizer.update(gradient, state)
        # Only an ODE's error needs the gradient, and returning it costs a copy.
        return gradient if case.is_continuous else None, (
            eqx.apply_updates(weights, updates),
            state,
        )

    state = optimizer.init(weights) if case.op == "train_step" else None

    def call(x: Any, context: Any) -> Any:
        return jax.block_until_ready(work(weights, state, x, context))[0]

    sets = jax.tree.map(jnp.asarray, case.inputs())
    work.lower(weights, state, *sets[0]).compile()  # jit keeps it, so no call has to compile
    return [partial(call, *inputs) for inputs in sets]


def flowjax(case: Case) -> Calls | None:
    """Its flow of the same shape, with weights of its own."""
    definition = case.definition
    layers = definition.get("transform")
    network = layers[0] if layers else definition
    if definition["type"] not in ("Flow", "NSF", "MAF", "NICE") or network.get("residual"):
        return None
    configure(case)
    bins = network.get("univariate", network).get("bins", 8)
    hidden = network.get("hidden_features", [64, 64])
    key = jax.random.key(0)
    coupled = definition["type"] in ("Flow", "NICE")
    flow = (flows.coupling_flow if coupled else flows.masked_autoregressive_flow)(
        key,
        base_dist=distributions.StandardNormal((definition["features"],)),
        transformer=None
        if definition["type"] in ("MAF", "NICE")
        else bijections.RationalQuadraticSpline(knots=max(bins - 1, 1), interval=5),
        cond_dim=definition.get("context") or None,
        flow_layers=len(layers) if layers else definition.get("transforms", 3),
        nn_width=hidden[0],
        nn_depth=len(hidden),
    )
    weights, static = eqx.partition(flow, eqx.is_inexact_array)

    def log_prob(weights: Any, x: Any, context: Any) -> Any:
        return paramax.unwrap(eqx.combine(weights, static)).log_prob(x, context)

    def sample(weights: Any, x: Any, context: Any) -> Any:
        fresh = jax.random.fold_in(key, (1e6 * abs(x[0, 0])).astype(jnp.uint32))
        shape = () if context is not None else (case.rows,)
        return eqx.combine(weights, static).sample(fresh, shape, context)

    return jitted_calls(case, weights, log_prob, sample)


def diffrax(case: Case) -> Calls | None:
    """Zuko's unconditional CNF, with the same weights and tolerances, stepped row by row."""
    if not case.is_continuous:
        return None
    configure(case)
    layer = case.flow().transform
    freqs = jnp.asarray(layer.freqs)
    activation = getattr(jax.nn, case.definition.get("activation", "elu"))
    probes = jnp.asarray(case.probes())

    def field(t: Any, x: Any, weights: Any) -> Any:
        h = jnp.concatenate([jnp.cos(freqs * t), jnp.sin(freqs * t), x])
        for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            h = activation(weight @ h + bias)
        return weights[-2] @ h + weights[-1]

    def field_and_trace(t: Any, state: Any, args: Any) -> Any:
        weights, probe = args
        velocity, tangent = jax.linearize(lambda x: field(t, x, weights), state[0])
        if layer.exact:
            return velocity, jnp.trace(jax.vmap(tangent)(jnp.eye(len(probe))))
        return velocity, probe @ tangent(probe)

    def solve(f: Any, t0: float, t1: float, state: Any, args: Any) -> Any:
        control = dx.PIDController(rtol=layer.rtol, atol=layer.atol)
        steps = 256 if layer.rtol > 1e-7 else 2048
        term, method = dx.ODETerm(f), dx.Dopri5()
        return dx.diffeqsolve(
            term, method, t0, t1, None, state, args, stepsize_controller=control, max_steps=steps
        ).ys

    def log_prob(weights: Any, x: Any, context: Any) -> Any:
        def row(x: Any, probe: Any) -> Any:
            z, ladj = solve(field_and_trace, 0.0, 1.0, (x, jnp.zeros(())), (weights, probe))
            return ladj.sum() - 0.5 * jnp.sum(z**2)

        return jax.vmap(row)(x, probes)

    def sample(weights: Any, noise: Any, context: Any) -> Any:
        return jax.vmap(lambda z: solve(field, 1.0, 0.0, z, weights))(noise)

    weights = [jnp.asarray(parameter.detach()) for parameter in layer.ode.parameters()]
    return jitted_calls(case, weights, log_prob, sample)
