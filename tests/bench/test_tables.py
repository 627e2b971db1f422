"""CSV and FANN files as people save them."""

from pathlib import Path

import numpy as np
import pytest

from nrmsprop_bench.errors import UserError
from nrmsprop_bench.patterns import tables
from nrmsprop_bench.patterns.samples import Problem

CLEAN = "x,y,label\n1.5,-2,cat\n1200.25,3,dog\n0.5,4e2,cat\n2,5,dog\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def load(content, name="data.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.load(Path(name), **options)


def test_a_clean_file_is_split_within_each_class():
    train, test = load(CLEAN)
    assert train.class_names == ["cat", "dog"]
    assert sorted(train.labels) == sorted(test.labels) == [0, 1]
    rows = np.concatenate([train.features, test.features]).tolist()
    assert sorted(rows) == [[0.5, 400], [1.5, -2], [2, 5], [1200.25, 3]]


@pytest.mark.parametrize(
    "content",
    [
        GERMAN,
        "\ufeff" + GERMAN.replace("\n", "\r\n"),
        "sep=;\n" + GERMAN,
        GERMAN.replace("1200", "1.200").replace("\n", "\n;;\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("dog", "bär").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("x,y,label", "0,1,2"),
        CLEAN.replace("x,y,label", "0,1,kind"),
        CLEAN.replace("cat", "a;b;c;d").replace("dog", "e;f;g;h"),
        CLEAN.replace("cat", "a|b").replace("dog", "c|d").partition("\n")[2],
        "My table\n\n" + GERMAN.replace("1200", "1 200"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1200.25", '"1,200.25"').replace("cat", '"cat"'),
        CLEAN.replace("cat", "0").replace("dog", "1.0"),
        CLEAN.partition("\n")[2],
        "ID,x,y,label\n7,1.5,-2,cat\n3,1200.25,3,dog\n9,0.5,4e2,cat\n1,2,5,dog",
        "Class,x,y\ncat,1.5,-2\ndog,1200.25,3\ncat,0.5,4e2\ndog,2,5",
        ",x,y,label\n0,1.5,-2,cat\n1,1200.25,3,dog\n2,0.5,4e2,cat\n3,2,5,dog",
    ],
)
def test_a_spreadsheet_s_habits_change_nothing(content):
    for saved, clean in zip(load(content), load(CLEAN), strict=True):
        np.testing.assert_array_equal(saved.features, clean.features)
        np.testing.assert_array_equal(saved.labels, clean.labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        (CLEAN.replace("-2", ""), "row 2, 'y': the value is missing"),
        (CLEAN.replace("4e2", "NaN"), "row 4, 'y': 'NaN' is not a finite number"),
        (CLEAN.replace("2,5", "2,5,6"), "row 5: it has 4 cells"),
        (CLEAN.replace("3,dog", "3,Cat"), "row 3: the label 'Cat' differs"),
        (CLEAN + "9,9,Total\n", "row 6: no other row has the label 'Total'"),
        (CLEAN.replace("dog", "cat"), "only one class"),
        (CLEAN.encode("utf-16-le"), "not a text file"),
        (CLEAN.replace("4e2", "four"), "row 4, 'y': 'four' is not a finite number"),
        ("x,y\n$1,a\n$2,a\n$1,b\n$2,b", r"row 2, 'x': '\$1' is not a finite number"),
        ("x,y\n2-,a\n2-,a\n1,b\n2,b", "row 2, 'x': '2-' is not a finite number"),
        ("0,1\n0,1\n1,0\n1,0\n0,1", "could be a header or data"),
        ("x,price\n" + "".join(f"{n % 3},{n}.5\n" for n in range(9)), "this is a regression"),
        ("x,age\n" + "".join(f"{n % 3},{n % 40}\n" for n in range(50)), "this is a regression"),
        ("a\n" * 100_000, "has one column"),
        ("x;label\n1,200;a\n2;a\n3;b\n4;b", "row 2, 'x'.*--decimal"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_error_names_the_row_and_the_cause(content, message):
    with pytest.raises(UserError, match=message):
        load(content)


ROW_NUMBERS = {
    "running": range(1, 41),
    "with gaps": range(0, 120, 3),
    "falling": [f"{n}.0" for n in range(40, 0, -1)],
    "shuffled": np.random.default_rng(0).permutation(40),
    "names": [f"sample-{n}" for n in range(40)],
}


@pytest.mark.parametrize("kind", ROW_NUMBERS)
def test_a_row_number_is_left_out_and_every_choice_is_named(kind, capsys):
    rows = [f"{number},{n % 7},{'xy'[n // 20]}" for n, number in enumerate(ROW_NUMBERS[kind])]
    train, _ = load("\n".join(["n,a,Species", *rows]))
    assert train.feature_names == ["a"]
    printed = capsys.readouterr().out
    for choice in ("left out 'n'", "labels are 'Species'", "features are 'a'.", "30% of each"):
        assert choice in printed


def test_a_feature_that_looks_like_a_row_number_can_be_kept():
    rows = [f"{1980 + n},{'xy'[n // 20]}" for n in range(40)]
    assert load("\n".join(["year,kind", *rows]), keep_columns=["year"])[0].feature_names == ["year"]


@pytest.mark.parametrize("header", ["colour,doors,kind\n", ""])
def test_text_features_are_one_hot_by_the_training_file(header):
    Path("test.csv").write_text(header + "green,5more,a\nBlue.,2,b\nblue,2,a\ngreen,5more,b")
    content = header + "red,2,a\nblue,5more,b\nred,5more,a\nblue,2,b"
    train, test = load(content, test_path=Path("test.csv"))
    assert train.features.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]]
    assert test.features[:2].tolist() == [[0, 0, 0, 1], [0, 1, 1, 0]]


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "LARGEST_FILE", 10)
    with pytest.raises(UserError, match="larger than the limit"):
        load(CLEAN)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_a_feature_changes_nothing(scale):
    samples = load(CLEAN)
    scaled = [part._replace(features=scale * part.features) for part in samples]
    for actual, expected in zip(Problem.of(*scaled), Problem.of(*samples), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_fann_files_keep_their_own_split():
    Path("set.test").write_text("1 2 3\n9 8\n0 0 1\n")
    train, test = load("2 2 3\r\n1 2\r\n0 1 0\r\n3 4\r\n1 0 0\r\n", "set.train")
    assert (train.features.tolist(), train.labels.tolist()) == ([[1, 2], [3, 4]], [1, 0])
    assert (test.features.tolist(), test.labels.tolist()) == ([[9, 8]], [2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 1 1\n1\n0\n2\n1\n", "announces 3 patterns"),
        ("2 1 1\n1\n0\nx\n1\n", "row 4: 'x'"),
        ("2 1 2\n1\n0 1\n2\n0.3 0.7\n", "row 5: these outputs are not a class"),
    ],
)
def test_a_bad_fann_file_is_named(content, message):
    with pytest.raises(UserError, match=message):
        load(content, "set.data")
