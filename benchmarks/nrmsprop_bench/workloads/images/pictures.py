"""Decoding picture files into one array."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageOps

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.workloads.images import depth
from nrmsprop_bench.workloads.images.image_set import Pixels, Split

Name = TypeVar("Name")

DEFAULT_SIDE = 32
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
SUFFIXES = {
    *(suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS),
    *(".heic", ".heif", ".jxl"),  # Pillow cannot read these; they must not vanish in silence.
}


def fitted(picture: Image.Image, height: int, width: int) -> Pixels:
    """The centre of a picture, scaled to fill the size, as RGB. Transparent parts become white."""
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return np.asarray(ImageOps.fit(picture.convert("RGB"), (width, height)))


def decode_splits(
    listing: Mapping[str, Sequence[tuple[Name, int]]],
    open_file: Callable[[Name], IO[bytes]],
    side: int,
    location: object,
) -> dict[str, Split]:
    """Decodes each split's (file, label) pairs, once it is clear that they fit in memory."""
    count = sum(map(len, listing.values()))
    require_memory(
        count * side * side * 3,
        f"The {count:,} pictures of {location} at {side}×{side}",
        "Pass a smaller --image-size.",
    )
    console.say(f"Decoding {count:,} pictures from {location}")
    images = {
        split: np.empty((len(each), side, side, 3), np.uint8) for split, each in listing.items()
    }

    @contextmanager
    def opened(name: Name) -> Iterator[tuple[Image.Image, depth.Samples | None]]:
        try:
            with open_file(name) as file, Image.open(file, formats=_FORMATS) as picture:
                picture.draft(None, (4 * side, 4 * side))  # Large JPEGs decode much faster.
                yield picture, depth.deep_samples(picture, file)
        except Exception as error:  # Each of Pillow's decoders has errors of its own.
            raise UserError(
                f"Cannot read the picture {name} in {location}: {error}. "
                "Replace it, convert it to JPEG or PNG, or remove it."
            ) from error

    scale, deep = depth.Depth(), []
    for split, entries in listing.items():
        for row, (name, _) in enumerate(console.progress(entries, len(entries), split)):
            with opened(name) as (picture, samples):
                if samples is None:
                    images[split][row] = fitted(ImageOps.exif_transpose(picture), side, side)
                else:
                    scale.observe(samples)
                    deep.append((split, row, name))
    if deep:
        console.say(scale.fix(all_deep=len(deep) == count))
    for split, row, name in console.progress(deep, len(deep), "16-bit"):
        with opened(name) as (picture, samples):
            assert samples is not None
            upright = ImageOps.exif_transpose(scale.reduced(samples, picture))
            images[split][row] = fitted(upright, side, side)
    return {
        split: Split.of(images[split], [label for _, label in entries])
        for split, entries in listing.items()
    }
