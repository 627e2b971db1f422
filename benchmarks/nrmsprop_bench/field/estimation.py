"""Jobs with few parameters, on scales that no initialiser chose."""

from typing import Any

import jax
import jax.numpy as jnp

from nrmsprop_bench.field.job import Job, constant, descent, squared_error


def gaussian() -> Job:
    """A mean of 15 and a deviation of 5, by maximum likelihood."""

    def loss(params: Any, key: jax.Array) -> Any:
        sample = 15 + 5 * jax.random.normal(key, (64,))
        return -jax.scipy.stats.norm.logpdf(sample, params[0], jnp.exp(params[1])).mean()

    return descent(lambda key: (jnp.zeros([]), jnp.zeros([])), loss, 3000, 0.1)


def variational() -> Job:
    """A full-rank Gaussian is fitted to a narrow, distant one. The score is their divergence."""
    centre, whitener = 3 * constant(0, 12), 4 * jnp.eye(12) + jnp.tril(constant(1, 12, 12), -1)

    def root(params: Any) -> Any:
        return jnp.tril(params["lower"], -1) + jnp.diag(jnp.exp(params["log_diagonal"]))

    def loss(params: Any, key: jax.Array) -> Any:
        draws = params["mean"] + jax.random.normal(key, (8, 12)) @ root(params).T
        return jnp.sum(((draws - centre) @ whitener.T) ** 2) / 16 - params["log_diagonal"].sum()

    def divergence(params: Any) -> Any:
        spread, offset = whitener @ root(params), whitener @ (params["mean"] - centre)
        return (jnp.sum(spread**2) + offset @ offset - 12) / 2 - jnp.log(jnp.diag(spread)).sum()

    start = {"mean": jnp.zeros(12), "log_diagonal": jnp.zeros(12), "lower": jnp.zeros((12, 12))}
    return descent(lambda key: start, loss, 2000, 1e-2, divergence)


def raw_constants() -> Job:
    """An epidemic's three constants, of 0.0003, 0.1 and 1,000, from its curve."""

    def infected(params: Any) -> Any:
        def day(counts: Any, _: None) -> tuple[Any, Any]:
            caught = params["catching"] * counts[0] * counts[1]
            return counts + jnp.array([-caught, caught - params["healing"] * counts[1]]), counts[1]

        return jax.lax.scan(day, jnp.array([params["people"], 5.0]), length=80)[1]

    def init(key: jax.Array) -> Any:
        guess = jnp.array([2e-4, 0.15, 1.3e3]) * jax.random.uniform(key, (3,), minval=0.9)
        return dict(zip(("catching", "healing", "people"), guess, strict=True))

    seen = infected({"catching": 3e-4, "healing": 0.1, "people": 1e3})
    return descent(init, lambda params, key: squared_error(infected(params), seen), 1000, 1e-5)


def cliff() -> Job:
    """A long, even slope that ends in an exponential wall."""

    def loss(w: Any, key: jax.Array) -> Any:
        return jnp.exp(5 * (w - 10)) - w + 10

    return descent(lambda key: jax.random.normal(key) / 10, loss, 2000, 1e-2)


def factorisation() -> Job:
    """Noisy ratings of rank 6. It starts at a saddle, and a batch touches few rows."""
    users, items = constant(0, 600, 6), constant(1, 200, 6)

    def init(key: jax.Array) -> Any:
        return jnp.split(0.05 * jax.random.normal(key, (800, 12)), [600])

    def loss(factors: Any, key: jax.Array) -> Any:
        pair_key, noise_key = jax.random.split(key)
        user, item = (jax.random.uniform(pair_key, (2, 256)) ** 2 * jnp.c_[600, 200].T).astype(int)
        rating = 0.3 * (users[user] * items[item]).sum(1) + jax.random.normal(noise_key, (256,)) / 2
        return squared_error((factors[0][user] * factors[1][item]).sum(1), rating)

    return descent(init, loss, 1000, 1e-2)
