"""Several hosts, on loopback or with a mock. JAX's cluster detection never runs here."""

import signal
import socket
from pathlib import Path
from unittest import mock

import jax
import pytest

from command import figures, finish, record, run, start
from nrmsprop_bench.machine.cluster import Cluster

JOB = "compare --optimizers nrmsprop --seeds 0 --epochs 3 --augment --train-examples 300"
ALWAYS_SAVE = """
import time
from nrmsprop_bench.training import run
run.SECONDS_BETWEEN_CHECKPOINTS = 0
"""
STALLS_IN_EPOCH_2 = """
advance = run.Run.advance
def stalled(self, *args):
    if self.history:
        print("stalled", flush=True)
        time.sleep(200)
    return advance(self, *args)
run.Run.advance = stalled
"""
# The data comes only after so many rounds of talk, however long those take.
LATE = """
from nrmsprop_bench.training import hosts
from nrmsprop_bench.workloads.images import digits
rounds, gathered, load = [], hosts.gathered, digits.load
hosts.gathered = lambda value: rounds.append(1) or gathered(value)
def late():
    while len(rounds) < 5:
        time.sleep(0.05)
    return load()
digits.load = late
"""


def two_hosts(arguments, preludes=("", "")):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        join = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --hosts 2"
    return [
        start(f"{arguments[i]} {join} --host-index {i}", ALWAYS_SAVE + preludes[i], devices=2)
        for i in range(2)
    ]


def test_two_hosts_stop_on_sigterm_and_resume_as_one_from_whichever_has_the_results():
    hosts = two_hosts([f"{JOB} --out a", f"{JOB} --out b"], [STALLS_IN_EPOCH_2] * 2)
    for host in hosts:
        assert any(line.startswith("stalled") for line in host.stdout)
    for host in reversed(hosts):
        host.terminate()
    assert [status for status, _ in map(finish, hosts)] == [-signal.SIGTERM] * 2

    results = list(map(finish, two_hosts([f"{JOB} --out b", f"{JOB} --out a"], [LATE, ""])))
    for status, text in results:
        assert status == 0, text
        assert "Host 1, " in text
    assert "resuming after epoch 1" in results[1][1]
    assert not Path("b").exists()
    run(f"{JOB} --devices 1 --out alone")
    together, alone = record("a"), record("alone")
    assert [together["environment"][key] for key in ("host_count", "device_count")] == [2, 4]
    assert together["confusion"] == alone["confusion"]
    assert figures(together) == [pytest.approx(epoch, rel=1e-4) for epoch in figures(alone)]


def test_one_host_s_bad_data_is_named_on_all():
    hosts = two_hosts([JOB, f"{JOB} --dataset cifar10 --data-dir nowhere"])
    for status, text in map(finish, hosts):
        assert status == 1
        assert "On host 1" in text
        assert "nowhere does not exist" in text
        assert "Traceback" not in text


@pytest.fixture
def initialize(monkeypatch):
    monkeypatch.setattr(jax.distributed, "initialize", mock.Mock())
    monkeypatch.setattr(jax.config, "update", mock.Mock())
    return jax.distributed.initialize


@pytest.mark.parametrize(
    ("host", "binds_to_it"),
    [("127.0.0.1", True), ("[::1]", True), ("localhost", True), ("node7", False)],
)
def test_the_coordinator_binds_to_an_address_and_never_to_a_name(
    initialize, monkeypatch, host, binds_to_it
):
    cluster = Cluster(coordinator=f"{host}:1234", hosts=2, host_index=0)
    cluster.join()
    bound = initialize.call_args.kwargs["coordinator_bind_address"]
    assert bound == (f"{host}:1234" if binds_to_it else None)
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:99")
    cluster.join()
    assert initialize.call_args.kwargs["coordinator_bind_address"] is None


@pytest.mark.parametrize(("tasks", "devices"), [("2", [0, 1, 2, 3]), ("8", None)])
def test_a_slurm_task_that_has_a_node_to_itself_takes_all_of_its_gpus(
    initialize, monkeypatch, tasks, devices
):
    for name, value in {"NTASKS": tasks, "STEP_NUM_NODES": "2", "GPUS_ON_NODE": "4"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    Cluster(distributed=True).join()
    initialize.assert_called_once_with(local_device_ids=devices)
