"""Files that are either whole or absent, whenever the process dies."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from nrmsprop_bench.errors import UserError, require

FORMAT = 4


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once it is complete and on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error


def cannot_write(path: Path, cause: object) -> UserError:
    return UserError(f"Cannot write {path}: {cause}. Earlier results are whole.")


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode(errors="replace"))


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Writes an object with its format version, one top-level key to a line."""
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
        for key, value in with_format(content).items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def parse_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    return without_format(parse_json(path), path)


def with_format(content: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, **content}


def without_format(content: Any, origin: object) -> dict[str, Any]:
    """Checks the format version of something stored, and returns the rest of it."""
    require(
        isinstance(content, dict) and "format" in content, f"{origin} is not from nrmsprop-bench."
    )
    require(
        content["format"] in range(1, FORMAT + 1),
        f"{origin} has format {content['format']}, and this release reads up to {FORMAT}. "
        "Upgrade it.",
    )
    return {key: value for key, value in content.items() if key != "format"}
