"""Numbers as spreadsheets write them. Babel reads them; the choice of decimal mark is ours."""

import math
from collections.abc import Iterable
from typing import Literal

from babel import Locale
from babel.numbers import NumberFormatError, get_group_symbol, parse_decimal

Decimal = Literal["point", "comma"]

_LOCALES = {"point": Locale("en"), "comma": Locale("de")}
_SPELLINGS = {
    decimal: str.maketrans({"−": "-"} | dict.fromkeys(" \u00a0\u202f'’", get_group_symbol(locale)))
    for decimal, locale in _LOCALES.items()
}


def parse(text: str, decimal: Decimal) -> float | None:
    """The finite number that `text` spells, if it spells one."""
    try:
        spelled = text.translate(_SPELLINGS[decimal])
        value = float(parse_decimal(spelled, _LOCALES[decimal], strict=True))
    except (NumberFormatError, ArithmeticError, ValueError):
        return None
    return value if math.isfinite(value) and "_" not in text else None


def is_number(text: str) -> bool:
    return parse(text, "point") is not None or parse(text, "comma") is not None


def decimal_shown_by(cells: Iterable[str]) -> Decimal | None:
    """The mark shown by the first cell that can be read in one way only."""
    for text in cells:
        if "." in text or "," in text:
            point, comma = parse(text, "point"), parse(text, "comma")
            if (point is None) != (comma is None):
                return "point" if comma is None else "comma"
    return None
