"""Reading a text file that a user has saved."""

import io
from pathlib import Path

from bs4.dammit import UnicodeDammit

from nrmsprop_bench.errors import require


def read(path: Path, most_bytes: int) -> str:
    """Its text in UTF-8, UTF-16 or Windows-1252, with any line ends as `\\n`."""
    require(path.is_file(), f"{path} is not a file.")
    require(
        path.stat().st_size <= most_bytes,
        f"{path} is larger than the limit of {most_bytes // 10**6} MB.",
    )
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    require("\0" not in text, f"{path} is not a text file. Save it as text or CSV, in UTF-8.")
    return io.StringIO(text, newline=None).read()
