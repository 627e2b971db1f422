"""`h100`: what each update would ask of an H100, counted in a program that is compiled for one."""

import importlib.util
import math
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.experimental import topologies

from nrmsprop_bench import console, report
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.errors import missing_extra, require
from nrmsprop_bench.timing import kernels, matrices, updates
from nrmsprop_bench.timing.updates import Shapes
from nrmsprop_bench.training import digests

# Autotuning and Triton's products both need the card.
_OPTIONS: dict[str, Any] = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
_CARD = b'device_description_str: "NVIDIA H100 80GB HBM3"'
_SHARDS = 8
_BLOCK_OF_7B: Shapes = [*[(4096, 4096)] * 4, (4096, 11008), (4096, 11008), (11008, 4096)]


@dataclass(frozen=True)
class H100:
    """Count the kernels and bytes of each update on an H100, without one. It needs [h100]."""

    out: Path | None = None
    """Folder for the results. By default one under results/."""

    def run(self) -> None:
        card = _description()
        jax.config.update("jax_platforms", "cpu")  # The plugin would look for a card.
        settings = {"versions": digests.versions()}
        folder = output.folder_for(self.out, settings, "h100")
        with output.claimed(folder, "h100", settings):
            # The optimizers size their batches of leaves for the default backend.
            with mock.patch("jax.default_backend", return_value="gpu"):
                files.write_json(folder / output.COUNTS, _counted(card))
            report.write(folder)


def _counted(card: str) -> dict[str, Any]:
    counts: dict[str, dict[str, Any]] = {"GPT-2 small": {}, "GPT-2 small, scanned": {}}
    for model, own in counts.items():
        params = _placed(matrices.MODELS[model], card, 1)
        for name, optimizer in matrices.optimizers(matrices.MODELS[model], False).items():
            console.say(f"Compiling {name} for {model}")
            program = updates.lowered(optimizer, params).compile(_OPTIONS).as_text()
            work = kernels.count(program, 1 / matrices.WAIT)
            own[name] = {**work._asdict(), "products": kernels.distinct_products(program)}
    params = _placed(_BLOCK_OF_7B, card, _SHARDS)
    sizes = {
        name: _state_bytes(optimizer, params)
        for name, optimizer in matrices.optimizers(_BLOCK_OF_7B, True).items()
        if "nrmsprop" in name
    }
    return {"updates": counts, "sharded_state_bytes": sizes}


def _description() -> str:
    """XLA's plugin holds its description of each card as text."""
    plugin = importlib.util.find_spec("jax_plugins") and importlib.util.find_spec(
        "jax_plugins.xla_cuda13"
    )
    if not plugin or not plugin.origin:
        raise missing_extra("h100", "jax-cuda13-plugin")
    library = Path(plugin.origin).with_name("xla_cuda_plugin.so")
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = data.find(_CARD)
        require(found >= 0, f"{library} does not describe an H100.")
        return data[data.rfind(b"gpu_device_info {", 0, found) : data.find(b"\0", found)].decode()


def _placed(shapes: Shapes, card: str, count: int) -> list[jax.ShapeDtypeStruct]:
    cards = topologies.get_topology_desc(
        "h100", "cuda", target_config=card, topology=f"1x1x{count}"
    )
    rows = jax.NamedSharding(jax.sharding.Mesh(np.array(cards.devices), "x"), jax.P("x"))
    sharding = rows if count > 1 else jax.sharding.make_single_device_sharding(cards.devices[0])
    return [jax.ShapeDtypeStruct(shape, jnp.float32, sharding=sharding) for shape in shapes]


def _state_bytes(optimizer: optax.GradientTransformation, params: Any) -> int:
    init = jax.jit(optimizer.init).lower(params)
    arrays, shardings = map(
        jax.tree.leaves, (init.out_info, init.compile(_OPTIONS).output_shardings)
    )
    return sum(
        math.prod(sharding.shard_shape(x.shape)) * x.dtype.itemsize
        for x, sharding in zip(arrays, shardings, strict=True)
    )
