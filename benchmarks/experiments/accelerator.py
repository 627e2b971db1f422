"""The evidence for one machine, in one folder."""

import os
import subprocess
import sys
from pathlib import Path

from .published import ROOT

CONTRACT = ROOT / "tests/library/test_contract.py"
SPEED = "speed --rounds 5"
RESNET = (
    "compare --dataset cifar10 --model resnet20v2 --epochs 5 --seeds 0 --augment --schedule cosine "
    "--learning-rate 6e-3 --weight-decay 0.1 --optimizers nadamw muon nrmsprop_soap nrmsprop_auto"
)


def main(data_dir: Path | None = None, out: Path = Path("results/accelerator")) -> None:
    """Run the contract suite, speed and a ResNet comparison on this machine's accelerator."""
    out = out.expanduser()
    shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # The suite's workers share the device.
    tests = ["pytest", "-q", "-n", "auto", "--maxprocesses", "8", str(CONTRACT)]
    data = ["--data-dir", str(data_dir)] if data_dir else []
    parts = [
        ([*tests, f"--junitxml={out / 'contract.xml'}"], {**shared, "XLA_FLAGS": ""}),
        (["nrmsprop_bench", *SPEED.split(), "--out", str(out / "speed")], {}),
        (["nrmsprop_bench", *RESNET.split(), *data, "--out", str(out / "resnet")], {}),
    ]
    # Each part has a process of its own, so that none holds the device's memory for the next.
    codes = [
        subprocess.run([sys.executable, "-m", *arguments], env={**os.environ, **env}).returncode
        for arguments, env in parts
    ]
    sys.exit(any(codes))
