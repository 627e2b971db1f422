"""Fashion-MNIST, CIFAR-10 and Tiny ImageNet, on small files in their real layouts."""

import functools
import gzip
import hashlib
import http.server
import os
import pickle
import shutil
import struct
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nrmsprop_bench.errors import UserError
from nrmsprop_bench.workloads.images import fashion_mnist, sets

GREY = np.random.default_rng(0).integers(256, size=(4, 28, 28), dtype=np.uint8)
COLOUR = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
LABELS = np.array([3, 0, 9, 3], np.uint8)
BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def cut(path):
    content = Path(path).read_bytes()
    write(path, content[: len(content) // 2])


def write_fashion(folder, packed=True):
    for name in fashion_mnist.CHECKSUMS:
        array = GREY if "images" in name else LABELS
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        content = header + array.tobytes()
        if packed:
            write(Path(folder, name), gzip.compress(content))
        else:
            write(Path(folder, name).with_suffix(""), content)


@pytest.mark.parametrize(
    ("folder", "packed"), [("d", True), ("d/fashion-mnist", True), ("d/FashionMNIST/raw", False)]
)
def test_fashion_mnist_layouts(folder, packed):
    write("d/MNIST/raw/t10k-images-idx3-ubyte", b"another set")
    write_fashion(folder, packed)
    images = sets.load("fashion_mnist", Path("d"))
    np.testing.assert_array_equal(images.test.images[..., 0], GREY)
    np.testing.assert_array_equal(images.train.labels, LABELS)


@pytest.mark.parametrize("name", ["t10k-images-idx3-ubyte", "t10k-images-idx3-ubyte.gz"])
def test_a_cut_or_missing_idx_file_is_named(name):
    write_fashion("d", name.endswith(".gz"))
    sets.load("fashion_mnist", Path("d"))  # The cache must not hide what follows.
    cut(f"d/{name}")
    with pytest.raises(UserError, match=f"{name} is cut off"):
        sets.load("fashion_mnist", Path("d"))
    Path("d", name).unlink()
    with pytest.raises(UserError, match="lacks t10k-images"):
        sets.load("fashion_mnist", Path("d"))


def test_downloads_are_checked_kept_and_explained_when_offline(monkeypatch):
    write_fashion("site")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(fashion_mnist, "URL", f"http://127.0.0.1:{server.server_port}/")
        with pytest.raises(UserError, match="its checksum is wrong"):
            sets.load("fashion_mnist")
        sums = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in Path("site").iterdir()}
        monkeypatch.setattr(fashion_mnist, "CHECKSUMS", sums)
        downloaded = sets.load("fashion_mnist")
        server.shutdown()
    assert sets.load("fashion_mnist").digest() == downloaded.digest()
    shutil.rmtree("cache")
    with pytest.raises(UserError, match=r"Put these files in .*cache.fashion-mnist") as error:
        sets.load("fashion_mnist")
    assert all(name in str(error.value) for name in sums)


def write_cifar(folder, protocol=None):
    planes = COLOUR.transpose(0, 3, 1, 2).reshape(len(COLOUR), -1)
    for name in BATCHES:
        if protocol is None:
            write(f"{folder}/{name}.bin", np.column_stack([LABELS, planes]).tobytes())
        else:
            batch = {b"data": planes, b"labels": LABELS.tolist()}
            write(f"{folder}/{name}", pickle.dumps(batch, protocol))


@pytest.mark.parametrize("protocol", [None, 2, 4, 5])
@pytest.mark.parametrize("archive", [None, "cifar-10-python.tar.gz", "cifar-10-batches-py.tar.gz"])
def test_cifar10_layouts(protocol, archive):
    write_cifar("d/cifar-10-batches-py", protocol)
    if archive:
        with tarfile.open(f"d/{archive}", "w:gz") as tar:
            tar.add("d/cifar-10-batches-py", "../escaped")
        shutil.rmtree("d/cifar-10-batches-py")
    images = sets.load("cifar10", Path("d"))
    np.testing.assert_array_equal(images.test.images, COLOUR)
    np.testing.assert_array_equal(images.train.labels, np.tile(LABELS, 5))
    assert not list(Path().resolve().parent.glob("escaped")) + list(Path().rglob("escaped"))
    if archive:
        cut(f"d/{archive}")
        with pytest.raises(UserError, match=f"{archive} is cut off"):
            sets.load("cifar10", Path("d"))


@pytest.mark.parametrize(("protocol", "name"), [(None, "data_batch_2.bin"), (4, "data_batch_2")])
def test_a_cut_batch_is_named(protocol, name):
    write_cifar("d", protocol)
    cut(f"d/{name}")
    with pytest.raises(UserError, match=f"{name} is cut off"):
        sets.load("cifar10", Path("d"))


def test_a_pickled_batch_cannot_run_code():
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    write_cifar("d", 4)
    write("d/data_batch_1", pickle.dumps(MakesFolder()))
    with pytest.raises(UserError, match=r"data_batch_1.*mkdir, which is refused"):
        sets.load("cifar10", Path("d"))
    assert not Path("ran").exists()


@pytest.fixture
def tiny():
    root = Path("d/tiny-imagenet-200")
    write(root / "wnids.txt", b"n02\nn01\n")
    write(root / "words.txt", b"n01\tgoldfish, Carassius\nn02\tbee\n")
    write(root / "val/val_annotations.txt", b"val_0.JPEG\tn02\t0\t0\t9\t9\nval_1.JPEG\tn01\n")
    shades = {"val/images/val_0": 200, "val/images/val_1": 100}
    shades |= {f"train/n0{n}/images/n0{n}_{i}": 100 * n for n in (1, 2) for i in range(2)}
    for name, shade in shades.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (64, 64), shade).save(root / f"{name}.JPEG")
    return root


def test_tiny_imagenet_unpacked_packed_and_with_val_sorted_by_class(tiny):
    images = sets.load("tiny_imagenet", Path("d"))
    assert images.class_names == ("goldfish", "bee")
    assert images.test.labels.tolist() == [1, 0]
    for split in (images.train, images.test):
        np.testing.assert_array_equal(split.images[:, 0, 0, 2], 100 * (split.labels + 1))
    shutil.make_archive("z/tiny-imagenet-200", "zip", "d")
    assert sets.load("tiny_imagenet", Path("z")).digest() == images.digest()
    for number, wnid in enumerate(("n02", "n01")):
        os.renames(tiny / f"val/images/val_{number}.JPEG", tiny / f"val/{wnid}/val_{number}.JPEG")
    (tiny / "val/val_annotations.txt").unlink()
    assert sets.load("tiny_imagenet", Path("d")).digest() == images.digest()


def test_damaged_tiny_imagenet_is_named(tiny):
    cut(shutil.make_archive("z/tiny-imagenet-200", "zip", "d"))
    with pytest.raises(UserError, match=r"200\.zip is cut off"):
        sets.load("tiny_imagenet", Path("z"))
    picture = tiny / "train/n01/images/n01_1.JPEG"
    cut(picture)
    with pytest.raises(UserError, match=picture.name):
        sets.load("tiny_imagenet", Path("d"))
    picture.unlink()
    with pytest.raises(UserError, match="train/n01 has 1 pictures of 2"):
        sets.load("tiny_imagenet", Path("d"))
