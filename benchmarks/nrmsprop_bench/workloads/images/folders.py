"""A user's folder of class folders, with or without `train`, `val` and `test` above them."""

import itertools
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.workloads.images import pictures
from nrmsprop_bench.workloads.images.image_set import Source, Split

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}


def _visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _SYSTEM_NAMES


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, in a fixed order, without hidden and system files."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list {error.filename}: {error.strerror}.")

    found: list[Path] = []
    above: dict[Path, list[Path]] = {folder: []}
    for parent, children, names in os.walk(folder, onerror=refuse, followlinks=True):
        route = [*above.pop(Path(parent)), Path(parent).resolve()]
        # Two links may lead to one folder. Only a link back up would never end.
        children[:] = [
            child
            for child in sorted(filter(_visible, children))
            if not any(step.is_relative_to(Path(parent, child).resolve()) for step in route)
        ]
        above |= {Path(parent, child): route for child in children}
        found += (Path(parent, name) for name in sorted(filter(_visible, names)))
    return found


def source(root: Path, side: int) -> Source:
    everything = visible_files(root)
    paths = [path for path in everything if path.suffix.lower() in pictures.SUFFIXES]
    require(paths, f"{root} holds no pictures.")
    if others := sorted(set(everything) - set(paths)):
        console.say(f"Passing over {len(others)} files that are not pictures, such as {others[0]}")
    by_split = _classes_by_split(root, [path.relative_to(root) for path in paths])

    class_names = sorted({name for _, name in by_split["train"]})
    _name_what_is_odd(root, by_split)
    require(
        len(class_names) > 1,
        f"{root} has one class, {class_names[0]!r}. Pass the folder that holds the class folders.",
    )
    # Letter case may differ between splits, unless it is all that tells two classes apart.
    labels = {name: label for label, name in enumerate(class_names)}
    folded = {name.casefold(): label for name, label in labels.items()}
    if len(folded) == len(labels):
        spellings = {name for entries in by_split.values() for _, name in entries}
        labels = {name: folded[name.casefold()] for name in spellings if name.casefold() in folded}
    for entries in by_split.values():
        for path, name in entries:
            require(name in labels, f"{root / path} is of class {name!r}, which train lacks.")

    def decode() -> tuple[Sequence[str], dict[str, Split]]:
        listing = {
            split: [(path, labels[name]) for path, name in entries]
            for split, entries in by_split.items()
        }
        splits = pictures.decode_splits(listing, lambda path: (root / path).open("rb"), side, root)
        return class_names, splits

    return Source(root, paths, decode)


def _name_what_is_odd(root: Path, by_split: dict[str, list[tuple[Path, str]]]) -> None:
    first, _ = by_split["train"][0]
    has_splits = len(first.parts) > 2 and _SPLITS.get(first.parts[0].lower()) == "train"
    tops = [top for top in root.iterdir() if top.is_dir() and _visible(top.name)]
    below = [each for top in tops for each in top.iterdir()] if has_splits else tops
    offered = {_class_name(each.name) for each in below if each.is_dir() and _visible(each.name)}
    used = {name.casefold() for entries in by_split.values() for _, name in entries}
    if dropped := sorted(name for name in offered if name.casefold() not in used):
        console.say(
            f"Dropped, as they hold no pictures: the classes {', '.join(map(repr, dropped))}"
        )
    homes = {
        split: {folder.resolve() for folder in {root / path.parent for path, _ in entries}}
        for split, entries in by_split.items()
    }
    for (one, these), (other, those) in itertools.combinations(homes.items(), 2):
        if shared := these & those:
            console.say(f"The {one} and {other} splits share {min(shared)}, which flatters scores.")


def _classes_by_split(root: Path, paths: list[Path]) -> dict[str, list[tuple[Path, str]]]:
    if loose := [path for path in paths if len(path.parts) == 1]:
        require(len(loose) < len(paths), f"{root} needs a folder of pictures for each class.")
        console.say(f"Passing over {len(loose)} pictures in no class folder, such as {loose[0]}")
    paths = [path for path in paths if len(path.parts) > 1]
    # "train" can also be a class, beside "car" and "plane": then it has pictures of its own.
    depths = [len(path.parts) for path in paths if _SPLITS.get(path.parts[0].lower()) == "train"]
    only_splits = all(path.parts[0].lower() in _SPLITS for path in paths)
    if not depths or not (only_splits or min(depths) > 2):
        require(not only_splits, f"{root} has no train folder.")
        return {"train": [(path, _class_name(path.parts[0])) for path in paths]}

    by_split: dict[str, list[tuple[Path, str]]] = {}
    for path in paths:
        top = path.parts[0]
        require(
            top.lower() in _SPLITS,
            f"{root} has {top!r} beside a train folder of classes, so it could be a split or a "
            "class. Rename it to val or test, or move it.",
        )
        require(len(path.parts) > 2, f"{root / path} is in no class folder. Move or remove it.")
        by_split.setdefault(_SPLITS[top.lower()], []).append((path, _class_name(path.parts[1])))
    return by_split


def _class_name(folder: str) -> str:
    # macOS stores accents decomposed, and Linux allows names that are not UTF-8.
    return unicodedata.normalize("NFC", os.fsencode(folder).decode(errors="backslashreplace"))
