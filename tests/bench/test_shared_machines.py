"""Memory limits, file systems without flock, and databases."""

import errno
import fcntl
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import jax
import pytest

import toy
from command import finish
from nrmsprop_bench import UserError, compare, records, tune
from nrmsprop_bench.disk import output
from nrmsprop_bench.machine import environment, memory
from nrmsprop_bench.studies import storage

GB = 10**9


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/task", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job/task",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_job_s_memory_limit_counts(line, folder, names, monkeypatch):
    Path(folder, "task").mkdir(parents=True)
    Path("own").write_text(f"5:cpu,cpuacct:/\n{line}\n")
    Path(folder, "task/memory.max").write_text("max\n")
    Path(folder, names[0]).write_text(f"{GB}\n")
    Path(folder, names[1]).write_text(f"{GB * 9 // 10}\n")
    Path(folder, "memory.stat").write_text(f"anon 5\n{names[2]} {GB * 4 // 10}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", Path())
    memory.require_memory(GB * 3 // 10, "This")
    with pytest.raises(UserError, match=r"and 0\.5 GB is available"):
        memory.require_memory(GB * 6 // 10, "This")


def test_without_flock_a_live_holder_blocks_and_a_dead_one_on_another_node_does_not(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(errno.ENOSYS, "No flock")))
    monkeypatch.setattr(output, "LEASE_SECONDS", 1.5)
    refusals = []

    def second():
        with pytest.raises(UserError, match="Another process") as error, output.locked(Path("out")):
            pass
        refusals.append(error)

    with output.locked(Path("out")):
        claim = Path("out/.lease").read_text()
        (other := threading.Thread(target=second)).start()
        other.join()
    assert refusals
    assert os.uname().nodename in claim
    Path("out/.lease").write_text(claim.replace(os.uname().nodename, "another-node"))
    with output.locked(Path("out")):
        assert "another-node" not in Path("out/.lease").read_text()


def test_tuning_needs_no_symbolic_links(monkeypatch):
    monkeypatch.setattr(os, "symlink", mock.Mock(side_effect=OSError("No privilege")))
    assert tune(toy.line(), ["sgd"], trials=1, short=[], seeds=[0], devices=1).records


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(UserError, match="needs the database driver pymysql"):
        storage.database("mysql+pymysql://127.0.0.1/none")


def test_a_report_states_the_precision_and_a_device_s_peak_memory(monkeypatch):
    peaks = {"peak_memory_bytes": 1, "peak_device_memory_bytes": 3 * GB}
    monkeypatch.setattr(environment, "peak_memory", lambda: peaks)
    with jax.default_matmul_precision("highest"):
        report = compare(toy.line(), ["sgd"], seeds=[0], devices=1).folder / "report.md"
    assert "at the precision highest. A device held at most 3.00 GB." in report.read_text("utf-8")


WORKER = """
import os, pathlib, shlex, subprocess, sys, time
import toy
from nrmsprop_bench import tune

def meet_then_restart(config, scores):
    mark = pathlib.Path(f"{sys.argv[1]}.first")
    if mark.exists():
        return
    mark.write_text(config.name)
    while len(list(pathlib.Path().glob("*.first"))) < 2:
        time.sleep(0.05)
    if sys.argv[1] == "a" and (control := os.environ.get("RESTART")):
        subprocess.run([*shlex.split(control), "stop", "-m", "immediate"], check=True)
        subprocess.Popen(f"sleep 2; {control} start", shell=True)

options = dict(trials=3, seeds=[0, 1], devices=1, on_score=meet_then_restart)
tune(toy.line(), ["adam", "sgd"], storage=sys.argv[2], out=sys.argv[1], **options)
"""


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL, with a restart"])
def test_two_workers_share_a_study(database):
    url, env = (
        f"sqlite:///{Path('study.db').resolve()}",
        {"PYTHONPATH": str(Path(toy.__file__).parent)},
    )
    if database != "SQLite":
        if "POSTGRES_URL" not in os.environ:
            pytest.skip(".ci/run starts the server.")
        url, env["RESTART"] = os.environ["POSTGRES_URL"], os.environ["POSTGRES_CTL"]
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, out, url],
            env={**os.environ, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for out in "ab"
    ]
    for status, text in list(map(finish, workers)):
        assert status == 0, text
    assert len({path.read_text() for path in Path().glob("*.first")}) == 2
    for folder, count in (("trials", 6), ("runs", 12)):
        a, b = (records.read_records(Path(out, folder)) for out in "ab")
        assert len(a) == count
        a, b = ({r.config: r.final_score("validation") for r in each} for each in (a, b))
        assert a == b
