"""The Orbax checkpoint of an unfinished run. Only the leading host calls this module."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from nrmsprop_bench import records
from nrmsprop_bench.disk import files, format1
from nrmsprop_bench.errors import UserError, blamed_on, require
from nrmsprop_bench.records import RunConfig, Scores
from nrmsprop_bench.training.packing import Packing
from nrmsprop_optax import upgrade_soap_state


def _manager(folder: Path) -> Any:
    own = ocp.multihost.process_index()
    options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.LatestN(1),
        create=False,
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        multiprocessing_options=ocp.options.MultiprocessingOptions(
            primary_host=own, active_processes={own}
        ),
    )
    return ocp.CheckpointManager(folder.resolve(), options=options)


def save(folder: Path, config: RunConfig, arrays: Mapping[str, Any], history: list[Scores]) -> None:
    """Orbax removes the previous checkpoint only after this one is complete."""
    filled = {path: x for path, x in arrays.items() if x.size}  # Orbax refuses empty arrays.
    progress = {"config": config.to_dict(), "epochs": history, "paths": list(filled)}
    items = ocp.args.Composite(
        state=ocp.args.StandardSave(list(filled.values())),
        progress=ocp.args.JsonSave(files.with_format(progress)),
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _manager(folder) as manager:
            manager.save(len(history), args=items)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        raise files.cannot_write(folder, str(error).partition(" [")[0]) from error


def _read(folder: Path, **items: Any) -> Any:
    if not folder.exists():
        return None
    try:
        with _manager(folder) as manager:
            if (latest := manager.latest_step()) is None:
                return None
            wanted = ocp.args.Composite(progress=ocp.args.JsonRestore(), **items)
            return manager.restore(latest, args=wanted)
    except Exception as error:
        raise UserError(
            f"Cannot read the checkpoint {folder}: {str(error).partition(' [')[0]}. "
            "Delete that folder to start this run again."
        ) from error


def config_of(folder: Path) -> RunConfig | None:
    saved = _read(folder)
    return saved and RunConfig.from_dict(files.without_format(saved.progress, folder)["config"])


def restore(
    folder: Path,
    config: RunConfig,
    packing: Packing,
    initial: list[Any],
    steps_per_epoch: int,
    layout: Any = None,
) -> tuple[list[Any], list[Scores]]:
    """The arrays and the scorings so far: `initial` and none, if nothing was saved.

    `layout` is the workload's, which an optimizer's state in format 2 needs.
    """
    saved = _read(folder, state=ocp.args.StandardRestore())
    if saved is None:
        return initial, []
    progress = files.without_format(saved.progress, folder)
    changed = records.differences(progress["config"], config.to_dict())
    require(not changed, f"{folder} is from another run: there, {changed}. Pass another --out.")
    with blamed_on(f"{folder} is from another model or optimizer. Pass another --out"):
        if saved.progress["format"] == 1:
            history = format1.history(progress["epochs"], steps_per_epoch)
            state = format1.checkpoint(saved.state, packing.unpack(initial), history[-1]["step"])
            arrays = packing.pack(state)
        else:
            history = progress["epochs"]
            stored = dict(zip(progress["paths"], saved.state, strict=True))
            if saved.progress["format"] < files.FORMAT:
                state = upgrade_soap_state(stored, packing.tree_of(initial), layout)
                stored = dict(zip(packing.paths, jax.tree.leaves(state), strict=True))
            arrays = [
                stored[p] if x.size else x for p, x in zip(packing.paths, initial, strict=True)
            ]
        pairs = zip(arrays, initial, strict=True)
        return [np.asarray(x, like.dtype).reshape(like.shape) for x, like in pairs], history


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # It stays while other runs are unfinished.
        folder.parent.rmdir()
