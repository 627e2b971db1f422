"""Folders that format 1's release wrote open under their default names, report and resume."""

import shutil
from pathlib import Path

import pytest

import formats
from command import copied_results, figures, record, run
from nrmsprop_bench import records

FIXTURES = formats.fixtures(1)
MADE = formats.MADE[1]
FINISHED = Path("results/digits-mlp-6ecba190")
KILLED = Path("results/digits-mlp-02af60ab")
TUNED = Path("results/tune-digits-mlp-f0fc26b2")


@pytest.fixture(autouse=True)
def stored(private_folders):
    yield from copied_results(FIXTURES)


def test_a_finished_comparison_reports_and_takes_more_runs(capsys):
    run(f"{MADE['FINISHED']} sgd")
    assert capsys.readouterr().out.count("already done") == 4
    report = (FINISHED / "report.md").read_text("utf-8")
    assert "| sgd | 2 |" in report
    old_rows = (FIXTURES / FINISHED / "report.md").read_text("utf-8").splitlines()[6:8]
    assert all(row in report for row in old_rows)
    assert "adam, nrmsprop are stored in format 1" in report


def test_a_killed_run_ends_as_the_unbroken_one_did(capsys):
    run(f"{MADE['KILLED']} --optimizers sgd nrmsprop_soap")
    assert capsys.readouterr().out.count("resuming after epoch 2") == 2
    resumed, unbroken = record(KILLED, "sgd-seed0"), record(FIXTURES / "unbroken", "sgd-seed0")
    assert figures(resumed) == [pytest.approx(epoch, rel=1e-4) for epoch in figures(unbroken)]
    losses = [epoch["train_loss"] for epoch in figures(record(KILLED, "nrmsprop_soap-seed0"))]
    assert losses[3] < losses[1]


@pytest.mark.usefixtures("one_finalist")
def test_a_tuning_study_opens_whole_from_its_journal_alone(capsys):
    shutil.copytree(TUNED, "copy", ignore=shutil.ignore_patterns("runs", "*trial?.json"))
    run(f"{MADE['TUNED']} --out copy")
    assert "train loss" not in capsys.readouterr().out
    for kind in ("trials", "runs"):
        ours, theirs = (records.read_records(Path(each, kind)) for each in ("copy", TUNED))
        assert {r.config: r for r in ours} == {r.config: r for r in theirs}


@pytest.mark.usefixtures("one_finalist")
def test_a_tuning_study_is_not_run_again_and_takes_more_seeds(capsys):
    run(MADE["TUNED"])
    assert "train loss" not in capsys.readouterr().out
    run(MADE["TUNED"].replace("--seeds 0 1", "--seeds 0 1 2"))
    assert "on 3 seeds" in (TUNED / "report.md").read_text("utf-8")
