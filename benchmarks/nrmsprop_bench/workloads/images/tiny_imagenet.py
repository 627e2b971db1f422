"""Tiny ImageNet (Stanford CS231n). Its test folder has no labels, so `val` is the test set."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.workloads import locate
from nrmsprop_bench.workloads.images import folders, pictures
from nrmsprop_bench.workloads.images.image_set import Source, Split

URL = "http://cs231n.stanford.edu/"
ARCHIVE = "tiny-imagenet-200.zip"
CHECKSUM = "md5:90528d7ca1a48142e341f4ef8d21d0de"
_SIDE = 64
_ANNOTATIONS = "val/val_annotations.txt"

Decoded = tuple[Sequence[str], dict[str, Split]]


def source(data_dir: Path | None) -> Source:
    root = data_dir or locate.download("tiny-imagenet", URL, {ARCHIVE: CHECKSUM})
    found = next(locate.search(root, "wnids.txt", "tiny-imagenet-200*.zip"), None)
    if found is None:
        raise UserError(
            f"{root} holds no Tiny ImageNet. Put {URL}{ARCHIVE} there, packed or unpacked."
        )
    if found.suffix == ".zip":
        return Source(found, [found], lambda: _decode_archive(found))
    folder = found.parent
    paths = [
        *sorted(folder.glob("*.txt")),
        *folders.visible_files(folder / "train"),
        *folders.visible_files(folder / "val"),
    ]
    names = [path.relative_to(folder).as_posix() for path in paths]
    return Source(
        folder, paths, lambda: _decode(folder, names, lambda name: (folder / name).open("rb"))
    )


def _decode_archive(path: Path) -> Decoded:
    """Reads the members into memory. Nothing is extracted, so none can choose a path."""
    try:
        with zipfile.ZipFile(path) as archive:
            everything = archive.namelist()
            lists = [name for name in everything if name.rpartition("/")[2] == "wnids.txt"]
            require(lists, f"{path} lacks wnids.txt.")
            top = lists[0].removesuffix("wnids.txt")
            names = [name.removeprefix(top) for name in everything if name.startswith(top)]
            return _decode(path, names, lambda name: archive.open(top + name))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is cut off or corrupt: {error}") from error


def _decode(location: Path, names: list[str], open_file: Callable[[str], IO[bytes]]) -> Decoded:
    def table(name: str) -> list[list[str]]:
        if name not in names:
            return []
        with open_file(name) as file:
            lines = file.read().decode("utf-8-sig", errors="replace").splitlines()
        return [line.strip().split("\t") for line in lines if line.strip()]

    labels = {
        wnid: label for label, wnid in enumerate(sorted(row[0] for row in table("wnids.txt")))
    }
    annotated = {row[0]: row[1] for row in table(_ANNOTATIONS) if len(row) > 1}
    listing: dict[str, list[tuple[str, int]]] = {"train": [], "test": []}
    # By file name, so that `val` gives the same order after people sort it into class folders.
    for name in sorted(names, key=lambda name: name.rpartition("/")[2]):
        parts = name.split("/")
        is_picture = name.lower().endswith((".jpeg", ".jpg")) and not parts[-1].startswith(".")
        if is_picture and parts[0] in ("train", "val"):
            wnid = annotated.pop(parts[-1], None) or next(filter(labels.__contains__, parts), "")
            require(
                wnid in labels,
                f"{name} in {location} has no class: check wnids.txt and {_ANNOTATIONS}.",
            )
            listing["train" if parts[0] == "train" else "test"].append((name, labels[wnid]))

    require(not annotated, f"{location} lacks {next(iter(annotated), '')} of {_ANNOTATIONS}.")
    require(listing["train"] and listing["test"], f"{location} lacks pictures in train or val.")
    sizes = Counter(label for _, label in listing["train"])
    largest = max(sizes.values())
    for wnid, label in labels.items():
        require(
            sizes[label] == largest,
            f"{location} is incomplete: train/{wnid} has {sizes[label]} pictures of {largest}.",
        )
    words = {row[0]: row[-1].partition(",")[0] for row in table("words.txt")}
    class_names = [words.get(wnid, wnid) for wnid in labels]
    return class_names, pictures.decode_splits(listing, open_file, _SIDE, location)
