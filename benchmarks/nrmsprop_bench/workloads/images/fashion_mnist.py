"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from its IDX files."""

import gzip
import hashlib
import math
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nrmsprop_bench.errors import UserError, require
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.workloads import locate
from nrmsprop_bench.workloads.images.image_set import Pixels, Source, Split

URL = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_SHA256 = {
    "train-images-idx3-ubyte": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1-ubyte": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3-ubyte": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}
CHECKSUMS = {f"{name}.gz": checksum for name, checksum in _SHA256.items()}
# How the SHA-256 of each unpacked file starts. MNIST has the same file names and sizes.
_CONTENT_DIGESTS = {
    "train-labels-idx1-ubyte": "bad3541b69d91243",
    "train-images-idx3-ubyte": "c59f468a2f672dc8",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91e",
}
_FULL_SIZES = (60_000, 10_000)
CLASS_NAMES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def source(data_dir: Path | None) -> Source:
    root = data_dir or locate.download("fashion-mnist", URL, CHECKSUMS)
    found = list(locate.search(root, "t*-idx?-ubyte", "t*-idx?-ubyte.gz"))
    # A torchvision root may hold MNIST as well.
    found.sort(key=lambda path: "fashion" not in str(path.relative_to(root)).lower())
    beside = {
        path.name.removesuffix(".gz"): path for path in found if path.parent == found[0].parent
    }
    missing = [name for name in CHECKSUMS if name.removesuffix(".gz") not in beside]
    require(not missing, f"{root} lacks {', '.join(missing)}. Put them there, from {URL}")

    def decode() -> tuple[Sequence[str], dict[str, Split]]:
        return CLASS_NAMES, {
            split: _read_split(
                beside[f"{prefix}-images-idx3-ubyte"], beside[f"{prefix}-labels-idx1-ubyte"]
            )
            for split, prefix in (("train", "train"), ("test", "t10k"))
        }

    return Source(found[0].parent, sorted(beside.values()), decode)


def _read_split(images_path: Path, labels_path: Path) -> Split:
    images, labels = _read_idx(images_path, 3), _read_idx(labels_path, 1)
    require(
        len(images) == len(labels),
        f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels.",
    )
    require(labels.max() < len(CLASS_NAMES), f"{labels_path} is corrupt: a label is above 9.")
    return Split.of(images[..., None], labels)


def _read_idx(path: Path, rank: int) -> Pixels:
    damaged = f"{path} is cut off or corrupt"
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            header = file.read(4 + 4 * rank)
            magic, *shape = struct.unpack(f">{1 + rank}I", header)
            size = math.prod(shape)
            require(magic == 0x800 + rank and size, f"{damaged}: it has no IDX header.")
            require_memory(size, path)
            body = file.read(size + 1)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise UserError(f"{damaged}: {error}") from error
    require(len(body) == size, f"{damaged}: its length does not match its header.")
    if shape[0] in _FULL_SIZES:
        digest = hashlib.sha256(header + body).hexdigest()
        require(
            digest.startswith(_CONTENT_DIGESTS[path.name.removesuffix(".gz")]),
            f"{path} is corrupt, or is not from Fashion-MNIST: its checksum is wrong.",
        )
    return np.frombuffer(body, np.uint8).reshape(shape)
