"""Folders that format 3's release wrote open under their default names, report and resume."""

from pathlib import Path

import pytest

import formats
from command import copied_results, figures, record
from nrmsprop_bench import records, switch, tune
from nrmsprop_bench.judging import winners

FIXTURES, MADE = formats.fixtures(3), formats.MADE[3]
KILLED = Path("results/data-model-5e66e6bf")
TUNED = Path("results/tune-data-model-803ef251")


@pytest.fixture(autouse=True)
def stored(private_folders):
    yield from copied_results(FIXTURES)


def test_killed_runs_end_as_the_unbroken_ones_did(capsys):
    study = switch(MADE["workload"](), "nrmsprop_soap", **MADE["KILLED"])
    assert capsys.readouterr().out.count("resuming after step 20") == 2
    assert not study.trials
    resumed, unbroken = (
        figures(record(x, "nrmsprop_soap-seed0")) for x in (KILLED, FIXTURES / "unbroken")
    )
    assert resumed == [pytest.approx(each, rel=1e-3) for each in unbroken]
    # This rule has changed since, so it goes its own way.
    losses = [each["train_loss"] for each in figures(record(KILLED, "nrmsprop_auto-seed0"))]
    assert max(losses[2:]) < 1.2 * max(losses[:2])


def test_a_tuning_study_adds_only_the_reruns_of_its_runner_up():
    stored, trained = {run.config for run in records.read_records(TUNED / "runs")}, set()
    job = MADE["TUNED"] | {"on_score": lambda config, _: trained.add(config)}
    trials = records.by_optimizer(tune(MADE["workload"](), ["nadamw"], **job).trials)
    _, runner_up = winners.finalists(trials["nadamw"])
    assert {winners.rerun(runner_up.config, seed) for seed in job["seeds"]} <= trained
    assert not trained & stored


@pytest.mark.usefixtures("one_finalist")
def test_a_tuning_study_keeps_its_runs_and_its_weights(capsys):
    study = tune(MADE["workload"](), ["nadamw"], keep_weights=True, **MADE["TUNED"])
    assert "train loss" not in capsys.readouterr().out
    assert study.folder == TUNED
    assert {r.config for r in study.trials} == {
        r.config for r in records.read_records(TUNED / "trials")
    }
    assert study.weights("nadamw")["head"].any()
    assert "nrmsprop_auto" in (TUNED / "report.md").read_text("utf-8")
