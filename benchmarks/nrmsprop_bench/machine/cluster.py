"""Joining the other hosts of a job. It sets up the whole process, so only the command does it."""

import ipaddress
import os
from dataclasses import dataclass

import jax

from nrmsprop_bench.errors import UserError, require


@dataclass(frozen=True)
class Cluster:
    """Where this process stands among several hosts."""

    distributed: bool = False
    """Join the other hosts of a Slurm job or a TPU pod, which JAX finds by itself."""
    coordinator: str | None = None
    """Join hosts by hand: the HOST:PORT on which host 0 listens."""
    hosts: int | None = None
    """With --coordinator, the number of processes."""
    host_index: int | None = None
    """With --coordinator, this process's number, from 0."""

    def join(self) -> None:
        by_hand = (self.coordinator, self.hosts, self.host_index)
        if not self.distributed and by_hand == (None, None, None):
            return
        # That service would catch SIGTERM, and leave it to us to stop.
        jax.config.update("jax_enable_preemption_service", False)
        if by_hand == (None, None, None):
            try:
                jax.distributed.initialize(local_device_ids=_whole_slurm_node())
            except ValueError as error:
                raise UserError(
                    "--distributed found no Slurm job or TPU pod. "
                    "Give --coordinator, --hosts and --host-index instead."
                ) from error
            return
        require(None not in by_hand, "Give --coordinator, --hosts and --host-index together.")
        host, _, port = (self.coordinator or "").rpartition(":")
        require(host and port.isdecimal(), "--coordinator must be HOST:PORT.")
        require(
            self.host_index in range(self.hosts or 0),
            "--host-index must be from 0 to --hosts minus 1.",
        )
        # Given no address, JAX takes the one in that variable, or else every interface.
        is_chosen = _is_address(host) and "JAX_COORDINATOR_BIND_ADDRESS" not in os.environ
        jax.distributed.initialize(
            *by_hand,
            cluster_detection_method="deactivate",
            coordinator_bind_address=self.coordinator if is_chosen else None,
        )


def _is_address(host: str) -> bool:
    """A machine's own name may resolve to 127.0.1.1, where no other host could reach it."""
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return True


def _whole_slurm_node() -> list[int] | None:
    """All of the node's GPUs for its only task. JAX would give each task one."""
    gpus, tasks = os.environ.get("SLURM_GPUS_ON_NODE"), os.environ.get("SLURM_NTASKS")
    is_alone = tasks == os.environ.get("SLURM_STEP_NUM_NODES")
    is_free = "JAX_LOCAL_DEVICE_IDS" not in os.environ
    return list(range(int(gpus))) if gpus and is_alone and is_free else None
