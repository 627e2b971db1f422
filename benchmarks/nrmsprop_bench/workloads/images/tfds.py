"""Image-classification sets of tensorflow-datasets. Only preparing one needs TensorFlow."""

import importlib.util
import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from nrmsprop_bench import console
from nrmsprop_bench.errors import UserError, blamed_on, missing_extra, require
from nrmsprop_bench.machine.memory import require_memory
from nrmsprop_bench.workloads.images import depth, pictures
from nrmsprop_bench.workloads.images.image_set import Source, Split

_LARGEST_NATIVE_SIDE = 64
_SPLITS = {"train": "train", "validation": "validation", "val": "validation", "test": "test"}


def source(name: str, data_dir: Path | None, side: int | None) -> Source:
    try:
        import tensorflow_datasets as tfds
    except ModuleNotFoundError as error:
        raise missing_extra("tfds", error.name) from error

    builder = _prepared(tfds, name, data_dir)
    image_key = _feature(builder, tfds.features.Image, "image")
    label_key = _feature(builder, tfds.features.ClassLabel, "label")
    require("train" in builder.info.splits, f"tfds:{name} has no train split.")
    shape = builder.info.features[image_key].shape
    is_small = None not in shape and max(shape) <= _LARGEST_NATIVE_SIDE and shape[2] in (1, 3)
    if side or not is_small:
        shape = (side or pictures.DEFAULT_SIDE,) * 2 + (3,)
    folder = Path(builder.data_dir)

    def decode() -> tuple[Sequence[str], dict[str, Split]]:
        names = [split for split in _SPLITS if split in builder.info.splits]
        count = sum(builder.info.splits[split].num_examples for split in names)
        require_memory(count * int(np.prod(shape)), f"tfds:{name}", "Pass a smaller --image-size.")
        scale, splits = depth.Depth(), {}
        with blamed_on(f"The files in {folder} are corrupt"):
            if builder.info.features[image_key].np_dtype == np.uint16:
                for content, _ in _examples(tfds, builder, "train", image_key, label_key):
                    picture, samples = _opened(content)
                    scale.observe(np.asarray(picture, np.uint16) if samples is None else samples)
                console.say(scale.fix(all_deep=True))
            for split in names:
                examples = _examples(tfds, builder, split, image_key, label_key)
                size = builder.info.splits[split].num_examples
                splits[_SPLITS[split]] = _decode_split(examples, size, shape, scale)
        labelled = {split: part for split, part in splits.items() if len(part)}
        require("train" in labelled, f"The train split of tfds:{name} has no labels.")
        return builder.info.features[label_key].names, labelled

    return Source(folder, sorted(folder.iterdir()), decode)


def _prepared(tfds: Any, name: str, data_dir: Path | None) -> Any:
    where = {} if data_dir is None else {"data_dir": str(data_dir)}
    try:
        try:
            return tfds.core.read_only_builder.builder_from_files(name, **where)
        except tfds.core.registered.DatasetNotFoundError:
            require(
                importlib.util.find_spec("tensorflow"),
                f"tfds:{name} is not prepared in {data_dir or '~/tensorflow_datasets'}. Pass the "
                "--data-dir that holds it or, to have it prepared, run: "
                'pip install tensorflow importlib_resources "numpy<2.6"',
            )
        builder = tfds.builder(name, **where)
        builder.download_and_prepare()
        return builder
    except UserError:
        raise
    except Exception as error:  # Each builder has errors of its own.
        raise UserError(f"Cannot load tfds:{name}: {str(error).strip()[:300]}") from error


def _feature(builder: Any, kind: type, usual: str) -> str:
    keys: list[str] = [k for k, item in builder.info.features.items() if isinstance(item, kind)]
    require(
        usual in keys or len(keys) == 1,
        f"tfds:{builder.name} is not an image-classification set: "
        f"it has {len(keys)} {kind.__name__} features, and none is named {usual!r}.",
    )
    return usual if usual in keys else keys[0]


def _decode_split(
    examples: Iterable[tuple[bytes, int]], count: int, shape: tuple[int, ...], scale: depth.Depth
) -> Split:
    images = np.empty((count, *shape), np.uint8)
    labels: list[int] = []
    for content, label in examples:
        picture, samples = _opened(content)
        picture = picture if samples is None else scale.reduced(samples, picture)
        if picture.size == (shape[1], shape[0]) and picture.mode in ("L", "RGB"):
            pixels = np.atleast_3d(np.asarray(picture))
        else:
            pixels = pictures.fitted(picture, shape[0], shape[1])
        images[len(labels)] = pixels[..., : shape[2]]
        labels.append(label)
    return Split.of(images[: len(labels)], labels)


def _opened(content: bytes) -> tuple[Image.Image, depth.Samples | None]:
    picture = Image.open(file := io.BytesIO(content))
    return picture, depth.deep_samples(picture, file)


def _examples(
    tfds: Any, builder: Any, split: str, image_key: str, label_key: str
) -> Iterator[tuple[bytes, int]]:
    from tensorflow_datasets.proto import tf_example_pb2

    count = builder.info.splits[split].num_examples
    for record in console.progress(_records(tfds, builder, split), count, split):
        features = tf_example_pb2.Example.FromString(record).features.feature
        if (label := features[label_key].int64_list.value[0]) >= 0:  # −1 marks a withheld label.
            yield features[image_key].bytes_list.value[0], label


def _records(tfds: Any, builder: Any, split: str) -> Iterator[bytes]:
    if builder.info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        yield from builder.as_data_source(split, deserialize_method=raw)
        return
    # tfds prepares TFRecord files by default, and reads them only with TensorFlow.
    about = builder.info.splits[split]
    for path, count in zip(about.filepaths, about.shard_lengths, strict=True):
        with Path(path).open("rb") as file:
            for _ in range(count):
                (length,) = struct.unpack("<Q", _checked_read(file, 8))
                yield _checked_read(file, length)


def _checked_read(file: BinaryIO, size: int) -> bytes:
    """In a TFRecord file, each length and each record is followed by its masked CRC-32C."""
    import google_crc32c

    content = file.read(size)
    crc = google_crc32c.value(content)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
    require(file.read(4) == struct.pack("<I", masked), f"{file.name} is cut off or corrupt.")
    return content
