"""An image data set in memory, and its splits."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nrmsprop_bench.workloads.splitting import held_out_mask

Pixels = NDArray[np.uint8]
VALIDATION_SHARE = 0.1


class PixelStatistics(NamedTuple):
    """The image shape, and the pixels' mean and deviation on a scale of 0 to 1."""

    shape: tuple[int, ...]
    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Split:
    """Some `rows` of NHWC images and their labels. Splits share arrays instead of copying."""

    images: Pixels
    labels: NDArray[np.int32]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, images: Pixels, labels: Sequence[int] | NDArray[np.integer]) -> "Split":
        return cls(images, np.asarray(labels, np.int32), np.arange(len(images)))

    def __len__(self) -> int:
        return len(self.rows)

    def hold_out(self, share: float) -> tuple["Split", "Split"]:
        """The rest, and a share of every class. It is the same share whatever the run's seed."""
        held = held_out_mask(self.labels[self.rows], share, np.random.default_rng(0))
        return replace(self, rows=self.rows[~held]), replace(self, rows=self.rows[held])

    def sample(self, count: int | None) -> "Split":
        if count is None or count >= len(self):
            return self
        return replace(self, rows=np.sort(np.random.default_rng(0).permutation(self.rows)[:count]))

    def pixel_statistics(self) -> PixelStatistics:
        shape = self.images.shape[1:]
        pixels = self.images[self.sample(max(1, 2**23 // math.prod(shape))).rows]
        return PixelStatistics(shape, float(pixels.mean()) / 255, max(float(pixels.std()), 1) / 255)


@dataclass(frozen=True, eq=False)
class ImageSet:
    class_names: tuple[str, ...]
    train: Split
    test: Split
    validation: Split | None = None
    test_origin: str = "the test split"

    @classmethod
    def from_splits(cls, class_names: Sequence[str], splits: dict[str, Split]) -> "ImageSet":
        """Without a test split, the validation split serves, or else a fifth of `train`."""
        train, validation, test = splits["train"], splits.get("validation"), splits.get("test")
        names = tuple(class_names)
        if test is not None:
            return cls(names, train, test, validation)
        if validation is not None:
            return cls(names, train, validation, test_origin="the validation split")
        return cls(names, *train.hold_out(0.2), test_origin="a fixed fifth of each class")

    def describe_test(self) -> str:
        present = set(self.test.labels[self.test.rows].tolist())
        absent = [repr(name) for label, name in enumerate(self.class_names) if label not in present]
        lacks = f", which has no pictures of {', '.join(absent)}" if absent else ""
        return f"The test set is {self.test_origin}{lacks}."

    def train_and_validation(self) -> tuple[Split, Split]:
        if self.validation is None:
            return self.train.hold_out(VALIDATION_SHARE)
        return self.train, self.validation

    def digest(self) -> str:
        """Identifies the content, wherever and in whichever packing it was found."""
        content = hashlib.sha256(ascii(self.class_names).encode())
        for split in filter(None, (self.train, self.test, self.validation)):
            for array in (split.images, split.labels, split.rows):
                content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()[:16]


class Source(NamedTuple):
    """Where a set is, the files whose change would change it, and how to decode its splits."""

    location: Path
    files: Sequence[Path]
    decode: Callable[[], tuple[Sequence[str], dict[str, Split]]]
