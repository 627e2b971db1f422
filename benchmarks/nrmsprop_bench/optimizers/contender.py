"""An optimizer on one workload: its layout, its decay and its schedule."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.typing import ArrayLike

from nrmsprop_bench.errors import blamed_on, require
from nrmsprop_bench.optimizers.known import OPTIMIZERS, find
from nrmsprop_bench.records import RunConfig
from nrmsprop_bench.workload import Workload

WARMUP_SHARE = 0.05
_OUTER_LAYERS = "outer_layers_on_adamw"


class Knobs(NamedTuple):
    """The numbers that differ between runs which can share a compiled step."""

    rate: ArrayLike
    decay: ArrayLike
    warmup_steps: ArrayLike
    total_steps: ArrayLike

    @classmethod
    def of(cls, config: RunConfig, steps: int) -> "Knobs":
        return cls(config.learning_rate, config.weight_decay, int(WARMUP_SHARE * steps), steps)

    def cosine(self, step: jax.Array) -> jax.Array:
        """A linear warm-up, then a cosine to 0. Optax's schedule takes no traced length."""
        warmup = jnp.asarray(self.warmup_steps)
        fallen = (step - warmup) / (self.total_steps - warmup)
        return jnp.where(
            step < warmup, (step + 1) / (warmup + 1), jnp.cos(jnp.pi / 2 * fallen) ** 2
        )


class Contender:
    """`params` holds the shapes of the workload's trained parameters."""

    def __init__(
        self, name: str, spec: str | Callable[..., Any], workload: Workload, params: Any
    ) -> None:
        found = find(spec)
        self.name, self.first_rate = name, found.rate
        self._workload, self._params, self._factory = workload, params, found.factory
        given = getattr(found.factory, "keywords", {})
        self._alternatives = {
            f"{name}={value}": {name: value}
            for name, value in found.alternatives.items()
            if name not in given
        }
        for argument in ("learning_rate", "weight_decay"):
            require(
                argument not in given,
                f"{name} sets {argument}, which the study sets for every optimizer. "
                f"Pass it as --{argument.replace('_', '-')}.",
            )
        with blamed_on(f"Cannot use the optimizer {name}"):
            self._takes = inspect.signature(found.factory).parameters.keys() - given.keys()
            self.layout = workload.layout and workload.layout(params)
            made = self._made(found.rate, 0.0, None)
            require(
                isinstance(made, optax.GradientTransformation),
                f"{name} returned {type(made).__name__}, not an optax.GradientTransformation.",
            )
            is_known = isinstance(spec, str) and spec.partition("(")[0] in OPTIMIZERS
            self.decays_itself = "weight_decay" in self._takes and (
                is_known or self._has_decoupled_decay()
            )

    @property
    def changes(self) -> list[str]:
        """What `tune` may change. A form is some of these, joined by `+`."""
        outer = self._workload.outer_layers and "to_adamw" in self._takes
        return [*self._alternatives, *[_OUTER_LAYERS] * bool(outer)]

    def build(
        self, rate: ArrayLike, decay: ArrayLike, form: str | None = None
    ) -> optax.GradientTransformationExtraArgs:
        """With decoupled decay: its own if that is what it has, or else added without state."""
        own = self.decays_itself
        inner = optax.with_extra_args_support(self._made(rate, decay if own else 0.0, form))

        def update(grads: Any, state: Any, params: Any, **extra: Any) -> tuple[Any, Any]:
            updates, state = inner.update(grads, state, params, **extra)
            return optax.tree.add_scale(updates, -jnp.multiply(rate, decay), params), state

        return inner if own else optax.GradientTransformationExtraArgs(inner.init, update)

    def in_form(self, form: str | None) -> Callable[..., Any]:
        """Its function from a rate to a transformation, with the changes of `form`."""
        outer = self._workload.outer_layers
        arguments: dict[str, Any] = {}
        for change in form.split("+") if form else ():
            if outer and change == _OUTER_LAYERS:
                arguments["to_adamw"] = outer(self._params)
            else:
                arguments |= self._alternatives[change]
        return functools.partial(self._factory, **arguments)

    def _made(self, rate: ArrayLike, decay: ArrayLike, form: str | None) -> Any:
        offered = {"weight_decay": decay, "weight_dimension_numbers": self.layout}
        arguments = {n: x for n, x in offered.items() if n in self._takes and x is not None}
        return self.in_form(form)(rate, **arguments)

    @functools.cached_property
    def is_traceable(self) -> bool:
        """Whether its rate and decay can be arguments of a compiled step."""

        def step(rate: jax.Array, decay: jax.Array, params: Any) -> Any:
            optimizer = self.build(rate, decay)
            return optimizer.update(params, optimizer.init(params), params, value=rate)[0]

        try:
            jax.eval_shape(step, 1.0, 1.0, self._params)
        except Exception:  # What Python does with a tracer in place of a number varies.
            return False
        return True

    def _has_decoupled_decay(self) -> bool:
        """Whether its `weight_decay` takes rate · decay off each weight that it does not mask.

        In `optax.adadelta` and `optax.lamb`, for instance, that argument means something else.
        """
        rate, decay = 0.125, 0.5

        def first_update(strength: float, params: Any, grads: Any) -> Any:
            optimizer = optax.with_extra_args_support(self._made(rate, strength, None))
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
