"""An optimizer on one workload: its layout, its decay and its schedule."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike

from nrmsprop_bench.errors import blamed_on, require
from nrmsprop_bench.optimizers import schedules
from nrmsprop_bench.optimizers.known import OPTIMIZERS, find
from nrmsprop_bench.records import RunConfig
from nrmsprop_bench.workload import Workload

OUTER_LAYERS = "outer_layers_on_adamw"
_CHANGE = re.compile(r"\w+=(?:(-?[\d.]+(?:e-\d+)?|True|False|None)|[A-Za-z]\w*)")


class Knobs(NamedTuple):
    """The numbers that differ between runs which can share a compiled step."""

    rate: ArrayLike
    decay: ArrayLike
    steps: Any
    epochs: Any = 1.0


def arguments_of(form: str | None) -> dict[str, Any]:
    """The arguments that a form sets by name."""
    changes = filter(None, map(_CHANGE.fullmatch, (form or "").split("+")))
    pairs = ((match[0].split("="), match[1]) for match in changes)
    return {
        name: ast.literal_eval(text) if is_literal else text for (name, text), is_literal in pairs
    }


class Contender:
    """`params` holds the shapes of the workload's trained parameters.

    `tune` also tries the values in `search`. `custom` is the user's own schedule.
    """

    def __init__(
        self,
        name: str,
        spec: str | Callable[..., Any],
        workload: Workload,
        params: Any,
        search: Mapping[str, Sequence[Any]] | None = None,
        custom: schedules.Factor | None = None,
    ) -> None:
        found = find(spec)
        self.name, self.first_rate, self.factory = name, found.rate, found.factory
        self.workload, self.custom, self._params = workload, custom, params
        given = found.given
        for argument in ("learning_rate", "weight_decay"):
            require(
                argument not in given,
                f"{name} sets {argument}, which the study sets for every optimizer. "
                f"Pass it as --{argument.replace('_', '-')}.",
            )
        with blamed_on(f"Cannot use the optimizer {name}"):
            self._takes = inspect.signature(found.factory).parameters.keys() - given.keys()
            self.takes_decay = "weight_decay" in self._takes
            self.schedules_itself, self.warms_up = found.schedules_itself, found.warms_up
            is_endless = "steps" in given and given["steps"] is None
            self.takes_epochs = "epochs" in self._takes and not is_endless
            takes_layout = workload.layout and "weight_dimension_numbers" in self._takes
            self.layout = workload.layout(params) if workload.layout and takes_layout else None
            made = self._made(Knobs(found.rate, 0.0, 1000), None)
            require(
                isinstance(made, optax.GradientTransformation),
                f"{name} returned {type(made).__name__}, not an optax.GradientTransformation.",
            )
            is_known = isinstance(spec, str) and spec.partition("(")[0] in OPTIMIZERS
            self.decays_itself = self.schedules_itself or (
                self.takes_decay and (is_known or self._has_decoupled_decay())
            )
            own = [f"{key}={x}" for key, x in found.alternatives.items() if key not in given]
            outer = [OUTER_LAYERS] * bool(workload.outer_layers and "to_adamw" in self._takes)
            # What `tune` may change. A form is some of these, joined by `+`.
            self.changes = list(dict.fromkeys([*own, *outer, *self._checked(search or {})]))

    def _checked(self, search: Mapping[str, Sequence[Any]]) -> list[str]:
        require(not (search and self.schedules_itself), f"{self.name} is not searched.")
        taken = search.keys() & {"learning_rate", "weight_decay"}
        require(not taken, f"{', '.join(sorted(taken))} is searched already.")
        pairs = [(name, value) for name, values in search.items() for value in values]
        for name, value in pairs:
            require(
                arguments_of(f"{name}={value}") == {name: value},
                f"Cannot search {name}={value!r}. Give numbers, booleans or single words.",
            )
            self._made(Knobs(self.first_rate, 0.0, 1), f"{name}={value}")
        return [f"{name}={value}" for name, value in pairs]

    def build(self, knobs: Knobs, form: str | None = None) -> optax.GradientTransformationExtraArgs:
        """With decoupled decay: its own if that is what it has, or else added without state."""
        own = self.decays_itself
        made = self._made(knobs if own else knobs._replace(decay=0.0), form)
        inner = optax.with_extra_args_support(made)

        def update(grads: Any, state: Any, params: Any, **extra: Any) -> tuple[Any, Any]:
            updates, state = inner.update(grads, state, params, **extra)
            shrinkage = jnp.multiply(knobs.rate, knobs.decay)
            return optax.tree.add_scale(updates, -shrinkage, params), state

        return inner if own else optax.GradientTransformationExtraArgs(inner.init, update)

    def factor(self, schedule: str) -> schedules.Factor | None:
        """What scales its updates under the schedule of that name, if anything does."""
        return self.custom if schedule == "custom" else schedules.FACTORS.get(schedule)

    def ready(self, config: RunConfig, knobs: Knobs) -> optax.GradientTransformationExtraArgs:
        """All that a run does to a gradient, as one transformation."""
        limit, factor = self.workload.clip_norm, self.factor(config.schedule)
        parts = [optax.clip_by_global_norm(limit)] if limit else []
        parts.append(self.build(knobs, config.form))
        if factor:
            parts.append(
                optax.scale_by_schedule(lambda step: factor(step, jnp.asarray(knobs.steps)))
            )
        return optax.chain(*parts)

    def in_form(self, form: str | None) -> Callable[..., Any]:
        """Its function from a rate to a transformation, with the changes of `form`."""
        arguments, outer = arguments_of(form), self.workload.outer_layers
        if outer and OUTER_LAYERS in (form or ""):
            arguments["to_adamw"] = outer(self._params)
        return functools.partial(self.factory, **arguments)

    def _made(self, knobs: Knobs, form: str | None) -> Any:
        arguments = {} if self.layout is None else {"weight_dimension_numbers": self.layout}
        if self.takes_epochs and "epochs" not in arguments_of(form):
            arguments["epochs"] = knobs.epochs
        if self.takes_decay and not self.schedules_itself:
            arguments["weight_decay"] = knobs.decay
        return self.in_form(form)(*self.first_arguments(knobs), **arguments)

    def first_arguments(self, knobs: Knobs) -> list[ArrayLike]:
        """The rate, or the run's length unless that is set, as in `nrmsprop_auto(steps=None)`."""
        length = [knobs.steps] * ("steps" in self._takes)
        return length if self.schedules_itself else [knobs.rate, *length * self.warms_up]

    def constants(self, knobs: Knobs) -> Knobs | None:
        """The knobs that it reads, if they cannot be arguments of a compiled step."""
        if self._is_traceable:
            return None
        knobs = knobs if self.takes_epochs else knobs._replace(epochs=1.0)
        return knobs if self.schedules_itself else knobs._replace(steps=0)

    @functools.cached_property
    def _is_traceable(self) -> bool:
        def step(knobs: Knobs, params: Any) -> Any:
            optimizer = self.build(knobs)
            return optimizer.update(params, optimizer.init(params), params, value=knobs.rate)[0]

        try:
            jax.eval_shape(step, Knobs(1.0, 1.0, 1), self._params)
        except Exception:  # What Python does with a tracer in place of a number varies.
            return False
        return True

    def _has_decoupled_decay(self) -> bool:
        """Whether its `weight_decay` takes rate · decay off each weight that it does not mask.

        In `optax.adadelta` and `optax.lamb`, for instance, that argument means something else.
        """
        rate, decay = 0.125, 0.5

        def first_update(strength: float, params: Any, grads: Any) -> Any:
            optimizer = optax.with_extra_args_support(self._made(Knobs(rate, strength, 1), None))
            return optimizer.update(grads, optimizer.init(params), params, value=1.0)[0]

        @jax.jit
        def effects() -> list[jax.Array]:
            params = optax.tree.ones_like(self._params)
            grads = optax.tree.random_like(jax.random.key(0), params)
            both = [first_update(strength, params, grads) for strength in (0.0, decay)]
            return [x / (rate * decay) for x in jax.tree.leaves(optax.tree.sub(*both))]

        shrinks = [np.asarray(effect, complex) for effect in effects()]
        decayed = [np.allclose(x, 1, atol=0.02) for x in shrinks if x.any()]
        return bool(decayed) and all(decayed)
