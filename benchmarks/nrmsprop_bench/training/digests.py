"""Digests of what a workload and an optimizer compute. Tracing them also finds their mistakes."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.extend.core import Literal

from nrmsprop_bench.errors import blamed_on
from nrmsprop_bench.optimizers import Contender, Knobs
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.training.model import Model, Variables
from nrmsprop_bench.training.packing import Packing
from nrmsprop_bench.workload import DEVICE_AXIS

_SMALL_BYTES = 32
_SOME_STEPS = 1000
_TRACERS = ("nrmsprop-optax", "jax", "optax", "flax")
_SYMBOL = r'@("[^"]*"|[\w.$]+)'
_FUNCTION = re.compile(rf"^  func\.func \w+ {_SYMBOL}(.*?)^  }}", re.MULTILINE | re.DOTALL)
_CALLEE = re.compile(f"(?<!custom_call ){_SYMBOL}")


def versions() -> str:
    """The packages whose upgrade changes a trace, even where the mathematics stays."""
    return ", ".join(f"{name} {metadata.version(name)}" for name in _TRACERS)


def of_workload(model: Model, splits: Mapping[str, OnDemand], size: int) -> tuple[str, list[str]]:
    """Its digest at a batch of `size`, and the names of the figures that training gives."""
    workload, key = model.workload, jax.random.key(0)
    figures: list[str] = []

    def batch_of(split: OnDemand) -> Any:
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype),
            jax.eval_shape(lambda batch: batch, split.make(split.rows[:1])),
        )

    def training(variables: Variables, batch: Any, key: jax.Array) -> Any:
        batch = model.augmented(batch, key, jnp.arange(size))

        def loss(params: Any) -> tuple[jax.Array, Any]:
            outputs = model.outputs(variables._replace(params=params), batch, key)
            figures[:] = outputs.metrics
            return outputs.loss.mean(), outputs

        # A `stop_gradient` or a `custom_vjp` changes the training, and leaves the outputs alone.
        results = jax.grad(loss, has_aux=True)(variables.params)
        return results, workload.settle and model.settled(variables, batch)

    outer = workload.outer_layers and jax.tree.leaves(workload.outer_layers(model.shapes.params))
    programs = [repr((workload.metric, workload.clip_norm, outer)), _program(model.init, key)]
    programs += map(_content, jax.tree.leaves(workload.frozen))
    for name, split in splits.items():
        with blamed_on(f"The workload's loss failed on the {name} split"):
            if name == "train":
                programs.append(_program(training, model.shapes, batch_of(split), key))
            else:
                programs.append(_program(model.outputs, model.shapes, batch_of(split), None))
    return _digest(programs), figures


def of_optimizer(contender: Contender, params: Any, rate: float, decay: float) -> str:
    def step(params: Any, grads: Any, value: jax.Array) -> Any:
        optimizer = contender.build(Knobs(rate, decay, _SOME_STEPS))
        state = optimizer.init(params)
        updates, after = optimizer.update(grads, state, params, value=value)
        if custom := contender.custom:
            updates = optax.tree.scale(custom(value.astype(int), jnp.asarray(_SOME_STEPS)), updates)
        return optax.apply_updates(params, updates), state, after

    with blamed_on(f"The optimizer {contender.name} cannot take a step from a gradient and a loss"):
        return _digest([_program(step, params, params, np.float32(0))])


def _program(function: Callable[..., Any], *arguments: Any) -> str:
    """StableHLO, which holds no source lines, and the constants. Any host gives the same."""

    def program(*arguments: Any) -> Any:
        on_one_device: Any = jax.vmap(
            lambda: Packing.pack(function(*arguments)), axis_name=DEVICE_AXIS, axis_size=1
        )
        return on_one_device()

    traced = jax.jit(program).trace(*arguments)
    text = _without_names(traced.lower(lowering_platforms=("cpu",)).as_text())
    # JAX passes large constants as arguments, which leaves their values out of the text.
    constants = map(np.asarray, Packing.pack(list(_constants(traced.jaxpr))))
    return text + "".join(_content(x) for x in constants if x.nbytes > _SMALL_BYTES)


def _without_names(module: str) -> str:
    """Each function goes by its digest. JAX numbers and repeats them by what its caches hold."""
    bodies = dict(_FUNCTION.findall(module))

    @functools.cache
    def of(name: str) -> str:
        return _digest([_CALLEE.sub(lambda x: of(x[1]) if x[1] in bodies else x[0], bodies[name])])

    return of("main")


def _content(array: Any) -> str:
    return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()


def _constants(jaxpr: Any) -> Iterator[Any]:
    yield from getattr(jaxpr, "consts", ())
    for equation in jaxpr.eqns:
        yield from (each.val for each in equation.invars if isinstance(each, Literal))
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from _constants(inner)


def _digest(programs: list[str]) -> str:
    return hashlib.sha256("".join(programs).encode()).hexdigest()[:16]
