"""The optimizers that the studies know by name. Add one to `OPTIMIZERS`."""

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import optax

import nrmsprop_optax as ours
from nrmsprop_bench import imports
from nrmsprop_bench.errors import UserError, look_up
from nrmsprop_bench.optimizers.muon import muon
from nrmsprop_bench.optimizers.soap import soap
from nrmsprop_bench.optimizers.unscheduled import prodigy, schedule_free_adamw


@dataclass(frozen=True)
class Optimizer:
    """A function from a rate to a transformation, and what `tune` tries with it.

    The search starts at `rate`, and tries each of the `alternatives` to the default arguments.
    A function whose first parameter is named `steps` gets the run's length in place of a rate.
    One that `warms_up` gets that length after its rate, and no schedule.
    """

    factory: Callable[..., optax.GradientTransformation]
    rate: float = 3e-3
    alternatives: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    warms_up: bool = False

    @property
    def given(self) -> Mapping[str, Any]:
        """The arguments that are already set."""
        return getattr(self.factory, "keywords", {})

    @property
    def schedules_itself(self) -> bool:
        return next(iter(inspect.signature(self.factory).parameters), None) == "steps"


# Defaults that were chosen for long runs would handicap a rival in short ones.
_SHORT_MEMORY = {"b2": 0.95}


OPTIMIZERS = {
    "nrmsprop": Optimizer(ours.nrmsprop, alternatives=_SHORT_MEMORY),
    "nrmspropw": Optimizer(ours.nrmspropw, alternatives=_SHORT_MEMORY),
    "nrmsprop_soap": Optimizer(ours.nrmsprop_soap, 6e-3),
    "nrmsprop_auto": Optimizer(ours.nrmsprop_auto),
    "nrmsprop_as_printed": Optimizer(ours.nrmsprop_as_printed, 3e-4),
    "nrmsprop_as_printed_powers": Optimizer(
        functools.partial(ours.nrmsprop_as_printed, decay_powers=True), 3e-5
    ),
    "rprop": Optimizer(ours.rprop, 1e-3),
    "minibatch_rprop": Optimizer(ours.minibatch_rprop, 1e-3),
    "adam": Optimizer(optax.adam, alternatives=_SHORT_MEMORY),
    "adamw": Optimizer(optax.adamw, alternatives=_SHORT_MEMORY),
    "nadamw": Optimizer(optax.nadamw, alternatives=_SHORT_MEMORY),
    "adabelief": Optimizer(optax.adabelief, alternatives=_SHORT_MEMORY),
    # Under the root, Optax's eps puts a floor of 1e-4 on the denominator.
    "rmsprop": Optimizer(functools.partial(optax.rmsprop, eps_in_sqrt=False), 1e-3),
    "sgd": Optimizer(functools.partial(optax.sgd, momentum=0.9), 0.1),
    "muon": Optimizer(muon, 6e-3, {"beta": 0.9, "ns_coeffs": "dion"}),
    "soap": Optimizer(soap, alternatives={"b1": 0.9}),
    "prodigy": Optimizer(prodigy),
    "schedule_free_adamw": Optimizer(schedule_free_adamw, 6e-3, _SHORT_MEMORY, warms_up=True),
}


def find(spec: str | Callable[..., Any]) -> Optimizer:
    """A function, or a name or `module:function` with any `(argument=literal, ...)` after it."""
    if callable(spec):
        return Optimizer(spec)
    name, bracket, rest = (part.strip() for part in str(spec).partition("("))
    if ":" in name:
        found = Optimizer(imports.resolve("optimizer", name))
    else:
        found = look_up("optimizer", name, OPTIMIZERS, ["module:function"])
    arguments = _literals(spec, rest) if bracket else {}
    return dataclasses.replace(found, factory=functools.partial(found.factory, **arguments))


def _literals(spec: str, text: str) -> dict[str, Any]:
    try:
        match ast.parse(f"f({text}", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                arguments = {k.arg: ast.literal_eval(k.value) for k in keywords if k.arg}
                if len(arguments) == len(keywords):
                    return arguments
    except (SyntaxError, ValueError, TypeError):
        pass
    raise UserError(
        f"Cannot read the arguments of {spec!r}. Give each once, by name and as a literal: "
        "'nrmsprop_soap(b2=0.99, nesterov=False)'."
    )
