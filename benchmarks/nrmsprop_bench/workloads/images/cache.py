"""Decoded arrays in the user's cache: one file for each source, replaced when it changes."""

import hashlib
import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nrmsprop_bench import console
from nrmsprop_bench.disk import files
from nrmsprop_bench.errors import UserError
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.workloads.images.image_set import Source, Split
from nrmsprop_bench.workloads.locate import cache_folder

_DECODER_VERSION = 2  # Raise it when the same files would decode to other arrays.


def decoded(source: Source, variant: object) -> tuple[Sequence[str], dict[str, Split]]:
    key = hashlib.sha256(ascii((str(source.location.resolve()), variant)).encode()).hexdigest()
    path = cache_folder() / "decoded" / f"{key[:24]}.npz"
    stamp = _stamp(source)
    # A missing or damaged cache is made again; zip's checksums find the damage.
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(path) as npz,
    ):
        about = json.loads(npz["about"].item())
        if about["stamp"] == stamp:
            require_memory(path.stat().st_size, source.location)
            return about["classes"], {
                name: Split.of(npz[f"{name}_images"], npz[f"{name}_labels"])
                for name in about["splits"]
            }

    class_names, splits = source.decode()
    about = {"stamp": stamp, "classes": list(class_names), "splits": list(splits)}
    arrays: dict[str, Any] = {"about": json.dumps(about)}
    for name, split in splits.items():
        arrays |= {f"{name}_images": split.images, f"{name}_labels": split.labels}
    try:
        with files.atomic_file(path) as file:
            np.savez(file, **arrays)
    except UserError as error:
        console.say(f"The decoded images are not cached in {cache_folder()}: {error.__cause__}")
    return class_names, splits


def _stamp(source: Source) -> str:
    stamp = hashlib.sha256(bytes([_DECODER_VERSION]))
    for path in source.files:
        status = path.stat()
        # ctime catches an edit that keeps the size and puts mtime back.
        facts = (str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        stamp.update(ascii(facts).encode())
    return stamp.hexdigest()
