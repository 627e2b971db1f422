"""Reading a text file that a user has saved."""

import io
import re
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
    content = path.read_bytes()
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    require("\0" not in text, f"{path} is not a text file. Save it as text or CSV, in UTF-8.")
    require(
        str(decoded.original_encoding).startswith("utf") or not _is_mostly_utf8(content),
        f"{path} is UTF-8 with a broken character, as when a file is cut by bytes. "
        "`iconv -c -f UTF-8 -t UTF-8` drops such characters.",
    )
    return io.StringIO(text, newline=None).read()


def _is_mostly_utf8(content: bytes) -> bool:
    """Read as Windows-1252, all of its whole characters would be garbled."""
    beyond_ascii = re.sub(r"[\0-\x7f]+", "", content.decode(errors="replace"))
    return 2 * beyond_ascii.count("\ufffd") <= len(beyond_ascii) > 0
