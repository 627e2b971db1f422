"""The software and hardware behind a record."""

import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import psutil

_PACKAGES = ("nrmsprop-optax", "jax", "jaxlib", "optax", "flax", "numpy")


def describe(device_count: int = 1) -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in _PACKAGES}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "device_kind": jax.local_devices()[0].device_kind,
        "device_count": device_count,
        "host_count": jax.process_count(),
        "processor": _processor(),
        "cores": _cores(),
        "matmul_precision": jax.default_matmul_precision.value or "default",
    }


def peak_memory() -> dict[str, int | None]:
    """The most that this process has held on the host, and on a device that keeps count."""
    counts = (device.memory_stats() or {} for device in jax.local_devices())
    peaks = [count["peak_bytes_in_use"] for count in counts if "peak_bytes_in_use" in count]
    return {
        "peak_memory_bytes": _peak_resident_bytes(),
        "peak_device_memory_bytes": max(peaks, default=None),
    }


def _peak_resident_bytes() -> int:
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _cores() -> int:
    return len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count()


def _processor() -> str:
    if sys.platform == "linux":
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
