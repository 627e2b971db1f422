"""The experiments, at a tiny size."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax.numpy as jnp
import optax
import pytest

import toy
from benchmarks.experiments import (
    ablations,
    accelerator,
    endless,
    lengths,
    nanogpt,
    ppo,
    suite,
    tables,
)
from nrmsprop_bench import cli, records
from nrmsprop_bench.commands import Compare
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.optimizers import find
from nrmsprop_bench.studies.speed import Speed
from nrmsprop_bench.workloads import named


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("nrmsprop_bench.report.write", lambda _: None)


@pytest.mark.parametrize("study", ablations.STUDIES)
def test_each_variant_of_an_ablation_is_published_and_changed_the_result(study, results):
    cases, variants = ablations.STUDIES[study]
    published = records.read_records(results / "ablations" / study / next(iter(cases)) / "runs")
    assert {run.config.optimizer for run in published} == set(variants)
    assert len({run.epochs[-1]["test_loss"] for run in published}) == len(variants)
    assert all(find(spec).factory(1e-3) for spec in variants.values())


def test_an_ablation_is_scored_on_validation_data(monkeypatch):
    case = ablations.Case(lambda _: toy.line(validation=toy.table(7, 1)), {"devices": 1})
    monkeypatch.setitem(ablations.STUDIES, "soap", ({"toy": case}, {"plain": "sgd"}))
    ablations.main("soap")
    (run,) = records.read_records(Path("results/ablations/soap/toy/runs"))
    assert run.examples == {"train": 100, "test": 7}
    ((name, score),) = ablations.table(Path("results/ablations/soap")).rows
    assert (name, float(score)) == ("plain", pytest.approx(run.final_score("test"), rel=1e-3))


def test_the_command_for_other_lengths_runs_each_and_tabulates_it(monkeypatch):
    monkeypatch.setitem(named.SUITE, "toy", lambda _: toy.line(batch_size=4))
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    monkeypatch.setattr(lengths, "CASES", {"toy": (8, 0.03)})
    lengths.main()
    assert {run.total_steps for run in Tuned.read(Path("results/lengths/toy-8")).reruns} == {8}
    (row,) = lengths.table(Path("results/lengths")).rows
    assert (row[0], row[3], row[-1]) == ("toy, 8 steps", "1", "inconclusive")
    assert float(row[4]) == pytest.approx(float(row[1]) / float(row[2]), rel=0.01)


def test_the_suite_and_the_runs_with_no_end_share_a_study(monkeypatch):
    monkeypatch.setitem(named.NAMED, "cnn", lambda _: toy.line(steps=8, batch_size=4))
    monkeypatch.setattr("nrmsprop_bench.studies.tune.TRIALS", 1)
    suite.main(["cnn"])
    endless.main(["cnn"])
    studies = tables.studies(Path("results/suite"))
    assert set(studies["cnn"].optimizers) == {tables.AUTO, tables.ENDLESS, *suite.rivals("cnn")}
    known, free = (studies["cnn"].runs_of(x)[:3] for x in (tables.AUTO, tables.ENDLESS))
    means = [sum(run.final_score("validation") for run in runs) for runs in (known, free)]
    (row,) = endless.table(studies).rows
    assert all(map(float, row[1:]))
    assert row[3] == f"{means[1] / means[0]:.3f}"


def test_ppo_s_returns_are_stored_and_not_run_again(monkeypatch):
    over_seeds = mock.Mock(return_value=jnp.array([100.0, 104.0]))
    example = {"STEPS": 5, "adam": optax.adam, "over_seeds": over_seeds}
    monkeypatch.setattr("runpy.run_path", lambda _: example)
    for _ in range(2):
        ppo.main(seeds=2)
    assert over_seeds.call_count == 1 + len(ppo.RATES)
    assert ppo.table(Path("results/ppo")).rows[0] == ["nrmsprop_auto", "102", "2"]


def test_nanogpt_s_optimizer_spares_the_norms_and_ends_at_a_tenth_of_its_rate():
    optimizer = nanogpt.adamw(1.0)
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

    monkeypatch.setattr(nanogpt, "compare", compare)
    workload = toy.line(outer_layers=lambda _: True)
    winner = mock.Mock(optimizer="muon", form="beta=0.9+outer_layers_on_adamw")
    for needed, tried in {300: [500, 350, 250], 1200: [500, 700, 1000, 1400]}.items():
        runs.clear()
        nanogpt.straddle(winner, workload, Path("out"))
        assert [run.total_steps for run in runs[::3]] == tried
        assert nanogpt.steps_to_target(runs) == pytest.approx(needed)
    assert forms[0] == {"beta": 0.9, "to_adamw": True}
    assert nanogpt.steps_to_target(runs[:9]) is None


def test_the_accelerator_s_command_puts_its_three_parts_in_one_folder(monkeypatch):
    monkeypatch.setattr(subprocess, "run", mock.Mock(return_value=mock.Mock(returncode=0)))
    with pytest.raises(SystemExit, match="False"):
        accelerator.main(out=Path("card"))
    tests, *studies = (call.args[0] for call in subprocess.run.call_args_list)
    assert tests[:3] == [sys.executable, "-m", "pytest"]
    assert Path(tests[-2]).is_file()
    assert tests[-1] == "--junitxml=card/contract.xml"
    parsed = [cli.parse(arguments[3:]) for arguments in studies]
    assert [(type(each), each.out.parent.name) for each in parsed] == [
        (Speed, "card"),
        (Compare, "card"),
    ]
