"""Bringing a set's 16-bit pictures to 8 bits, on one scale.

Cameras and microscopes put 8 to 14 bits in a 16-bit file, so the file's range says nothing.
"""

import io
from typing import IO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

Samples = NDArray[np.uint16]

_LEVELS = 2**16
_STRAY_SHARE = 1e-4
_WORTHWHILE_BITS = 2


def deep_samples(picture: ImageFile.ImageFile, file: IO[bytes]) -> Samples | None:
    """The values of a picture that has over 8 bits in a channel."""
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture)
        if picture.mode == "F" or values.min() < 0 or values.max() >= _LEVELS:
            raise ValueError("its pixels have no fixed range; save it with 8 or 16 unsigned bits")
        return values.astype(np.uint16)
    bits = np.max(getattr(picture, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, 8))
    if bits == 16 or (picture.format == "PNG" and ";16" in str(picture.tile[0].args)):
        file.seek(0, io.SEEK_SET)
        # Pillow would keep only the high byte of each colour.
        decode = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.tiff_decode
        colours: Samples = decode(file.read())
        return np.moveaxis(colours, 0, -1) if colours.shape[-1] > 4 else colours
    return None


class Depth:
    """`observe` every deep picture of a set, then `fix` the scale, then get each one `reduced`."""

    def __init__(self) -> None:
        self._counts = np.zeros(_LEVELS, np.int64)
        self._black, self._shift = 0, 8

    def observe(self, samples: Samples) -> None:
        self._counts += np.bincount(_colours(samples).ravel(), minlength=_LEVELS)

    def fix(self, all_deep: bool) -> str:
        """Takes the fewest bits that hold the values, and describes the choice."""
        self._shift = _excess_bits(np.flatnonzero(self._counts)[-1])
        # A hot pixel or a sensor's offset would leave the picture itself a few grey levels.
        shares = self._counts.cumsum() / self._counts.sum()
        low, high = np.searchsorted(shares, [_STRAY_SHARE, 1 - _STRAY_SHARE])
        for black in (0, int(low)) if all_deep else (0,):
            if _excess_bits(high - black) <= self._shift - _WORTHWHILE_BITS:
                self._black, self._shift = black, _excess_bits(high - black)
        white = self._black + (256 << self._shift) - 1
        return f"16-bit pictures are read with {self._black:,} as black and {white:,} as white."

    def reduced(self, samples: Samples, original: Image.Image) -> Image.Image:
        pixels = (samples >> 8).astype(np.uint8)  # An alpha channel spans all 16 bits.
        scaled = (_colours(samples).astype(np.int32) - self._black) >> self._shift
        _colours(pixels)[...] = scaled.clip(0, 255)
        picture = Image.fromarray(pixels)
        # Pillow drops the tag from a TIFF that it has itself decoded and turned.
        orientation = original.getexif().get(ExifTags.Base.Orientation, 1)
        picture.getexif()[ExifTags.Base.Orientation] = orientation
        return picture


def _colours(samples: np.ndarray) -> np.ndarray:
    return samples[..., :-1] if samples.ndim == 3 and samples.shape[-1] in (2, 4) else samples


def _excess_bits(largest: int | np.integer) -> int:
    return max(0, int(largest).bit_length() - 8)
