"""The docs' samples of the benchmarks run, and rerun what was published."""

import dataclasses
import runpy
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import flax.linen as nn
import pytest
import tyro

from nrmsprop_bench import cli, data, files, models, optimizers, records
from nrmsprop_bench.studies.compare import Compare
from nrmsprop_bench.studies.options import TrainingOptions
from nrmsprop_bench.studies.patterns import Patterns
from nrmsprop_bench.studies.speed import Speed
from nrmsprop_bench.studies.tune import Tune
from nrmsprop_bench.training.hosts import Cluster
from pages import ARCHITECTURE, PAGES, ROOT, samples

RESULTS = ROOT / "benchmarks/results"

# Bash expands the loops and starts no program. Installing and testing are what CI itself does.
STAND_INS = """
set -eu; PATH=
nrmsprop-bench() { printf '%q ' nrmsprop-bench "$@"; echo; }
python() { printf '%q ' "$@"; echo; }
srun() { while [[ $1 != nrmsprop-bench ]]; do shift; done; "$@"; }
gcloud() { eval "${*: -1}"; }
pip() { :; }
pytest() { :; }
"""

# Compiling takes all of the time here, so one small layer stands in for every network.
TINY = {"dataset": "digits", "model": "tiny", "epochs": 1, "batch_size": 16, "train_examples": 16}
TINY_JOB = {**TINY, "data_dir": None, "seeds": (0,), "devices": 1}
SHRUNK = {
    Compare: {**TINY_JOB, "cluster": Cluster()},
    Tune: {**TINY_JOB, "trials": 1},
    Patterns: {"epochs": 2, "seeds": (0,)},
    Speed: {"parameters": 4000, "leaves": 2, "rounds": 1, "updates_only": True},
}


class Tiny(models.Network):
    @nn.compact
    def __call__(self, x, training):
        return nn.Dense(self.classes, use_bias=False)(x.mean(axis=(1, 3)))


@pytest.fixture
def tiny_model(monkeypatch):
    monkeypatch.setitem(models.MODELS, "tiny", Tiny)


def documented_calls():
    script = "".join(sample for page in PAGES for sample in samples(page, "sh"))
    calls = subprocess.check_output(["bash", "-c", STAND_INS + script], text=True).splitlines()
    by_program = {"nrmsprop-bench": [], "benchmarks/ablations.py": []}
    for name, *arguments in map(shlex.split, calls):
        by_program[name].append(arguments)
    return by_program


CALLS = documented_calls()
COMMANDS = {" ".join(arguments): cli.parse(arguments) for arguments in CALLS["nrmsprop-bench"]}


def shrunk(command):
    return dataclasses.replace(command, **SHRUNK[type(command)], out=Path("out"))


def test_every_command_names_what_exists():
    for command in COMMANDS.values():
        if isinstance(command, TrainingOptions):
            command.check()
            assert command.dataset in ("digits", *data.PUBLISHED)


# Commands that are the same once shrunk are run once.
@pytest.mark.usefixtures("tiny_model")
@pytest.mark.parametrize("line", {shrunk(each): line for line, each in COMMANDS.items()}.values())
def test_a_command_runs_at_a_tiny_size(line):
    Path("gene.train").write_text("8 2 2\n" + "0 1\n1 0\n1 0\n0 1\n" * 4)
    shrunk(COMMANDS[line]).run()
    assert "| --- |" in Path("out/report.md").read_text("utf-8")


@pytest.mark.usefixtures("tiny_model")
@pytest.mark.parametrize("arguments", CALLS["benchmarks/ablations.py"], ids=" ".join)
def test_an_ablation_runs_its_published_variants(arguments, monkeypatch):
    digits = data.load("digits")
    monkeypatch.setattr(data, "load", lambda *_: digits)
    script, study = runpy.run_path(str(ROOT / "benchmarks/ablations.py")), arguments[0]
    workloads, _ = script["STUDIES"][study]
    first = workloads[0]
    workloads[:] = [dataclasses.replace(first, **TINY)]
    with mock.patch.dict(optimizers.OPTIMIZERS):
        tyro.cli(script["main"], args=arguments)
    ours = records.read_records(Path("results/ablations", study, "digits-tiny"))
    theirs = records.read_records(RESULTS / "ablations" / study / f"{first.dataset}-{first.model}")
    assert [run.config.name for run in ours] == [run.config.name for run in theirs]


def test_the_architecture_page_adds_an_optimizer_a_model_and_a_data_set():
    (sample,) = samples(ARCHITECTURE, "python")
    Path("sample.py").write_text(sample)
    with (
        mock.patch.dict(optimizers.OPTIMIZERS),
        mock.patch.dict(models.MODELS),
        mock.patch.dict(data.PUBLISHED),
    ):
        runpy.run_path("sample.py")
    assert "# linear on stripes" in Path("stripes-run/report.md").read_text("utf-8")


def has_settings(command, settings):
    """`--epochs` defaults to 10 on a published set."""
    flags = {**vars(command), "epochs": command.epochs or 10, "baseline": command.optimizers[0]}
    flags |= {"optimizers": set(command.optimizers), "seeds": set(command.seeds)}
    return all(flags[key] == settings[key] for key in flags.keys() & settings.keys())


@pytest.mark.parametrize(
    "study", sorted(path.parent.relative_to(RESULTS).as_posix() for path in RESULTS.rglob("runs"))
)
def test_a_published_study_has_its_command_in_the_docs(study):
    settings = files.read_json(RESULTS / study / "study.json")
    configs = [run.config for run in records.read_records(RESULTS / study / "runs")]
    settings["optimizers"] = {config.optimizer for config in configs}
    settings["seeds"] = {config.seed for config in configs}
    kind = {"compare": Compare, "tune": Tune}[settings["study"]]
    assert any(has_settings(each, settings) for each in COMMANDS.values() if type(each) is kind)
