"""A user's patterns, from CSV or from FANN's text format."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.disk import text_files
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.patterns import csv_table, numbers
from nrmsprop_bench.patterns.columns import Columns
from nrmsprop_bench.patterns.samples import TEST_SHARE, Samples, numbered

LARGEST_FILE = 50_000_000
_FANN_HEADER = re.compile(r"\s*(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]*[\r\n]")
_CSV_SUFFIXES = (".csv", ".tsv")


def load(
    path: Path,
    test_path: Path | None = None,
    label_column: str | None = None,
    decimal: numbers.Decimal | None = None,
    keep_columns: Sequence[str] = (),
) -> tuple[Samples, Samples]:
    """The training and test samples. Without a test file, each class is split 70/30."""
    path, test_path = path.expanduser(), test_path and test_path.expanduser()
    if test_path is None and path.suffix == ".train" and path.with_suffix(".test").exists():
        test_path = path.with_suffix(".test")
    columns: Columns | None = None

    def read(file: Path) -> Samples:
        nonlocal columns
        text = text_files.read(file, LARGEST_FILE)
        if file.suffix.lower() not in _CSV_SUFFIXES and _FANN_HEADER.match(text):
            return _parse_fann(file, text)
        table = csv_table.parse(file, text, label_column)
        columns = columns or Columns(table, label_column, decimal, keep_columns)
        return columns.samples(table, will_split=test_path is None)

    train = read(path)
    require(len(set(train.labels)) > 1, f"{path} has only one class. See --label-column.")
    console.say(f"The test set is {test_path or f'a fixed {TEST_SHARE:.0%} of each class'}.")
    if test_path is None:
        return train.split(seed=0)

    test = read(test_path)
    require(
        test.features.shape[1] == train.features.shape[1],
        f"{test_path} and {path} must have the same number of features.",
    )
    for name in test.class_names:
        require(name in train.class_names, f"{test_path} has the class {name!r}, and {path} not.")
    relabel = np.array([train.class_names.index(name) for name in test.class_names])
    labels = relabel[test.labels]
    if absent := [repr(name) for n, name in enumerate(train.class_names) if n not in labels]:
        console.say(f"It has no rows of {', '.join(absent)}.")
    return train, train._replace(features=test.features, labels=labels)


def _parse_fann(path: Path, text: str) -> Samples:
    """Three counts (patterns, inputs, outputs), then each pattern's inputs and outputs."""
    words = [(row, word) for row, line in enumerate(text.split("\n"), 1) for word in line.split()]
    count, inputs, outputs = (int(word) for _, word in words[:3])
    words = words[3:]
    require(
        count and inputs and outputs and len(words) == count * (inputs + outputs),
        f"{path}, row 1: it announces {count} patterns of {inputs} inputs and {outputs} outputs, "
        f"but {len(words)} numbers follow.",
    )
    values = [None if "," in word else numbers.parse(word, "point") for _, word in words]
    if None in values:
        row, word = words[values.index(None)]
        raise UserError(f"{path}, row {row}: {word!r} is not a finite number.")
    table = np.array(values, float).reshape(count, inputs + outputs)
    features, targets = table[:, :inputs], table[:, inputs:]

    is_on = targets == 1
    is_valid = np.isin(targets, (-1, 0, 1)).all(axis=1) & (
        (is_on.sum(axis=1) == 1) | (outputs == 1)
    )
    if not is_valid.all():
        row, _ = words[is_valid.argmin() * (inputs + outputs) + inputs]
        raise UserError(
            f"{path}, row {row}: these outputs are not a class. Use 1 for the class and 0 or -1 "
            "for the others."
        )
    if outputs == 1:
        require(
            len(np.unique(targets)) <= 2, f"{path}: a single output must take two values at most."
        )
    labels = is_on[:, 0].astype(int) if outputs == 1 else is_on.argmax(axis=1)
    return Samples(
        features, labels, numbered("class", max(2, outputs)), numbered("feature", inputs)
    )
