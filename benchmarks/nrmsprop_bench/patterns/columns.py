"""Which of a table's columns are the labels and the features, and their values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.patterns import numbers
from nrmsprop_bench.patterns.csv_table import LABEL_NAMES, Table
from nrmsprop_bench.patterns.numbers import Decimal
from nrmsprop_bench.patterns.samples import Samples

_ROW_NAMES = re.compile(r"|(.*[ _])?(id|index)|row|no\.?|#|unnamed: 0", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+−(]?[$€£¥]?\s*[-−]?\d[\d.,\s'’]*[-%$€£¥)]?")
_MISSING = {"?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}
_MANY = 20  # Fewer rows can rise by chance, and fewer numbers can well be classes.
_MOST_CATEGORIES = 1000
_MOST_LISTED = 12


class Columns:
    """Chosen on the training table, and then applied to the test table too."""

    def __init__(
        self, table: Table, label_column: str | None, decimal: Decimal | None, keep: Sequence[str]
    ) -> None:
        self._train, self._decimal = table, decimal
        self._label = _label_index(table, label_column)
        kept = {_index(table, name, "--keep-columns") for name in keep}
        self._categories: dict[int, list[str] | None] = {}
        left_out = []
        for index, cells in enumerate(table.columns):
            if index == self._label:
                continue
            if index not in kept and _names_rows(table.name(index), cells):
                left_out.append(repr(table.name(index)))
            else:
                self._categories[index] = _categories(table, index)
        labels = repr(table.name(self._label))
        if left_out:
            console.say(
                f"{table.path}: left out {', '.join(left_out)}, as a row number or name. "
                "See --keep-columns."
            )
        require(self._categories, f"{table.path} has no feature columns beside {labels}.")
        features = [
            repr(table.name(index)) + (f" ({len(kinds)} categories, one-hot)" if kinds else "")
            for index, kinds in self._categories.items()
        ]
        more = f" and {len(features) - _MOST_LISTED} more" if len(features) > _MOST_LISTED else ""
        console.say(
            f"{table.path}: the labels are {labels}. "
            f"The features are {', '.join(features[:_MOST_LISTED])}{more}."
        )

    def samples(self, table: Table, will_split: bool) -> Samples:
        require(
            (table.header, len(table.columns)) == (self._train.header, len(self._train.columns)),
            f"{table.path} and {self._train.path} must have the same columns, in the same order.",
        )
        numeric = [table.columns[index] for index, kinds in self._categories.items() if not kinds]
        decimal = self._decimal or numbers.decimal_shown_by(c for each in numeric for c in each)
        features, names = [], []
        for index, kinds in self._categories.items():
            if kinds:
                texts = np.array(_kinds(table, index))
                features += [texts == kind for kind in kinds]
                names += [f"{table.name(index)} = {kind}" for kind in kinds]
            else:
                values = {c: _number(table, index, c, decimal) for c in _distinct(table, index)}
                features.append([values[cell] for cell in table.columns[index]])
                names.append(table.name(index))
        labels, class_names = _classes(table, self._label, will_split)
        return Samples(np.array(features, float).T.copy(), labels, class_names, names)


def _index(table: Table, name: str, flag: str) -> int:
    width, wanted = len(table.columns), name.strip().casefold()
    found = [index for index, each in enumerate(table.header) if each.casefold() == wanted]
    require(len(found) < 2, f"{table.path} has two columns {name!r}. Pass one's number as {flag}.")
    require(
        found or (name.isdecimal() and 1 <= int(name) <= width),
        f"{table.path} has no column {name!r}. "
        f"Choose from: {', '.join([*table.header, f'a number from 1 to {width}'])}.",
    )
    return found[0] if found else int(name) - 1


def _label_index(table: Table, label_column: str | None) -> int:
    if label_column is not None:
        return _index(table, label_column, "--label-column")
    found = [index for index, name in enumerate(table.header) if name.casefold() in LABEL_NAMES]
    require(
        len(found) < 2,
        f"{table.path}: {' and '.join(repr(table.name(i)) for i in found)} could each hold the "
        "labels. Pass one's name or number as --label-column.",
    )
    return found[0] if found else len(table.columns) - 1


def _names_rows(name: str, cells: Sequence[str]) -> bool:
    """In a file sorted by class, a row's number gives its class away."""
    if not name:
        return True
    if len(set(cells)) < len(cells):
        return False
    if _ROW_NAMES.fullmatch(name):
        return True
    if len(cells) < _MANY:
        return False
    if all(re.fullmatch(r"\d{1,15}([.,]0+)?", cell) for cell in cells):
        values = np.array([int(re.split("[.,]", cell)[0]) for cell in cells])
        return len(set(np.sign(np.diff(values)))) == 1 or bool(np.ptp(values) == len(cells) - 1)
    return all(cell[:1].isalpha() for cell in cells)


