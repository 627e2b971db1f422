"""Sets that tensorflow-datasets itself has prepared."""

import io
import struct
from importlib.util import find_spec
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from nrmsprop_bench.errors import UserError
from nrmsprop_bench.workloads.images import sets

IMAGES = np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)


class Shades(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=IMAGES.shape[1:]),
            "label": tfds.features.ClassLabel(names=["even", "odd"]),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, _):
        return {"train": self._generate_examples(0, 4), "test": self._generate_examples(4, 6)}

    def _generate_examples(self, start, stop):
        for row in range(start, stop):
            png = io.BytesIO()  # tfds would need TensorFlow to encode an array.
            Image.fromarray(IMAGES[row]).save(png, "PNG")
            yield row, {"image": png.getvalue(), "label": row % 2}


def write_tfrecord(path, examples):
    """tfds does all of the preparing but this framing, for which it would call TensorFlow."""
    with Path(path).open("wb") as file:
        for _, example in examples:
            for part in (struct.pack("<Q", len(example)), example):
                crc = google_crc32c.value(part)
                file.write(part + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_a_prepared_set_is_read_without_tensorflow(file_format, monkeypatch):
    adapter = tfds.core.file_adapters.TfRecordFileAdapter
    monkeypatch.setattr(adapter, "write_examples", write_tfrecord)
    builder = Shades(data_dir="prepared", file_format=file_format)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    images = sets.load("tfds:shades", Path("prepared"))
    assert images.class_names == ("even", "odd")
    for split, rows in ((images.train, range(4)), (images.test, range(4, 6))):
        found = {(i.tobytes(), label) for i, label in zip(split.images, split.labels, strict=True)}
        assert found == {(IMAGES[row].tobytes(), row % 2) for row in rows}

    (shard,) = Path(builder.data_dir).glob("shades-test*-00000-*")
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(UserError, match="corrupt"):
        sets.load("tfds:shades", Path("prepared"))


@pytest.mark.skipif(find_spec("tensorflow") is not None, reason="It would prepare the set.")
def test_an_unprepared_set_says_what_preparing_needs():
    with pytest.raises(UserError, match=r"not prepared.*pip install tensorflow"):
        sets.load("tfds:shades", Path("empty"))
