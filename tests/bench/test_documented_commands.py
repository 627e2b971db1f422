"""The docs' samples of the benchmarks run, and rerun what was published."""

import dataclasses
import functools
import inspect
import math
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import flax.linen as nn
import jax
import optax
import pytest

from benchmarks.experiments import __main__ as experiments
from nrmsprop_bench import cli, optimizers, records
from nrmsprop_bench.commands import Compare, Switch, Training, Tune
from nrmsprop_bench.disk import files
from nrmsprop_bench.field.study import Field
from nrmsprop_bench.machine.cluster import Cluster
from nrmsprop_bench.patterns.report import results_of
from nrmsprop_bench.patterns.study import Patterns
from nrmsprop_bench.studies.speed import Speed
from nrmsprop_bench.workloads import named
from nrmsprop_bench.workloads.images import networks, sets
from nrmsprop_bench.workloads.language import workload as language
from pages import BENCHMARK_PAGES, PAGES, samples

# Bash expands the loops and starts no program. Installing and testing are what CI itself does.
STAND_INS = """
set -eu; PATH=
nrmsprop-bench() { printf '%q ' nrmsprop-bench "$@"; echo; }
python() { printf '%q ' "$@"; echo; }
srun() { while [[ $1 != nrmsprop-bench ]]; do shift; done; "$@"; }
gcloud() { eval "${*: -1}"; }
pip() { :; }
pytest() { :; }
pre-commit() { :; }
"""

# Compiling takes all of the time here, so one small layer stands in for every network.
TINY = {"dataset": "digits", "model": "tiny", "epochs": 1, "batch_size": 16, "train_examples": 16}
TINY_JOB = {**TINY, "seeds": (0,), "devices": 1, "bf16": False, "augment": False}
TINY_JOB |= dict.fromkeys(["workload", "data_dir", "steps", "score_every", "tokens"])
SHRUNK = {
    Compare: {**TINY_JOB, "cluster": Cluster(), "learning_rate": 1e-3},
    Switch: TINY_JOB | {"learning_rate": 1e-3, "weight_decay": 0.1, "schedule": "cosine"},
    Tune: {**TINY_JOB, "trials": 1},
    Patterns: {"epochs": 2, "seeds": (0,), "data": Path("gene.train")},
    Field: {"jobs": ("cliff",), "seeds": 2},
    Speed: {
        "parameters": 4000,
        "leaves": 2,
        "rounds": 1,
        "updates_only": True,
        "matrices_only": False,
    },
}


class Tiny(networks.Network):
    @nn.compact
    def __call__(self, x, training):
        return nn.Dense(self.classes, use_bias=False)(x.mean(axis=(1, 3)))


@pytest.fixture
def tiny_model(monkeypatch):
    monkeypatch.setitem(networks.MODELS, "tiny", Tiny)


def documented_calls():
    script = "".join(sample for page in PAGES for sample in samples(page, "sh"))
    calls = subprocess.check_output(["bash", "-c", STAND_INS + script], text=True).splitlines()
    by_program = {"nrmsprop-bench": [], "-m": []}
    for name, *arguments in map(shlex.split, calls):
        by_program[name].append(arguments)
    return by_program


CALLS = documented_calls()
COMMANDS = {" ".join(arguments): cli.parse(arguments) for arguments in CALLS["nrmsprop-bench"]}


def shrunk(command):
    return dataclasses.replace(command, **SHRUNK[type(command)], out=Path("out"))


def test_every_command_names_what_exists():
    for command in COMMANDS.values():
        if isinstance(command, Training):
            names = [command.optimizer] if isinstance(command, Switch) else command.optimizers
            assert all(map(optimizers.find, names))
            assert command.dataset in (None, "digits", "shakespeare", *sets.PUBLISHED)
            assert command.model in (None, *networks.MODELS, *language.MODELS)
            assert command.workload in (None, "own_workload:diabetes", *named.NAMED)


@pytest.mark.parametrize("arguments", CALLS["-m"], ids=" ".join)
def test_every_documented_experiment_exists_and_takes_its_arguments(arguments, monkeypatch):
    module, name, *_ = arguments
    stand_in = mock.Mock()
    real = experiments.COMMANDS[name]
    monkeypatch.setitem(
        experiments.COMMANDS, name, functools.wraps(real)(lambda *a, **k: stand_in())
    )
    experiments.run(arguments[1:])
    assert (module, stand_in.call_count) == ("benchmarks.experiments", 1)


