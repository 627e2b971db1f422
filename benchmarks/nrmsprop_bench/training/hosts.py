"""Devices and hosts. One host, the leader, reads and writes results for all."""

import pickle
import platform
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError, require

T = TypeVar("T")

_leader = ContextVar("leader", default=0)


def choose_devices(per_host: int | None, batch_size: int) -> tuple[Any, ...]:
    """The first `per_host` devices of every host, which will share each batch equally."""
    available = jax.local_device_count()
    per_host = available if per_host is None else per_host
    require(1 <= per_host <= available, f"--devices must be from 1 to {available} on this host.")
    devices = tuple(
        device
        for host in range(jax.process_count())
        for device in jax.local_devices(host)[:per_host]
    )
    count = len(devices)
    require(
        batch_size % count == 0,
        f"--batch-size {batch_size} does not divide among {count} devices. "
        f"Use {-(-batch_size // count) * count}, or fewer --devices.",
    )
    return devices


def is_leader() -> bool:
    return jax.process_index() == _leader.get()


def gathered(value: T) -> list[T]:
    """Every host's value, on every host."""
    if jax.process_count() == 1:
        return [value]
    message = pickle.dumps(value)
    size = multihost_utils.process_allgather(np.int32(len(message))).max()
    rows = multihost_utils.process_allgather(np.frombuffer(message.ljust(size), np.uint8))
    return [pickle.loads(row.tobytes()) for row in rows]


@contextmanager
def led_from(folder: Path) -> Iterator[None]:
    """Makes the host with the newest results in `folder` the leader, or else host 0.

    On a TPU pod, the hosts can have other numbers after a restart.
    """
    stored = [*folder.glob("runs/*.json"), *folder.glob("checkpoints/*/*")]
    hosts = gathered((max((path.stat().st_mtime for path in stored), default=0), platform.node()))
    index = max(range(len(hosts)), key=lambda index: hosts[index][0])
    if len(hosts) > 1:
        console.say(f"Host {index}, {hosts[index][1]}, writes the results into its {folder}")
    token = _leader.set(index)
    try:
        with console.silenced(not is_leader()):
            yield
    finally:
        _leader.reset(token)


def on_leader(action: Callable[[], T]) -> T:
    """Runs `action` on the leader alone. Every host gets its result, or its error."""
    if jax.process_count() == 1:
        return action()
    own: Any = None
    if is_leader():
        try:
            own = action()
        except (UserError, OSError) as error:
            own = error
    outcome: T = gathered(own)[_leader.get()]
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def on_each(action: Callable[[], T]) -> T:
    """Runs `action` on every host and waits for all. One host's error is raised on every host.

    The hosts keep talking meanwhile, so that no collective times out over a long download.
    """
    if jax.process_count() == 1:
        return action()
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(action())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not all(gathered(result.done())):
        time.sleep(0.2)
    error = result.exception()
    failures = gathered(
        f"On host {jax.process_index()}, {platform.node()}: {error}" if error else ""
    )
    if any(failures):
        raise UserError(" ".join(filter(None, failures))) from error
    return result.result()


def require_same_everywhere(value: object, what: str) -> None:
    require(all(other == value for other in gathered(value)), f"The hosts differ in {what}.")
