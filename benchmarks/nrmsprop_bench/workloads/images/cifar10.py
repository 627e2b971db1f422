"""CIFAR-10 (Krizhevsky, 2009): binary or pickled batches, in a folder or an archive."""

import gzip
import hashlib
import io
import pickle
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.workloads import locate
from nrmsprop_bench.workloads.images.image_set import Pixels, Source, Split

URL = "https://www.cs.toronto.edu/~kriz/"
ARCHIVE = "cifar-10-binary.tar.gz"
CHECKSUM = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
_BINARY_SHA1 = {
    "data_batch_1": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
    "data_batch_2": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
    "data_batch_3": "1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
    "data_batch_4": "aab85764eb3584312d3c7f65fd2fd016e36a258e",
    "data_batch_5": "26e2849e66a845b7f1e4614ae70f4889ae604628",
    "test_batch": "67eb016db431130d61cd03c7ad570b013799c88c",
}
CLASS_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
_ROW_BYTES = 1 + 3 * 32 * 32
_FULL_BATCH = 10_000
_LARGEST_FILE = 100_000_000


def source(data_dir: Path | None) -> Source:
    root = data_dir or locate.download("cifar-10", URL, {ARCHIVE: CHECKSUM})
    archives = ("cifar-10-*.tar.gz", "cifar-10-*.tar", "cifar-10-*_archive")
    found = next(locate.search(root, "test_batch.bin", "test_batch", *archives, depth=3), None)
    if found is None:
        raise UserError(f"{root} holds no CIFAR-10. Put {URL}{ARCHIVE} there, packed or unpacked.")
    if found.stem != "test_batch":
        return Source(found, [found], lambda: _decode(found, _members(found)))
    paths = [path for name in _BINARY_SHA1 if (path := found.with_stem(name)).exists()]
    return Source(found.parent, paths, lambda: _decode(found.parent, _files(paths)))


def _files(paths: list[Path]) -> Iterator[tuple[Path, bytes]]:
    for path in paths:
        require(path.stat().st_size <= _LARGEST_FILE, f"{path} is too large for a CIFAR-10 batch.")
        yield path, path.read_bytes()


def _members(archive: Path) -> Iterator[tuple[Path, bytes]]:
    """Reads the batches into memory. Nothing is extracted, so no member can choose a path."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                path = archive / PurePosixPath(member.name).name
                if path.stem in _BINARY_SHA1 and member.isfile():
                    require(member.size <= _LARGEST_FILE, f"{path} is too large for a batch.")
                    file = tar.extractfile(member)
                    assert file is not None
                    yield path, file.read()
            while tar.fileobj.read(2**20):  # gzip checks its CRC only at the very end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{archive} is cut off or corrupt: {error}") from error


def _decode(
    location: Path, contents: Iterator[tuple[Path, bytes]]
) -> tuple[Sequence[str], dict[str, Split]]:
    batches = {path.stem: (path, _rows(path, content)) for path, content in contents}
    missing = [name for name in _BINARY_SHA1 if name not in batches]
    require(not missing, f"{location} lacks {', '.join(missing)}.")
    longest = max(len(rows) for _, rows in batches.values())
    for path, rows in batches.values():
        require(len(rows) == longest, f"{path} is cut off: {len(rows)} images of {longest}.")

    def split(prefix: str) -> Split:
        rows = np.concatenate(
            [batches[name][1] for name in _BINARY_SHA1 if name.startswith(prefix)]
        )
        images = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return Split.of(np.ascontiguousarray(images), rows[:, 0])

    return CLASS_NAMES, {"train": split("data"), "test": split("test")}


def _rows(path: Path, content: bytes) -> Pixels:
    """A batch in the binary layout: on each row a label, then three colour planes."""
    try:
        if path.suffix == ".bin":
            rows = np.frombuffer(content, np.uint8).reshape(-1, _ROW_BYTES)
        else:
            rows = _unpickled_rows(content)
        require(rows[:, 0].max() < len(CLASS_NAMES), "a label is above 9")
    except Exception as error:  # Unpickling damaged bytes can raise nearly anything.
        raise UserError(f"{path} is cut off or corrupt: {error}") from error
    if path.suffix == ".bin" and len(rows) == _FULL_BATCH:
        require(
            hashlib.sha1(content, usedforsecurity=False).hexdigest() == _BINARY_SHA1[path.stem],
            f"{path} is corrupt: its checksum is wrong.",
        )
    return rows


def _unpickled_rows(content: bytes) -> Pixels:
    batch = _BatchUnpickler(io.BytesIO(content), encoding="bytes").load()
    batch = {key.decode() if isinstance(key, bytes) else key: item for key, item in batch.items()}
    labels = np.frombuffer(bytes(list(batch["labels"])), np.uint8)
    planes = np.frombuffer(batch["data"].buffer, np.uint8).reshape(len(labels), _ROW_BYTES - 1)
    return np.column_stack([labels, planes])


class _Inert:
    """Takes the place of NumPy's objects in a pickle, and keeps only an array's bytes."""

    def __init__(self, buffer: Any = None, *_: Any) -> None:
        self.buffer = buffer

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.buffer = state[-1]


class _BatchUnpickler(pickle.Unpickler):
    """Imports nothing, so a pickle has no code to call."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes for Python 2.
            return lambda text, _: text.encode("latin-1")
        arrays = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if module.partition(".")[0] == "numpy" and name in arrays:
            return _Inert
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")
