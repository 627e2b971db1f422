"""Ways to run the command, and to read what it wrote."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from nrmsprop_bench import cli

SMALL = "--devices 1 --epochs 2 --seeds 0 --train-examples 200"


def run(arguments):
    cli.parse(shlex.split(arguments)).run()


def start(arguments, prelude="", devices=1):
    """The command in a process of its own, after some Python that prepares a mishap."""
    code = f"import gc; gc.disable()\n{prelude}\nfrom nrmsprop_bench.__main__ import main\nmain()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *shlex.split(arguments)],
        env={**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )


def finish(process):
    try:
        text = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    return process.returncode, text


def record(out, name="nrmsprop-seed0"):
    return json.loads(Path(out, "runs", f"{name}.json").read_text())


def copied_results(fixtures):
    """For a fixture: its records must keep their bytes, and no other folder may be made."""
    shutil.copytree(fixtures / "results", "results")
    folders = set(Path("results").iterdir())
    before = {path: path.read_bytes() for path in Path("results").glob("*/*/*.json")}
    yield
    assert {path: path.read_bytes() for path in before} == before
    assert set(Path("results").iterdir()) == folders


def figures(stored):
    """All of a run's epochs but their times."""
    return [
        {
            key: value
            for key, value in epoch.items()
            if key not in ("seconds", "step") and value is not None
        }
        for epoch in stored["epochs"]
    ]
