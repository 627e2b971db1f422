"""scikit-learn's handwritten digits, which need no download."""

import numpy as np
from sklearn.datasets import load_digits

from nrmsprop_bench.workloads.images.image_set import ImageSet, Split

_DARKEST = 16


def load() -> ImageSet:
    digits = load_digits()
    images = np.round(digits.images * (255 / _DARKEST)).astype(np.uint8)[..., None]
    names = [str(name) for name in digits.target_names]
    return ImageSet.from_splits(names, {"train": Split.of(images, digits.target)})
