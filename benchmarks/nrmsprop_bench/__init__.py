"""Benchmarks that tell you whether to switch optimizers, on our workloads or on your own."""

import importlib
from typing import TYPE_CHECKING, Any

from nrmsprop_bench.errors import UserError, missing_extra
from nrmsprop_bench.metric import ACCURACY, Metric

if TYPE_CHECKING:
    from nrmsprop_bench.splits import OnDemand
    from nrmsprop_bench.studies.compare import compare
    from nrmsprop_bench.studies.result import Study
    from nrmsprop_bench.studies.switch import switch
    from nrmsprop_bench.studies.tune import tune
    from nrmsprop_bench.workload import DEVICE_AXIS, Outputs, Workload

__all__ = [
    "ACCURACY",
    "DEVICE_AXIS",
    "Metric",
    "OnDemand",
    "Outputs",
    "Study",
    "UserError",
    "Workload",
    "compare",
    "switch",
    "tune",
]
_HOMES = {
    "OnDemand": "splits",
    "Study": "studies.result",
    **{name: f"studies.{name}" for name in ("compare", "switch", "tune")},
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command can explain a missing extra."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = importlib.import_module(f"{__name__}.{_HOMES.get(name, 'workload')}")
    except ModuleNotFoundError as error:
        raise missing_extra("bench", error.name) from error
    return getattr(module, name)
