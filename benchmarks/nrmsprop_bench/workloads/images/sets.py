"""Image data sets by name. A published set is a module with a `source`, listed in `PUBLISHED`."""

from collections.abc import Callable
from pathlib import Path

from nrmsprop_bench.errors import look_up, require
from nrmsprop_bench.workloads.images import (
    cache,
    cifar10,
    digits,
    fashion_mnist,
    folders,
    tfds,
    tiny_imagenet,
)
from nrmsprop_bench.workloads.images.image_set import ImageSet, Source
from nrmsprop_bench.workloads.images.pictures import DEFAULT_SIDE

PUBLISHED: dict[str, Callable[[Path | None], Source]] = {
    "fashion_mnist": fashion_mnist.source,
    "cifar10": cifar10.source,
    "tiny_imagenet": tiny_imagenet.source,
}


def is_named(name: str) -> bool:
    return name == "digits" or name in PUBLISHED or name.startswith("tfds:")


def load(name: str, data_dir: Path | None = None, image_size: int | None = None) -> ImageSet:
    data_dir = data_dir and data_dir.expanduser()
    if name.startswith("tfds:"):
        source = tfds.source(name.removeprefix("tfds:"), data_dir, image_size)
    elif not is_named(name) and Path(name).expanduser().is_dir():
        source = folders.source(Path(name).expanduser().resolve(), image_size or DEFAULT_SIDE)
    else:
        others = ["tfds:NAME", "the path of a folder"]
        find = look_up("data set", name, {"digits": None, **PUBLISHED}, others)
        require(image_size is None, f"--image-size is for folders and tfds sets, not for {name}.")
        if find is None:
            return digits.load()
        source = find(data_dir and data_dir.resolve())
    return ImageSet.from_splits(*cache.decoded(source, (is_named(name) and name, image_size)))
