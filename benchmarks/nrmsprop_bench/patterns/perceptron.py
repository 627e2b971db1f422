"""The network and training methods of Mushgil et al. 2015, many runs at once."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import nrmsprop_optax as ours
from nrmsprop_bench.patterns.samples import Problem

Weights = list[tuple[jax.Array, jax.Array]]

RATES_TRIED = 5


@dataclass(frozen=True)
class Method:
    factory: Callable[[jax.Array], optax.GradientTransformation]
    central_rate: float
    pattern_mode: bool = False
    """Update after every pattern, in a new order each epoch, instead of once an epoch."""

    @property
    def rates(self) -> np.ndarray:
        return self.central_rate * np.logspace(-1, 1, RATES_TRIED)


_backpropagation = functools.partial(optax.sgd, momentum=0.9)

METHODS = {
    "BP, pattern mode": Method(_backpropagation, 0.3, pattern_mode=True),
    "BP, batch mode": Method(_backpropagation, 3.0),
    "rprop-": Method(functools.partial(ours.rprop, variant="rprop-"), 0.1),
    "rprop+": Method(functools.partial(ours.rprop, variant="rprop+"), 0.1),
    "irprop-": Method(functools.partial(ours.rprop, variant="irprop-"), 0.1),
    "irprop+": Method(functools.partial(ours.rprop, variant="irprop+"), 0.1),
    "optax.rprop": Method(optax.rprop, 0.1),
    "nrmsprop": Method(ours.nrmsprop, 0.3),
}


class Outcome(NamedTuple):
    """For each run: the error after 0, 1, … epochs, and the accuracies where it stopped."""

    errors: Any
    train_accuracy: Any
    test_accuracy: Any


def hidden_units(features: int) -> int:
    return features // 2 + 1


def initial_weights(key: jax.Array, features: int, classes: int) -> Weights:
    sizes = (features, hidden_units(features), classes)
    layers = [
        jax.random.uniform(layer_key, (inputs + 1, outputs), minval=-0.5, maxval=0.5)
        for layer_key, inputs, outputs in zip(jax.random.split(key), sizes, sizes[1:], strict=False)
    ]
    return [(layer[1:], layer[0]) for layer in layers]


def outputs(weights: Weights, x: jax.Array, offset: jax.typing.ArrayLike = 0.0) -> jax.Array:
    for kernel, bias in weights:
        x = ours.flat_spot_sigmoid(x @ kernel + bias, offset)
    return x


def _train_one(
    method: Method,
    epochs: int,
    problem: Problem,
    seed: jax.Array,
    rate: jax.Array,
    offset: jax.Array,
    target: jax.Array,
) -> Outcome:
    inputs, targets = problem.train_inputs, problem.train_targets
    classes = targets.shape[1]
    optimizer = optax.with_extra_args_support(method.factory(rate))
    weights_key, order_key = jax.random.split(jax.random.key(seed))

    def loss(weights: Weights, x: jax.Array, y: jax.Array) -> jax.Array:
        """Half the summed squared error of a mean pattern, whose gradient is the delta rule."""
        return jnp.mean(jnp.sum(optax.l2_loss(outputs(weights, x, offset), y), axis=-1))

    def step(carry: tuple[Weights, Any], batch: Any) -> tuple[tuple[Weights, Any], jax.Array]:
        weights, state = carry
        value, grads = jax.value_and_grad(loss)(weights, *batch)
        updates, state = optimizer.update(grads, state, weights, value=value)
        return (optax.apply_updates(weights, updates), state), value

    def epoch(carry: tuple[Weights, Any], number: jax.Array) -> tuple[Any, jax.Array]:
        if method.pattern_mode:
            value = loss(carry[0], inputs, targets)
            order = jax.random.permutation(jax.random.fold_in(order_key, number), len(inputs))
            after, _ = jax.lax.scan(
                lambda c, row: step(c, (inputs[row], targets[row])), carry, order
            )
        else:
            after, value = step(carry, (inputs, targets))
        error = 2 * value / classes  # The mean squared error, before this epoch's updates.
        stop = (error <= target) | (number == epochs)
        return (optax.tree.where(stop, carry[0], after[0]), after[1]), error

    start = initial_weights(weights_key, inputs.shape[1], classes)
    (weights, _), errors = jax.lax.scan(
        epoch, (start, optimizer.init(start)), jnp.arange(epochs + 1)
    )

    def accuracy(x: jax.Array, y: jax.Array) -> jax.Array:
        return jnp.mean(outputs(weights, x).argmax(axis=-1) == y.argmax(axis=-1))

    return Outcome(
        errors, accuracy(inputs, targets), accuracy(problem.test_inputs, problem.test_targets)
    )


@functools.cache
def _vectorised(method: Method, epochs: int, problem_axis: int | None) -> Any:
    one = functools.partial(_train_one, method, epochs)
    return jax.jit(jax.vmap(one, in_axes=(problem_axis, 0, 0, None, None)))


def train(
    method: Method,
    problem: Problem,
    seeds: np.ndarray,
    rates: np.ndarray,
    offset: float,
    target: float,
    epochs: int,
) -> tuple[Outcome, float]:
    """Trains one network for each seed and rate, and gives the seconds of one run's epoch.

    `problem` is shared by all runs, or has a leading axis of runs.
    """
    function = _vectorised(method, epochs, 0 if problem.train_inputs.ndim == 3 else None)
    arguments = (problem, seeds.astype(np.uint32), rates.astype(np.float32), offset, target)
    compiled = function.lower(*arguments).compile()
    start = time.perf_counter()
    outcome: Outcome = jax.device_get(compiled(*arguments))
    return outcome, (time.perf_counter() - start) / outcome.errors.size
