"""Helpers that drive a transformation through a list of gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import optax


def weights_like(gradient):
    """From 1 to 2. Weights that were all alike would seem to be held at the wall of a box."""
    ramp = 1 + np.arange(np.size(gradient)).reshape(np.shape(gradient)) / (np.size(gradient) + 1)
    return jnp.ones_like(gradient) * jnp.asarray(ramp, jnp.result_type(gradient))


def run(optimizer, gradients, params=None, values=None, update=None):
    """The updates for each gradient at fixed parameters, and the final state."""
    params = jax.tree.map(weights_like, gradients[0]) if params is None else params
    update = update or optimizer.update
    state, updates = optimizer.init(params), []
    for index, gradient in enumerate(gradients):
        value = jnp.float32(index % 3 if values is None else values[index])
        step, state = update(gradient, state, params, value=value)
        # With more CPU devices than cores, queued steps can starve each other's collectives.
        updates.append(jax.block_until_ready((step, state))[0])
    return updates, state


def train(optimizer, loss, params, steps):
    """The parameters after descending `loss(params, key)`, and every update."""

    def step(carry, key):
        params, state = carry
        updates, state = optimizer.update(jax.grad(loss)(params, key), state, params)
        return (optax.apply_updates(params, updates), state), updates

    keys = jax.random.split(jax.random.key(0), steps)
    (params, _), updates = jax.lax.scan(step, (params, optimizer.init(params)), keys)
    return params, updates


def descend(optimizer, gradient_of, params, steps, state=None):
    """Each step's weights, gradient and update, and the last state."""
    state, seen, update = state or optimizer.init(params), [], jax.jit(optimizer.update)
    for step in range(steps):
        gradient = gradient_of(params, step)
        updates, state = update(gradient, state, params)
        seen.append((params, gradient, updates))
        params = optax.apply_updates(params, updates)
    return *zip(*seen, strict=True), state


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def normal(shape, count, dtype=np.float32, seed=0):
    draws = np.random.default_rng(seed).normal(size=(2, count, *shape))
    values = draws[0] + 1j * draws[1] if np.issubdtype(dtype, np.complexfloating) else draws[0]
    return [jnp.asarray(value.astype(dtype)) for value in values]
