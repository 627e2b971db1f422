"""A run's optimizer as Python code, for its user to paste."""

import sys
from typing import Any

from nrmsprop_bench.optimizers.contender import OUTER_LAYERS, Contender, Knobs, arguments_of
from nrmsprop_bench.optimizers.schedules import warm_up_steps
from nrmsprop_bench.records import RunConfig


def code(contender: Contender, config: RunConfig, knobs: Knobs) -> str | None:
    """It does what `contender.ready` does. A lambda or a user's own schedule has no such code."""
    factory = getattr(contender.factory, "func", contender.factory)
    fixed = getattr(contender.factory, "keywords", {})
    module = _home(factory)
    if module is None or config.schedule == "custom" or not all(map(_is_literal, fixed.values())):
        return None
    rate, decay = config.learning_rate, config.weight_decay
    arguments = {name: repr(value) for name, value in (fixed | arguments_of(config.form)).items()}
    if contender.takes_decay and not contender.schedules_itself:
        arguments["weight_decay"] = repr(decay if contender.decays_itself else 0.0)
    if contender.layout is not None:
        arguments["weight_dimension_numbers"] = "workload.layout(params)"
    if OUTER_LAYERS in (config.form or ""):
        arguments["to_adamw"] = "workload.outer_layers(params)"
    if contender.takes_epochs:
        arguments.setdefault("epochs", repr(knobs.epochs))
    first = map(repr, contender.first_arguments(knobs))
    listed = ", ".join([*first, *(f"{name}={value}" for name, value in arguments.items())])

    limit, schedule = contender.workload.clip_norm, _schedule(config.schedule, knobs.steps)
    parts = [
        limit and f"optax.clip_by_global_norm({float(limit)!r})",
        f"{module}.{factory.__name__}({listed})",
        decay and not contender.decays_itself and f"optax.add_decayed_weights(-{rate} * {decay})",
        schedule and "optax.scale_by_schedule(schedule)",
    ]
    return "\n".join(
        [
            *(f"import {name}" for name in sorted({"optax", module})),
            "",
            *([f"schedule = {schedule}"] if schedule else []),
            "optimizer = optax.chain(",
            *(f"    {part}," for part in parts if part),
            ")",
        ]
    )


def _is_literal(value: Any) -> bool:
    return value is None or type(value) in (bool, int, float, str)


def _home(function: Any) -> str | None:
    """The shortest module from which it can be imported by its name."""
    parts = getattr(function, "__module__", "__main__").split(".")
    modules = (".".join(parts[: n + 1]) for n in range(len(parts)) if parts[0] != "__main__")
    name = getattr(function, "__name__", "")
    return next((m for m in modules if getattr(sys.modules.get(m), name, None) is function), None)


def _schedule(name: str, steps: int) -> str | None:
    warm_up = warm_up_steps(steps)
    first = f"1 / {warm_up + 1}"
    rise, fall = f"({first}, 1.0, {warm_up})", f"(1.0, 0.0, {steps - warm_up})"
    return {
        "cosine": f"optax.warmup_cosine_decay_schedule({first}, 1.0, {warm_up}, {steps})",
        "linear": "optax.join_schedules(\n"
        f"    [optax.linear_schedule{rise}, optax.linear_schedule{fall}], [{warm_up}]\n)",
    }.get(name)
