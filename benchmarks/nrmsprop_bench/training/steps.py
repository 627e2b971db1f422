"""The pmapped training and scoring steps, the same for every kind of device."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nrmsprop_bench.optimizers import Contender, Knobs
from nrmsprop_bench.training.batches import Batch
from nrmsprop_bench.training.model import Model, Variables
from nrmsprop_bench.training.packing import Packing
from nrmsprop_bench.workload import DEVICE_AXIS
from nrmsprop_optax import averaged_params

Arrays = list[Any]
"""A packed `TrainState`."""


class TrainState(NamedTuple):
    """All that a run carries from step to step. Checkpoints store it under these names."""

    params: Any
    fixed: Any
    model_state: Any
    optimizer: optax.OptState
    key: jax.Array
    step: jax.Array

    def variables(self, frozen: Any) -> Variables:
        return Variables(self.params, self.fixed, self.model_state, frozen)

    def scored(self, frozen: Any) -> Variables:
        """An optimizer with no schedule trains at one point, and gives its result at another."""
        params, kind = averaged_params(self.optimizer, self.params), optax.contrib.ScheduleFreeState
        for node in jax.tree.leaves(self.optimizer, is_leaf=lambda node: isinstance(node, kind)):
            if isinstance(node, kind):
                params = optax.contrib.schedule_free_eval_params(node, params)
        return self.variables(frozen)._replace(params=params)


def replicate(tree: Any, devices: tuple[Any, ...]) -> Any:
    copies = len(devices) // jax.process_count()
    return _placer(devices)(jax.tree.map(lambda x: np.stack([np.asarray(x)] * copies), tree))


@functools.cache
def _placer(devices: tuple[Any, ...]) -> Any:
    # The axis name is part of an array's sharding: under another, `train` would compile again.
    return jax.pmap(lambda tree: tree, DEVICE_AXIS, devices=devices)


class Steps:
    """The compiled steps of one model and optimizer, for any seed and length.

    They serve any rate and decay too, unless the optimizer needs those as `constants`. Each takes
    `frozen`, the workload's frozen arrays on the devices, as its last argument.
    """

    def __init__(
        self,
        model: Model,
        contender: Contender,
        devices: tuple[Any, ...],
        frozen: Any,
        schedule: str = "constant",
        form: str | None = None,
        constants: Knobs | None = None,
    ) -> None:
        self.model, self.contender, self.devices, self.frozen = model, contender, devices, frozen
        self._schedule, self._form, self._constants = schedule, form, constants
        self.initial_state = jax.jit(self._initial_state)
        self.shapes = self.initial_state.eval_shape(np.uint32(0), Knobs(0.0, 0.0, 1))
        self.train = jax.pmap(self._train, DEVICE_AXIS, devices=devices, donate_argnums=(0, 1))
        self.evaluate = jax.pmap(self._evaluate, DEVICE_AXIS, devices=devices)
        self.statistics = jax.pmap(self._statistics, DEVICE_AXIS, devices=devices)

    def replicate(self, tree: Any) -> Any:
        return replicate(tree, self.devices)

    def _optimizer(self, knobs: Knobs) -> optax.GradientTransformationExtraArgs:
        return self.contender.build(self._constants or knobs, self._form)

    def _initial_state(self, seed: jax.Array, knobs: Knobs) -> Arrays:
        weights_key, training_key = jax.random.split(jax.random.key(seed))
        params, fixed, model_state, _ = self.model.init(weights_key)
        optimizer, step = self._optimizer(knobs).init(params), jnp.zeros([], jnp.int32)
        state = TrainState(params, fixed, model_state, optimizer, training_key, step)
        self.packing = Packing(state)
        return self.packing.pack(state)

    def _train(
        self, arrays: Arrays, totals: dict[str, jax.Array], batch: Batch, knobs: Knobs, frozen: Any
    ) -> tuple[Arrays, dict[str, jax.Array]]:
        """Also adds the batch's figures to `totals`, and its size under the empty name."""
        state: TrainState = self.packing.unpack(arrays)
        key, step_key = jax.random.split(state.key)
        examples = self.model.augmented(batch.examples, step_key, batch.rows)
        # Counted from the top, so that no device's key is also a row's.
        loss_key = jax.random.fold_in(step_key, ~jax.lax.axis_index(DEVICE_AXIS).astype("uint32"))
        count = _sum_over_devices(batch.weights.sum())

        def share_of_mean_loss(params: Any) -> tuple[jax.Array, tuple[Any, Any]]:
            outputs = self.model.outputs(
                state.variables(frozen)._replace(params=params), examples, loss_key
            )
            sums = {name: (x * batch.weights).sum() for name, x in outputs.metrics.items()}
            return sums["loss"] / count, (sums, outputs.state)

        grads, (sums, model_state) = jax.grad(share_of_mean_loss, has_aux=True)(state.params)
        grads, sums = _sum_over_devices((jax.tree.map(jnp.conj, grads), sums))
        if limit := self.model.workload.clip_norm:
            grads, _ = optax.clip_by_global_norm(limit).update(grads, optax.EmptyState())
        updates, optimizer = self._optimizer(knobs).update(
            grads, state.optimizer, state.params, value=sums["loss"] / count
        )
        if factor := self.contender.factor(self._schedule):
            # Scaling the finished update gives every optimizer the same schedule, Rprop included.
            updates = optax.tree.scale(factor(state.step, jnp.asarray(knobs.steps)), updates)
        params, model_state = optax.apply_updates(state.params, updates), _shared(model_state)
        after = TrainState(params, state.fixed, model_state, optimizer, key, state.step + 1)
        sums[""] = count
        return self.packing.pack(after), {name: totals[name] + sums[name] for name in totals}

    def _evaluate(self, arrays: Arrays, settled: Arrays | None, batch: Batch, frozen: Any) -> Any:
        """Each example's figures and classes, from all devices."""
        variables = self.packing.unpack(arrays).scored(frozen)
        if settled is not None:
            variables = variables._replace(state=Packing(variables.state).unpack(settled))
        outputs = self.model.outputs(variables, batch.examples, None)
        return jax.lax.all_gather((outputs.metrics, outputs.classes), DEVICE_AXIS, tiled=True)

    def _statistics(self, arrays: Arrays, batch: Batch, frozen: Any) -> Arrays:
        state: TrainState = self.packing.unpack(arrays)
        examples = self.model.augmented(batch.examples, state.key, batch.rows)
        return Packing.pack(_shared(self.model.settled(state.scored(frozen), examples)))


def _sum_over_devices(tree: Any) -> Any:
    if jax.lax.axis_size(DEVICE_AXIS) == 1:
        return tree  # XLA would still copy every gradient.
    return jax.lax.psum(tree, DEVICE_AXIS)


def _shared(model_state: Any) -> Any:
    """The mean over devices. Replicas that drifted apart could not resume from one copy."""

    def mean(x: jax.Array) -> jax.Array:
        if not jnp.issubdtype(x.dtype, jnp.inexact):
            return x
        shared: jax.Array = _sum_over_devices(x) / jax.lax.axis_size(DEVICE_AXIS)
        return shared

    return jax.tree.map(mean, model_state)


def first_replica(tree: Any) -> Any:
    """A host copy of a replicated tree. Unlike a view, it leaves the buffers free to donate."""
    return jax.tree.map(lambda x: np.array(x.addressable_shards[0].data).reshape(x.shape[1:]), tree)
