"""The cost of an optimizer's update, alone."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import nrmsprop_optax as ours
from nrmsprop_bench.timing import clock, pytorch

Shapes = Sequence[tuple[int, ...]]

OPTIMIZERS = {
    "optax.adam": optax.adam(1e-3),
    "optax.nadam": optax.nadam(1e-3),
    "optax.adabelief(nesterov=True)": optax.adabelief(1e-3, nesterov=True),
    "nrmsprop": ours.nrmsprop(1e-3),
    "optax.rprop": optax.rprop(0.01),
    "rprop": ours.rprop(0.01),
}
_COLUMNS = 1000


def large_leaves(parameters: int) -> Shapes:
    return [(max(1, parameters // (4 * _COLUMNS)), _COLUMNS)] * 4


def small_leaves(count: int) -> Shapes:
    """Matrices and vectors in turn, of 50 shapes in all."""
    widths = (32 + 4 * (index // 2 % 25) for index in range(count))
    return [(width,) if index % 2 else (64, width) for index, width in enumerate(widths)]


def lowered(optimizer: optax.GradientTransformation, params: Any, state: Any = None) -> Any:
    """The update and `apply_updates`, with the parameters and the state donated."""

    def step(params: Any, state: Any, grads: Any) -> tuple[Any, Any]:
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state

    state = jax.eval_shape(optimizer.init, params) if state is None else state
    return jax.jit(step, donate_argnums=(0, 1)).lower(params, state, params)


def _compiled(optimizer: optax.GradientTransformation, params: Any, state: Any = None) -> Any:
    return lowered(optimizer, params, state).compile()


class Update:
    def __init__(self, optimizer: optax.GradientTransformation, gradients: Sequence[Any]) -> None:
        self._gradients = itertools.cycle(gradients)
        self._params = jax.tree.map(jnp.copy, gradients[0])
        self.state = optimizer.init(self._params)
        self.compiled = _compiled(optimizer, self._params, self.state)
        self.state_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(self.state))
        self.temporary_bytes = self.compiled.memory_analysis().temp_size_in_bytes

    def __call__(self, count: int = 1) -> None:
        """As in a training loop, the host waits only after the last."""
        for gradient in itertools.islice(self._gradients, count):
            self._params, self.state = self.compiled(self._params, self.state, gradient)
        jax.block_until_ready((self._params, self.state))


def random_gradients(shapes: Shapes) -> list[list[np.ndarray]]:
    """Two sets, used in turn, so that Rprop sees both flips and agreements."""
    rng = np.random.default_rng(0)
    return [[rng.standard_normal(shape, np.float32) for shape in shapes] for _ in range(2)]


def _stream(arrays: Any) -> Callable[[], None]:
    """Reads and writes every value once, in place: the most that the memory can do."""
    negate = jax.jit(functools.partial(jax.tree.map, jnp.negative), donate_argnums=0)
    held = [jax.tree.map(jnp.copy, arrays)]
    return lambda: held.append(jax.block_until_ready(negate(held.pop())))


def measure(
    shapes: Shapes, rounds: int, names: Sequence[str] = tuple(OPTIMIZERS), with_torch: bool = True
) -> dict[str, Any]:
    """Times the optimizers on one tree, in turns with a pass over as many bytes as Adam holds."""
    parameters = sum(map(math.prod, shapes))
    on_host = random_gradients(shapes)
    gradients = jax.device_put(on_host)
    updates: dict[str, Any] = {name: Update(OPTIMIZERS[name], gradients) for name in names}
    peers = pytorch.updates(on_host) if with_torch and pytorch.is_usable() else {}
    actions: Mapping[str, Callable[[], object]] = {
        **updates,
        **peers,
        "stream": _stream(gradients * 2),
    }
    times = clock.interleaved(actions, rounds, calls=max(1, min(20, 10**7 // parameters)))
    stream_seconds = float(np.median(times.pop("stream")))
    return {
        "parameters": parameters,
        "leaves": len(shapes),
        "stream_bytes_per_second": 2 * 4 * 4 * parameters / stream_seconds,
        "optimizers": {
            name: {
                "seconds": times[name],
                "state_bytes": update.state_bytes,
                "temporary_bytes": getattr(update, "temporary_bytes", None),
            }
            for name, update in {**updates, **peers}.items()
        },
    }


def compile_seconds(
    shapes: Shapes, rounds: int, optimizers: Mapping[str, Any] = OPTIMIZERS
) -> dict[str, list[float]]:
    """Tracing and compiling from cold caches."""
    params = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    times: dict[str, list[float]] = {name: [] for name in optimizers}
    for _ in range(rounds):
        for name, optimizer in optimizers.items():
            jax.clear_caches()
            times[name].append(clock.seconds(functools.partial(_compiled, optimizer, params)))
    return times
