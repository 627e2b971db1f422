"""Kills, full disks, and other settings or processes in one folder."""

import errno
import signal
from pathlib import Path

import pytest

from command import SMALL, figures, finish, record, run, start
from nrmsprop_bench.disk import output
from nrmsprop_bench.errors import UserError

JOB = "compare --devices 1 --seeds 0 --epochs 4 --augment --schedule cosine --optimizers nrmsprop"

ALWAYS_SAVE = """
import os, pathlib, resource, signal, sys
from nrmsprop_bench.training import checkpoints, run
run.SECONDS_BETWEEN_CHECKPOINTS = 0
"""

# Sends itself a signal just before a path that ends so is renamed into place.
SIGNAL_AT = (
    ALWAYS_SAVE
    + """
def hook(event, args):
    if event == "os.rename" and str(args[1]).endswith({ending!r}):
        os.kill(os.getpid(), {number})
sys.addaudithook(hook)
"""
)

CTRL_C_IN_EPOCH_3 = (
    ALWAYS_SAVE
    + """
signal.signal(signal.SIGINT, signal.default_int_handler)
advance = run.Run.advance
def interrupted(self, *args):
    if len(self.history) == 2:
        signal.raise_signal(signal.SIGINT)
    return advance(self, *args)
run.Run.advance = interrupted
"""
)

# After the first checkpoint no file can grow past 10 kB, as on a disk that has filled up.
DISK_FILLS = (
    ALWAYS_SAVE
    + """
save = checkpoints.save
def then_full(*args):
    save(*args)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
checkpoints.save = then_full
"""
)


@pytest.mark.parametrize(
    ("mishap", "status", "message", "last_epoch"),
    [
        (SIGNAL_AT.format(ending="seed0/2", number=9), -signal.SIGKILL, "epoch 2/4", 1),
        (SIGNAL_AT.format(ending="seed0.json", number=9), -signal.SIGKILL, "epoch 4/4", 3),
        (CTRL_C_IN_EPOCH_3, 130, "Run the same command", 2),
        (DISK_FILLS, 1, "Cannot write", 1),
    ],
    ids=["killed in a checkpoint", "killed in the record", "Ctrl-C", "full disk"],
)
def test_a_broken_run_resumes_bitwise(mishap, status, message, last_epoch, capsys):
    code, text = finish(start(f"{JOB} --out out", mishap))
    assert code == status, text
    assert message in text
    assert "Traceback" not in text
    run(f"{JOB} --out out")
    assert f"resuming after epoch {last_epoch}" in capsys.readouterr().out
    assert not Path("out/checkpoints").exists()
    run(f"{JOB} --out whole")
    assert figures(record("out")) == figures(record("whole"))
    assert record("out")["confusion"] == record("whole")["confusion"]


def test_finished_results_are_never_overwritten_or_mixed(monkeypatch):
    job = f"compare {SMALL} --out out --optimizers nrmsprop"
    run(job)
    first = Path("out/runs/nrmsprop-seed0.json")
    content = first.read_bytes()
    with pytest.raises(UserError, match=r"learning_rate is 0\.001, not 0\.01"):
        run(f"{job} --learning-rate 0.01")
    with pytest.raises(UserError, match="holds a compare study"):
        run("patterns --out out")
    with output.locked(Path("out")), pytest.raises(UserError, match="Another process"):
        run(job)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("nrmsprop_bench.disk.files.os.fsync", full)
        with pytest.raises(UserError, match="Cannot write"):
            run(f"{job} adam")
    assert list(Path("out/runs").iterdir()) == [first]

    run(f"{job} adam")
    assert record("out", "adam-seed0")["status"] == "finished"
    assert first.read_bytes() == content