def has_settings(command, settings):
    """On a published image set the defaults are mlp, 10 epochs and a batch of 128."""
    defaults = {"model": "mlp", "batch_size": 128, "epochs": None if command.steps else 10}
    flags = {key: defaults.get(key) if x is None else x for key, x in vars(command).items()}
    flags |= {"optimizers": set(command.optimizers), "seeds": set(command.seeds or (0, 1, 2))}
    stated = flags.keys() & settings.keys() - {"score_every", "tokens"}
    return all(flags[key] == settings[key] for key in stated)


def test_each_published_comparison_has_its_command_in_the_docs(results):
    folders = [*results.glob("paper/*"), results / "minibatch-rprop"]
    assert len(folders) == 7
    for folder in folders:
        settings = files.read_json(folder / "study.json")
        configs = [run.config for run in records.read_records(folder / "runs")]
        settings["optimizers"] = {config.optimizer for config in configs}
        settings["seeds"] = {config.seed for config in configs}
        assert any(has_settings(x, settings) for x in COMMANDS.values() if type(x) is Compare)


def after_one_step(workload, config):
    """The test loss, worked out apart from the training loop. The step sees all examples."""
    start = workload.init(jax.random.split(jax.random.key(config.seed))[0])
    train, test = (split.make(split.rows) for split in (workload.train, workload.test))
    grads = jax.grad(lambda params: workload.loss(params, train, None).loss.mean())(start)
    make = optimizers.find(config.optimizer).factory
    undecayed = {"weight_decay": 0} if "weight_decay" in inspect.signature(make).parameters else {}
    optimizer = make(1) if config.is_untuned else make(config.learning_rate, **undecayed)
    updates, _ = jax.jit(optimizer.update)(grads, optimizer.init(start), start)
    updates = optax.tree.add_scale(updates, -config.learning_rate * config.weight_decay, start)
    return float(workload.loss(optax.apply_updates(start, updates), test, None).loss.mean())


# Commands that are the same once shrunk are run once.
@pytest.mark.usefixtures("tiny_model")
@pytest.mark.parametrize(
    "line", {shrunk(x): line for line, x in COMMANDS.items() if type(x) in SHRUNK}.values()
)
def test_a_command_gives_the_right_result_at_a_tiny_size(line):
    Path("gene.train").write_text("8 2 2\n" + "0 1\n1 0\n1 0\n0 1\n" * 4)
    command = shrunk(COMMANDS[line])
    command.run()
    report = Path("out/report.md").read_text("utf-8")
    if isinstance(command, Speed):
        assert re.search(r"\| rprop \|[^|]+\|[^|]+\| 5\.0 \|", report)  # Bytes of state a weight.
        assert "| nrmsprop ÷ optax.nadam |" in report
    elif isinstance(command, Field):
        least = f"{0.2 + math.log(5) / 5:.4g}"  # Of exp(5 x) − x.
        assert f"| cliff | {least} | {least} | 0.01 | {least} |" in report
    elif isinstance(command, Patterns):
        study = files.read_json(Path("out/patterns.json"))
        for result in results_of(study, study["results"][0]["set"]):
            assert f"| {100 * result['test_accuracy'][0]:.1f} |" in report
    else:
        workload = command.load(validate=isinstance(command, Tune))
        runs = records.read_records(Path("out/runs"))
        assert len(runs) == len(getattr(command, "optimizers", range(2)))
        for run in runs:
            expected = after_one_step(workload, run.config)
            assert run.epochs[-1]["test_loss"] == pytest.approx(expected, rel=1e-5)
            assert f"| {100 * run.final_score('test'):.2f} |" in report


@pytest.mark.parametrize("page", BENCHMARK_PAGES, ids=lambda page: page.name)
def test_the_samples_of_a_workload_learn(page, monkeypatch):
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    monkeypatch.setattr("nrmsprop_bench.judging.verdicts.STAGES", (2,))
    namespace = {"__name__": page.stem}
    for sample in samples(page, "python"):
        exec(sample, namespace)
    assert namespace["study"].records
    for run in namespace["study"].records:
        assert run.epochs[-1]["train_loss"] < run.epochs[0]["train_loss"]
