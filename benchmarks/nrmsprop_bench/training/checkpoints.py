"""The Orbax checkpoint of an unfinished run. Only the leading host calls this module."""

import dataclasses
import logging
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp

from nrmsprop_bench import files, records
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.records import Epoch, RunConfig
from nrmsprop_bench.training.steps import TrainState


def silence_orbax() -> None:
    """Leaves our own error as the only word on a failed save. It affects the whole process."""
    # Orbax warns of each save that a kill cut off, and logs a traceback for each of its errors.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    sys.unraisablehook = _drop_late_callbacks


def _drop_late_callbacks(unraisable: "sys.UnraisableHookArgs") -> None:
    """After one write of a checkpoint fails, TensorStore reports the others to a closed loop."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def _manager(folder: Path) -> Any:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1,
        create=False,
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
    )
    return ocp.CheckpointManager(folder.resolve(), options=options)


def save(folder: Path, config: RunConfig, state: TrainState, epochs: list[Epoch]) -> None:
    """Orbax removes the previous checkpoint only after this one is complete."""
    progress = {
        "config": dataclasses.asdict(config),
        "epochs": [dataclasses.asdict(epoch) for epoch in epochs],
    }
    items = ocp.args.Composite(
        state=ocp.args.StandardSave(state), progress=ocp.args.JsonSave(files.with_format(progress))
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _manager(folder) as manager:
            manager.save(len(epochs), args=items)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        raise files.cannot_write(folder, str(error).partition(" [")[0]) from error


def restore(folder: Path, config: RunConfig, initial: TrainState) -> tuple[TrainState, list[Epoch]]:
    """The state and the epochs so far: `initial` and none, if nothing was saved."""
    if not folder.exists():
        return initial, []
    items = ocp.args.Composite(
        state=ocp.args.StandardRestore(initial), progress=ocp.args.JsonRestore()
    )
    try:
        with _manager(folder) as manager:
            if manager.latest_step() is None:
                return initial, []
            saved = manager.restore(manager.latest_step(), args=items)
    except Exception as error:
        raise UserError(
            f"Cannot read the checkpoint {folder}: {str(error).partition(' [')[0]}. "
            "Delete that folder to start this run again."
        ) from error
    progress = files.without_format(saved.progress, folder)
    changed = records.differences(progress["config"], dataclasses.asdict(config))
    require(not changed, f"{folder} is from another run: there, {changed}. Pass another --out.")
    return saved.state, [Epoch(**epoch) for epoch in progress["epochs"]]


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # It stays while other runs are unfinished.
        folder.parent.rmdir()
