"""A CSV file's columns, without the titles and blanks that spreadsheets put around them."""

import csv
import io
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import clevercsv

from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.patterns import numbers

LABEL_NAMES = ("label", "class", "target")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 50, 200_000


class Table(NamedTuple):
    """`header` is empty if the file has none. `rows` holds each row's number in the file."""

    path: Path
    delimiter: str
    header: list[str]
    rows: list[int]
    columns: list[tuple[str, ...]]

    def name(self, column: int) -> str:
        return self.header[column] if self.header else f"column {column + 1}"

    def place(self, column: int, cell: str) -> str:
        """Where a cell first stands."""
        row = self.rows[self.columns[column].index(cell)]
        return f"{self.path}, row {row}, {self.name(column)!r}"


def parse(path: Path, text: str, label_column: str | None) -> Table:
    delimiter = _delimiter(path, text)
    rows = _rows(path, text, delimiter)
    require(len(rows) > 1, f"{path} holds no table.")
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    require(width > 1, f"{path} has one column. Separate them with commas, semicolons or tabs.")
    for number, cells in rows.items():
        require(
            len(cells) == width,
            f"{path}, row {number}: it has {len(cells)} cells, and most rows have {width}.",
        )
    top, *body = rows.values()
    columns = list(zip(*body, strict=True))
    if _is_header(path, top, columns, label_column):
        return Table(path, delimiter, top, list(rows)[1:], columns)
    return Table(path, delimiter, [], list(rows), list(zip(top, *body, strict=True)))


def _delimiter(path: Path, text: str) -> str:
    lines = [line for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip(",;\t| ")]
    sample = "\n".join(lines[:_SAMPLE_LINES])
    require(sample, f"{path} holds no table.")
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    require(
        dialect, f"{path} could be split at more than one mark. Add a header, or quote its text."
    )
    return str(dialect.delimiter or ",")


def _rows(path: Path, text: str, delimiter: str) -> dict[int, list[str]]:
    """The rows that hold something, without the columns that hold nothing."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    try:
        for number, cells in enumerate(reader, 1):
            cells = [cell.strip() for cell in cells]
            filled = [cell for cell in cells if cell]
            # A title, or Excel's "sep=;", is a lone piece of text above the table.
            if filled and (rows or len(filled) > 1 or numbers.is_number(filled[0])):
                rows[number] = cells
    except csv.Error as error:
        raise UserError(
            f"{path}, line {reader.line_num}: {error}. Is a quote left open?"
        ) from error
    require(rows, f"{path} has one column. Separate them with commas, semicolons or tabs.")
    used = sorted({index for cells in rows.values() for index, cell in enumerate(cells) if cell})
    return {n: [cells[i] for i in used if i < len(cells)] for n, cells in rows.items()}


def _is_header(
    path: Path, top: list[str], below: list[tuple[str, ...]], label_column: str | None
) -> bool:
    cells = [(cell, column) for cell, column in zip(top, below, strict=True) if cell]
    words = [(cell, column) for cell, column in cells if not numbers.is_number(cell)]
    new_words = [cell.casefold() for cell, column in words if cell not in column]
    if {*LABEL_NAMES, (label_column or "").casefold()} & set(new_words):
        return True
    if len(words) == len(cells):
        over_numbers = any(numbers.is_number(c[0]) and cell not in c for cell, c in words)
        return over_numbers or 2 * len(new_words) > len(words)
    # pandas numbers the columns that have no name.
    numerals = [cell for cell, _ in cells if numbers.is_number(cell)]
    is_counting = numerals == [str(n) for n in range(len(numerals))]
    if not is_counting or len(new_words) < len(words) or (words and len(numerals) < 2):
        return False
    require(
        not all(cell in column for cell, column in cells),
        f"{path}: the first row, {', '.join(top)}, could be a header or data. Name the columns.",
    )
    return True
