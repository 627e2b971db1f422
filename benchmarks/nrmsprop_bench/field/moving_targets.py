"""Jobs whose loss changes as they learn."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from nrmsprop_bench.field.job import Job, Maker, dense, forward, ring, squared_error, stepped


def gan() -> Job:
    """Each player has an optimizer. The score is a sliced Wasserstein distance to the ring."""
    steps = 2000

    def drawn(generator: Any, key: jax.Array, count: int = 64) -> Any:
        return forward(generator, jax.random.normal(key, (count, 4)))

    def surprise(critic: Any, points: Any, sign: int) -> Any:
        return jax.nn.softplus(-sign * forward(critic, points, jax.nn.leaky_relu)).mean()

    def train(make: Maker, key: jax.Array) -> Any:
        optimizer, keys = make(steps), jax.random.split(key, steps + 2)

        def play(players: Any, key: jax.Array) -> tuple[Any, None]:
            (generator, critic), own = players, jax.random.split(key, 3)
            real, fake = ring(own[0], 64), drawn(generator[0], own[1])
            critic = stepped(
                optimizer, lambda p: surprise(p, real, 1) + surprise(p, fake, -1), *critic
            )
            generator = stepped(
                optimizer, lambda p: surprise(critic[0], drawn(p, own[2]), 1), *generator
            )
            return (generator, critic), None

        networks = dense(keys[0], 4, 32, 32, 2), dense(keys[1], 2, 32, 32, 1)
        players = tuple((params, optimizer.init(params)) for params in networks)
        (generator, _), _ = jax.lax.scan(play, players, keys[2:])[0]
        angles = jnp.arange(16) * jnp.pi / 16
        slices = jnp.stack([jnp.cos(angles), jnp.sin(angles)])
        real, fake = (
            jnp.sort(x @ slices, 0) for x in (ring(key, 4096), drawn(generator, key, 4096))
        )
        return abs(real - fake).mean()

    return Job(train, 2e-4)


def dqn() -> Job:
    """Q-learning on a grid, with replay and a target network. The score is the values' error."""
    steps, side, discount, memory = 2000, 6, 0.9, 2048
    cells = jnp.stack(jnp.divmod(jnp.arange(side**2), side), 1)
    reached = (cells[:, None] + jnp.array([[0, 1], [1, 0], [0, -1], [-1, 0]])).clip(0, side - 1)
    following, distance = reached @ jnp.array([side, 1]), (side - 1 - reached).sum(-1)

    def values(network: Any) -> Any:
        return forward(network, cells / (side - 1) * 2 - 1)

    def explored(network: Any, key: jax.Array, count: int) -> Any:
        """Cells at random, and an action in each that is greedy half of the time."""
        cell, action, coin = jax.random.randint(key, (3, count), 0, jnp.c_[side**2, 4, 2].T)
        return jnp.stack([cell, jnp.where(coin, action, values(network)[cell].argmax(1))], 1)

    def train(make: Maker, key: jax.Array) -> Any:
        optimizer, keys = make(steps), jax.random.split(key, steps + 2)

        def learn(carry: Any, now: Any) -> tuple[Any, None]:
            (agent, target, replay), (act_key, batch_key) = carry, jax.random.split(now[1])
            replay = jax.lax.dynamic_update_slice_in_dim(
                replay, explored(agent[0], act_key, 4), 4 * now[0] % memory, 0
            )
            cell, action = jax.random.choice(batch_key, replay, (32,)).T
            later = discount * values(target)[following[cell, action]].max(1)
            wanted = jnp.where(distance[cell, action] == 0, 1, later)
            agent = stepped(
                optimizer, lambda p: squared_error(values(p)[cell, action], wanted), *agent
            )
            return (agent, optax.periodic_update(agent[0], target, now[0], 50), replay), None

        network = dense(keys[0], 2, 32, 32, 4)
        start = (network, optimizer.init(network)), network, explored(network, keys[1], memory)
        (network, _), *_ = jax.lax.scan(learn, start, (jnp.arange(steps), keys[2:]))[0]
        return squared_error(values(network), discount**distance)

    return Job(train, 1e-3)
