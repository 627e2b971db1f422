"""A user's own pictures, and the cache of decoded arrays."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image

from command import record, run
from nrmsprop_bench.errors import UserError
from nrmsprop_bench.workloads.images import pictures, sets, workload


def save(name, picture=None, **options):
    path = Path("pics", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture or Image.new("RGB", (12, 9), "red")).save(path, **options)
    return path


def layout(*folders):
    for folder in folders:
        for number in range(3):
            save(f"{folder}/{number}.png")


def test_any_size_format_and_mode_gives_the_same_grey():
    grey = Image.new("RGB", (50, 20), (128, 128, 128))
    save("a/1.JPG", grey)
    save("a/2.jpeg", grey.convert("CMYK"))
    save("a/deeper/3.webp", grey, lossless=True)
    save("b/4.gif", grey.convert("L"))
    save("b/5.PNG", Image.new("I;16", (3, 70), 128 * 257))
    save("b/6.png", Image.new("RGBA", (8, 8), (0, 0, 0, 127)))
    for junk in (".DS_Store", "a/._1.JPG", "a/Thumbs.db", "__MACOSX/a/1.JPG", "b/notes.txt"):
        Path("pics", junk).parent.mkdir(parents=True, exist_ok=True)
        Path("pics", junk).write_text("not a picture")
    images = sets.load("pics", image_size=8)
    assert images.class_names == ("a", "b")
    assert images.train.labels.tolist() == [0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(images.train.images, np.full((6, 8, 8, 3), 128), atol=1)
    assert sorted([*images.train.rows, *images.test.rows]) == list(range(6))


SHADES = np.random.default_rng(0).integers(256, size=(6, 48, 48, 3)).astype(np.uint16)
SHADES[:3] //= 4  # A dark class must stay dark.


def loaded(pictures_by_class, write, suffix):
    for number, pixels in enumerate(pictures_by_class):
        path = Path(suffix, "ab"[number // 3], f"{number}.{suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, np.ascontiguousarray(pixels))
    return sets.load(suffix, image_size=48).train.images


def with_pillow(path, pixels):
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_deep_grey_equals_the_same_pictures_in_8_bits(suffix, bits):
    images = loaded(SHADES[..., 0] << bits - 8, with_pillow, suffix)
    np.testing.assert_array_equal(images[..., 1], SHADES[..., 0])


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_deep_colour_equals_the_same_pictures_in_8_bits(suffix):
    np.testing.assert_array_equal(loaded(SHADES << 2, imagecodecs.imwrite, suffix), SHADES)


def test_a_hot_pixel_and_an_offset_cost_no_grey_levels():
    grey = SHADES[..., 0] + 30_000
    grey[0, 0, 0] = 65_535
    images = loaded(grey, with_pillow, "png")
    np.testing.assert_array_equal(images[1:, ..., 0], SHADES[1:, ..., 0])


def test_two_links_to_one_folder_are_both_read_and_a_loop_is_cut(capsys):
    layout("train/a", "train/b", "val/a")
    Path("pics/val/b").symlink_to("../train/b")
    Path("pics/test").symlink_to("val")
    Path("pics/train/a/up").symlink_to("../../..")
    images = sets.load("pics")
    assert list(map(len, (images.train, images.validation, images.test))) == [6, 6, 6]
    assert "share" in capsys.readouterr().out


def test_the_output_names_the_test_split_and_the_classes_that_are_missing(capsys):
    layout("train/a", "train/b", "val/a")
    Path("pics/train/empty").mkdir()
    workload.load("pics", "mlp")
    printed = capsys.readouterr().out
    assert "The test set is the validation split, which has no pictures of 'b'." in printed
    assert "hold no pictures: the classes 'empty'" in printed


def test_a_model_too_large_for_memory_is_refused():
    layout("a", "b")
    with pytest.raises(UserError, match="model and its state would take"):
        run("compare --dataset pics --image-size 4000 --batch-size 4 --optimizers adam")


def test_exif_rotation_is_applied():
    upright = Image.fromarray(np.arange(192, dtype=np.uint8).reshape(8, 8, 3))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save("a/0.png", upright.rotate(90), exif=exif)
    layout("b")
    np.testing.assert_array_equal(sets.load("pics", image_size=8).train.images[0], upright)


@pytest.mark.parametrize(
    ("folders", "names", "sizes"),
    [
        (["car", "train"], ("car", "train"), (4, 2, None)),
        (["train/a", "train/b", "val/b"], ("a", "b"), (6, 3, None)),
        (["Train/a", "Train/b", "Valid/A", "TEST/a", "TEST/b"], ("a", "b"), (6, 6, 3)),
    ],
)
def test_splits(folders, names, sizes):
    layout(*folders)
    images = sets.load("pics")
    assert images.class_names == names
    assert (
        len(images.train),
        len(images.test),
        images.validation and len(images.validation),
    ) == sizes


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["."], "needs a folder of pictures for each class"),
        (["only"], "has one class"),
        (["train/a", "train/b", "test/c"], "class 'c', which train lacks"),
        (["train/a", "train/b", "test"], "is in no class folder"),
        (["train/a", "train/b", "other/a"], "could be a split or a class"),
    ],
)
def test_an_unclear_layout_is_refused(folders, message):
    layout(*folders)
    with pytest.raises(UserError, match=message):
        sets.load("pics")


def test_the_cache_is_used_until_the_folder_changes(monkeypatch):
    layout("a", "b")
    first = sets.load("pics").digest()
    with monkeypatch.context() as patch:
        patch.delattr(pictures, "decode_splits")
        assert sets.load("pics").digest() == first
    (cached,) = Path("cache").rglob("*.npz")
    cached.write_bytes(cached.read_bytes()[:500])
    assert sets.load("pics").digest() == first
    changed = save("a/0.png", Image.new("RGB", (12, 9), "blue"))
    assert sets.load("pics").digest() != first
    changed.write_bytes(changed.read_bytes()[:45])
    with pytest.raises(UserError, match=r"a.0\.png"):
        sets.load("pics")


def test_a_set_too_large_for_memory_is_refused_with_its_size():
    layout("a", "b")
    with pytest.raises(UserError, match=r"18,000\.0 GB"):
        sets.load("pics", image_size=1_000_000)


def test_a_folder_trains_and_changed_pictures_do_not_mix_in():
    layout("a|b", "$5 <é>")
    job = "compare --dataset pics --model cnn --bf16 --image-size 8 --batch-size 4 --epochs 1"
    job += " --devices 1 --seeds 0 --optimizers nrmsprop --out out"
    run(job)
    assert record("out")["class_names"] == ["$5 <é>", "a|b"]
    save("a|b/new.png")
    with pytest.raises(UserError, match="data_digest"):
        run(job)