def _distinct(table: Table, index: int) -> list[str]:
    cells = list(dict.fromkeys(table.columns[index]))
    if "" in cells:
        raise UserError(f"{table.place(index, '')}: the value is missing.")
    return cells


def _categories(table: Table, index: int) -> list[str] | None:
    """`None` for a column of numbers, among which a stray word is a mistake."""
    cells, counts = _distinct(table, index), Counter(table.columns[index])
    words = [c for c in cells if not (_AMOUNT.fullmatch(c) or numbers.is_number(c))]
    if not (words := [word for word in words if word.casefold() not in _MISSING]):
        return None
    is_mixed = any(map(numbers.is_number, cells))
    if is_mixed and (len(cells) > _MANY or min(counts[word] for word in words) == 1):
        return None
    rows = len(table.rows)
    require(
        len(cells) <= min(_MOST_CATEGORIES, max(_MANY, rows // 2)),
        f"{table.place(index, words[0])}: {words[0]!r} is not a number, and {len(cells):,} values "
        f"in {rows:,} rows are too many for categories. Make them numbers, or remove the column.",
    )
    return list(dict.fromkeys(_kinds(table, index)))


def _kinds(table: Table, index: int) -> list[str]:
    return [unicodedata.normalize("NFKC", x).casefold().rstrip(".") for x in _texts(table, index)]


def _texts(table: Table, index: int) -> list[str]:
    tidy = {c: unicodedata.normalize("NFC", " ".join(c.split())) for c in _distinct(table, index)}
    return [tidy[cell] for cell in table.columns[index]]


def _number(table: Table, index: int, cell: str, decimal: Decimal | None) -> float:
    value = numbers.parse(cell, decimal or "point")
    if value is None:
        raise UserError(
            f"{table.place(index, cell)}: {cell!r} is not a finite number with a decimal "
            f"{decimal or 'point'}. If this column holds the labels, see --label-column."
        )
    if decimal is None and ("," in cell or ("." in cell and table.delimiter != ",")):
        raise UserError(
            f"{table.place(index, cell)}: the mark in {cell!r} could start decimals or group "
            "thousands. Pass --decimal point or --decimal comma."
        )
    return value


def _classes(table: Table, index: int, will_split: bool) -> tuple[np.ndarray, list[str]]:
    """Numbers the classes as they first appear, so that their spelling changes no result."""
    names = [re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text) for text in _texts(table, index)]
    counts = Counter(names)
    require(
        not _is_quantity(counts),
        f"{table.path}: {table.name(index)!r} holds {len(counts):,} different numbers, so this is "
        "a regression, and patterns only classifies. Choose another --label-column, or give "
        "compare a --workload of your own.",
    )
    spellings: dict[str, str] = {}
    for name in counts:
        first = spellings.setdefault(name.casefold(), name)
        if name != first:
            raise UserError(
                f"{table.path}, row {table.rows[names.index(name)]}: the label {name!r} differs "
                f"from {first!r} only in case. Spell them alike, or name them apart."
            )
    for name, count in counts.items():
        if count == 1 and will_split:
            raise UserError(
                f"{table.path}, row {table.rows[names.index(name)]}: no other row has the label "
                f"{name!r}, so its class cannot be split. Is it a header or a total, or is "
                f"{table.name(index)!r} not the label column (see --label-column)?"
            )
    labels = {name: label for label, name in enumerate(counts)}
    return np.array([labels[name] for name in names]), list(counts)


def _is_quantity(counts: Counter[str]) -> bool:
    if len(counts) < 3 or not all(map(numbers.is_number, counts)):
        return False
    are_rare = 10 * list(counts.values()).count(1) > len(counts)
    signs = (
        len(counts) > _MANY,
        are_rare,
        not all(name.lstrip("-").isdecimal() for name in counts),
    )
    return sum(signs) >= 2
