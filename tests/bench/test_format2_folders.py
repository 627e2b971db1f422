"""Folders that format 2's release wrote open under their default names, report and resume."""

import shutil
from pathlib import Path

import pytest

import formats
from command import copied_results, figures, record
from nrmsprop_bench import compare, records, tune

FIXTURES = formats.fixtures(2)
MADE = formats.MADE[2]
KILLED = Path("results/data-model-5e66e6bf")
TUNED = Path("results/tune-data-model-803ef251")


@pytest.fixture(autouse=True)
def stored(private_folders):
    yield from copied_results(FIXTURES)


def test_a_killed_run_ends_as_the_unbroken_one_did(capsys):
    compare(MADE["workload"](), ["nrmsprop", "nrmsprop_soap"], **MADE["KILLED"])
    assert capsys.readouterr().out.count("resuming after step 20") == 2
    resumed, unbroken = record(KILLED), record(FIXTURES / "unbroken")
    assert figures(resumed) == [pytest.approx(each, rel=1e-4) for each in figures(unbroken)]
    losses = [each["test_loss"] for each in figures(record(KILLED, "nrmsprop_soap-seed0"))]
    assert losses[3] < losses[1]


@pytest.mark.usefixtures("one_finalist")
@pytest.mark.parametrize("lost", [(), ("runs", "trials")], ids=["whole", "its journal alone"])
def test_a_tuning_study_is_not_run_again(lost, capsys):
    shutil.copytree(TUNED, "copy", ignore=shutil.ignore_patterns(*lost))
    study = tune(MADE["workload"](), ["nadamw", "nrmsprop_soap"], **MADE["TUNED"], out="copy")
    assert "train loss" not in capsys.readouterr().out
    assert {r.config: r for r in study.trials} == {
        r.config: r for r in records.read_records(TUNED / "trials")
    }
    assert len(study.records) == 4
    assert tune(MADE["workload"](), ["nadamw"], **MADE["TUNED"]).folder == TUNED
