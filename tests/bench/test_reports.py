"""Reports from records alone."""

from pathlib import Path

import numpy as np
import pytest

from command import run
from nrmsprop_bench import ACCURACY, records
from nrmsprop_bench.disk import files
from nrmsprop_bench.errors import UserError
from nrmsprop_bench.records import RunConfig, RunRecord
from nrmsprop_bench.report import classes

ABOUT = {"versions": {}, "device_kind": "cpu", "device_count": 1, "processor": "x", "cores": 1}
FIGURES = ("train_loss", "train_accuracy", "test_loss", "test_accuracy")


def store(names, confusion=None, **settings):
    config = RunConfig("set", "mlp", "adam", **{"seed": 0, "epochs": 1, **settings})
    confusion = confusion or (3 * np.eye(len(names), dtype=int) + 1).tolist()
    epochs = [{"step": 1, "seconds": 1.0} | dict.fromkeys(FIGURES, 0.5)]
    stored = RunRecord(
        config, "finished", epochs, confusion, names, {"train": 9}, 1, 1, ABOUT, ACCURACY, None
    )
    files.write_json(Path("out/study.json"), {"study": "compare"})
    path = Path("out/runs", f"{config.name}.json")
    records.write_record(path, stored)
    return path


def test_class_metrics_read_rows_as_true_classes():
    precision, recall, f1 = classes.metrics(np.array([[3, 1, 0], [2, 4, 0], [0, 0, 0]]))
    np.testing.assert_allclose(precision, [3 / 5, 4 / 5, np.nan])
    np.testing.assert_allclose(recall, [3 / 4, 4 / 6, np.nan])
    np.testing.assert_allclose(f1, [6 / 9, 8 / 11, np.nan])


def test_a_class_with_no_test_examples_is_absent_and_not_a_failure():
    store(["a", "b", "c"], [[2, 0, 0], [0, 2, 0], [0, 0, 0]])
    run("report out")
    report = Path("out/report.md").read_text("utf-8")
    assert "| adam | 1.000 | 1.000 (a) | 1.000 (a) |" in report
    assert "| 2 | c | absent | absent | absent |" in report


@pytest.mark.fitted_margins
def test_class_names_stay_text():
    store(["a|b", r"$\frac$", "<b>x</b>", "two\nlines", "猫"])
    run("report out")
    report = Path("out/report.md").read_text("utf-8")
    for shown in (r"a\|b", r"&#36;\\frac&#36;", "&#60;b&#62;x&#60;/b&#62;", "two lines", "猫"):
        assert f"| {shown} | 0.500 | 0.500 | 0.500 |" in report


@pytest.mark.fitted_margins
def test_two_hundred_classes_get_a_page_of_their_own():
    store([f"class {number}" for number in range(200)])
    run("report out")
    assert len(Path("out/report.md").read_text("utf-8").splitlines()) < 50
    assert "| 199 | class 199 |" in Path("out/classes.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:50], "seed1.json is damaged"),
        (lambda text: text.replace('"format": 4', '"format": 5'), "has format 5"),
        (lambda text: text.replace('"status"', '"state"'), "not a run record"),
        (lambda text: text.replace('"batch_size": 128', '"batch_size": 8'), "mixes settings"),
    ],
)
def test_a_bad_record_is_named(change, message):
    store(["a", "b"])
    path = store(["a", "b"], seed=1)
    path.write_text(change(path.read_text()))
    with pytest.raises(UserError, match=message):
        run("report out")
