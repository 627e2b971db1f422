"""The docs' samples of the benchmarks run, and rerun what was published."""

import dataclasses
import inspect
import math
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
import pytest
import tyro

import toy
from nrmsprop_bench import cli, optimizers, records
from nrmsprop_bench.commands import Compare, Switch, Training, Tune
from nrmsprop_bench.disk import files
from nrmsprop_bench.field.study import Field
from nrmsprop_bench.machine.cluster import Cluster
from nrmsprop_bench.patterns.report import results_of
from nrmsprop_bench.patterns.study import Patterns
from nrmsprop_bench.report.tuned import Tuned
from nrmsprop_bench.studies.speed import Speed
from nrmsprop_bench.workloads import named
from nrmsprop_bench.workloads.images import networks, sets
from nrmsprop_bench.workloads.language import workload as language
from pages import BENCHMARK_PAGES, PAGES, ROOT, samples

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
pre-commit() { :; }
"""

# Compiling takes all of the time here, so one small layer stands in for every network.
TINY = {"dataset": "digits", "model": "tiny", "epochs": 1, "batch_size": 16, "train_examples": 16}
TINY_JOB = {**TINY, "seeds": (0,), "devices": 1, "bf16": False, "augment": False}
TINY_JOB |= dict.fromkeys(["workload", "data_dir", "steps", "score_every", "tokens"])
SHRUNK = {
    Compare: {**TINY_JOB, "cluster": Cluster(), "learning_rate": 1e-3},
    Switch: TINY_JOB,
    Tune: {**TINY_JOB, "trials": 1},
    Patterns: {"epochs": 2, "seeds": (0,)},
    Field: {"jobs": ("cliff",), "seeds": 2},
    Speed: {"parameters": 4000, "leaves": 2, "rounds": 1, "updates_only": True},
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
    scripts = ("ablations", "accelerator", "lengths", "nanogpt", "suite")
    by_program = {"nrmsprop-bench": [], **{f"benchmarks/{name}.py": [] for name in scripts}}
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


@pytest.fixture(autouse=True)
def scripts_can_import_each_other(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def script(name):
    path = f"benchmarks/{name}.py"
    assert CALLS[path]
    return runpy.run_path(str(ROOT / path))


@pytest.mark.parametrize("arguments", CALLS["benchmarks/ablations.py"], ids=" ".join)
def test_each_published_variant_of_an_ablation_changes_the_result(arguments):
    def loss(weights, batch, key):
        # A long side, and a short one that is not too thin to be a matrix's.
        x = jnp.tile(batch["x"], 50) * jnp.cos(jnp.arange(150) * batch["x"][:, :1])
        return ((x @ weights - batch["y"][:, None] * jnp.arange(12)) ** 2).mean(1)

    ablations, study = script("ablations"), arguments[0]
    cases, _ = ablations["STUDIES"][study]
    published = records.read_records(RESULTS / "ablations" / study / next(iter(cases)) / "runs")
    workload = toy.line(init=lambda _: jnp.zeros((150, 12)), loss=loss, steps=900)
    cases.clear()
    cases["toy"] = ablations["Case"](lambda _: workload, {"devices": 1, "score_every": 900})
    with mock.patch("nrmsprop_bench.report.write"):
        tyro.cli(ablations["main"], args=arguments)
    ours = records.read_records(Path("results/ablations", study, "toy/runs"))
    assert [run.config.name for run in ours] == [run.config.name for run in published]
    assert len({run.final_score("test") for run in ours}) == len(ours)


def test_the_command_for_other_lengths_runs_each_and_tabulates_it(monkeypatch):
    monkeypatch.setitem(named.SUITE, "toy", lambda _: toy.line(batch_size=4))
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    lengths = script("lengths")
    lengths["CASES"].clear()
    lengths["CASES"]["toy"] = {8: 0.03}
    lengths["main"]()
    study = Tuned.read(Path("results/lengths/toy-8"))
    assert {run.total_steps for run in study.reruns} == {8}
    (row,) = lengths["table"](Path("results/lengths")).rows
    assert row[2:5] == [*map(study.mean_test_score, ("nrmsprop_auto", "muon")), "1"]


def test_the_suite_s_command_writes_its_summary(monkeypatch):
    monkeypatch.setitem(named.NAMED, "physics", lambda _: toy.line(steps=8, batch_size=4))
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    script("suite")["main"](["physics"])
    summary = Path("results/suite/summary.md").read_text("utf-8")
    study = Tuned.read(Path("results/suite/physics"))
    for name in study.optimizers:
        assert f"| {study.mean_test_score(name)} |" in summary
    assert len(study.optimizers) == 9
    assert "| Geometric mean |" in summary


def test_nanogpt_s_optimizer_spares_the_norms_and_ends_at_a_tenth_of_its_rate():
    optimizer = script("nanogpt")["adamw"](1.0)
    params = {"scale": jnp.ones(2), "kernel": jnp.ones((2, 2))}
    state = optax.tree.set(optimizer.init(params), count=jnp.int32(2000))
    updates, _ = optimizer.update(optax.tree.zeros_like(params), state, params)
    assert (updates["scale"][0], updates["kernel"][0, 0]) == (0, pytest.approx(-0.01))


def test_lengths_are_tried_until_two_straddle_nanogpt_s_loss(monkeypatch):
    runs, forms = [], []

    def compare(workload, optimizers, steps, **settings):
        forms.append(optimizers["muon"].keywords)
        for seed in range(3):  # The first seed alone would stop at other lengths.
            loss = 1.88 * (steps / needed) ** -0.1 + 0.05 * (seed - 1)
            run = mock.Mock(status="finished", total_steps=steps, metric=workload.metric)
            run.config.seed, run.final_score.return_value = seed, loss
            runs.append(run)
        return mock.Mock(records=runs[-3:])

    monkeypatch.setattr("nrmsprop_bench.compare", compare)
    nanogpt, workload = script("nanogpt"), toy.line(outer_layers=lambda _: True)
    winner = mock.Mock(optimizer="muon", form="beta=0.9+outer_layers_on_adamw")
    for needed, lengths in {300: [500, 350, 250], 1200: [500, 700, 1000, 1400]}.items():
        runs.clear()
        nanogpt["straddle"](winner, workload, Path("out"))
        assert [run.total_steps for run in runs[::3]] == lengths
        assert nanogpt["steps_to_target"](runs) == pytest.approx(needed)
    assert forms[0] == {"beta": 0.9, "to_adamw": True}
    assert nanogpt["steps_to_target"](runs[:9]) is None


def test_the_accelerator_s_command_puts_its_three_parts_in_one_folder(monkeypatch):
    main = script("accelerator")["main"]
    monkeypatch.setattr(subprocess, "run", mock.Mock(return_value=mock.Mock(returncode=0)))
    with pytest.raises(SystemExit, match="False"):
        main(out=Path("card"))
    tests, *studies = (call.args[0] for call in subprocess.run.call_args_list)
    assert tests[:3] == [sys.executable, "-m", "pytest"]
    assert Path(tests[-2]).is_file()
    assert tests[-1] == "--junitxml=card/contract.xml"
    parsed = [cli.parse(arguments[3:]) for arguments in studies]
    assert [(type(each), each.out.parent.name) for each in parsed] == [
        (Speed, "card"),
        (Compare, "card"),
    ]


@pytest.mark.parametrize("page", BENCHMARK_PAGES, ids=lambda page: page.name)
def test_the_samples_of_a_workload_learn(page, monkeypatch):
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    namespace = {"__name__": page.stem}
    for sample in samples(page, "python"):
        exec(sample, namespace)
    assert namespace["study"].records
    for run in namespace["study"].records:
        assert run.epochs[-1]["train_loss"] < run.epochs[0]["train_loss"]


def has_settings(command, settings):
    """On a published image set the defaults are mlp, 10 epochs and a batch of 128."""
    defaults = {"model": "mlp", "batch_size": 128, "epochs": None if command.steps else 10}
    defaults["schedule"] = "cosine"  # Where a search starts.
    if command.model in language.MODELS:
        defaults["batch_size"] = 12
    flags = {key: defaults.get(key) if x is None else x for key, x in vars(command).items()}
    flags |= {"optimizers": set(command.optimizers), "seeds": set(command.seeds)}
    stated = flags.keys() & settings.keys() - {"score_every", "tokens"}
    return all(flags[key] == settings[key] for key in stated)


# These are made by the scripts of the same names.
SCRIPTED = ("ablations", "lengths", "nanogpt", "suite")
STUDIES = sorted(path.parent.relative_to(RESULTS).as_posix() for path in RESULTS.rglob("runs"))


@pytest.mark.parametrize("study", [study for study in STUDIES if not study.startswith(SCRIPTED)])
def test_a_published_comparison_has_its_command_in_the_docs(study):
    settings = files.read_json(RESULTS / study / "study.json")
    configs = [run.config for run in records.read_records(RESULTS / study / "runs")]
    settings["optimizers"] = {config.optimizer for config in configs}
    settings["seeds"] = {config.seed for config in configs}
    kind = {"compare": Compare, "tune": Tune}[settings["study"]]
    assert any(has_settings(each, settings) for each in COMMANDS.values() if type(each) is kind)
