"""Data and code that would give a wrong result in silence."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure

import toy
from nrmsprop_bench import UserError, compare, tune
from nrmsprop_bench.disk import text_files
from nrmsprop_bench.report import curves, statistics

JOB = {"seeds": [0], "devices": 1, "out": "out", "learning_rate": 0.05}


def score(workload):
    return compare(workload, ["sgd"], **JOB).records[0].final_score("test")


def through(change):
    return toy.line(loss=lambda p, batch, key: toy.line().loss(change(p), batch, key))


@jax.custom_vjp
def halved_backwards(x):
    return x


halved_backwards.defvjp(lambda x: (x, None), lambda _, g: (jax.tree.map(lambda x: x / 2, g),))


@pytest.mark.parametrize("change", [jax.lax.stop_gradient, halved_backwards])
def test_a_change_to_the_gradient_alone_is_noticed(change):
    score(through(change))
    with pytest.raises(UserError, match="workload has changed"):
        score(through(lambda params: params))


def spoiled(value, dtype=np.float32):
    table = jax.tree.map(lambda x: x.astype(dtype), toy.table(30, 1))
    table["y"][[7, 20]] = value
    return table


@pytest.mark.parametrize("split", ["train", "validation", "test"])
@pytest.mark.parametrize("table", [spoiled(np.nan), spoiled(-np.inf), spoiled(1e60, np.float64)])
def test_a_value_that_is_not_finite_is_named_before_any_trial(split, table):
    with pytest.raises(UserError, match=f"Row 7 of the {split} split holds a NaN"):
        tune(toy.line(**{split: table}), ["sgd"], **JOB)
    assert not Path("out").exists()


def test_data_that_was_not_read_beforehand_is_checked_when_a_run_diverges():
    with pytest.raises(UserError, match="Row 7 of the test split"):
        score(toy.line(test=spoiled(np.nan), data_digest="given"))
    assert not list(Path("out").glob("runs/*"))


def test_a_nan_may_stay_if_the_loss_masks_it_in_its_gradient_too():
    def masked(params, batch, key):
        clean = {**batch, "y": jnp.nan_to_num(batch["y"])}
        return toy.line().loss(params, clean, key) * ~jnp.isnan(batch["y"])

    def leaky(params, batch, key):
        return jnp.where(jnp.isnan(batch["y"]), 0, toy.line().loss(params, batch, key))

    assert score(toy.line(loss=masked, train=spoiled(np.nan))) < 0.5
    with pytest.raises(UserError, match="Row 7 of the train split"):
        score(toy.line(loss=leaky, train=spoiled(np.nan)))


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.ma.masked_less(np.arange(30.0), 1), r"test\['y'\] has masked values"),
        (np.arange(30) + 2**31 - 9, r"test\['y'\] holds integers that do not fit in 32 bits"),
    ],
)
def test_what_a_device_would_lose_is_refused_by_name(column, cause):
    with pytest.raises(UserError, match=cause):
        score(toy.line(test={**toy.table(30, 1), "y": column}))


def test_a_data_set_with_a_length_and_items_trains_as_its_arrays_do():
    class Examples:
        def __len__(self):
            return 100

        def __getitem__(self, row):
            return {name: column[row] for name, column in table.items()}

    table = toy.line().train
    expected = score(toy.line())
    study = compare(toy.line(train=Examples()), ["sgd"], **JOB | {"out": "other"})
    assert study.records[0].final_score("test") == expected


TEXT = "Le café était naïf. " * 20


@pytest.mark.parametrize(
    "content",
    [
        (TEXT + "é").encode()[:-1],
        ("é" + TEXT).encode()[1:],
        TEXT.encode() + b"\xe9" + TEXT.encode(),
    ],
    ids=["cut at the end", "cut at the start", "a stray byte"],
)
def test_broken_utf8_is_not_read_as_windows_1252(content):
    Path("text").write_bytes(content)
    with pytest.raises(UserError, match="UTF-8 with a broken character"):
        text_files.read(Path("text"), 10**6)


def test_windows_1252_that_holds_a_pair_like_utf8_is_still_read():
    text = "„groß“ und schön, für alle"
    Path("text").write_bytes(text.encode("cp1252"))
    assert text_files.read(Path("text"), 10**6) == text


@pytest.mark.parametrize(
    ("value", "shown"), [(7.782e-11, "7.782e-11"), (0.2955, "0.2955"), (3e9, "3.000e+09")]
)
def test_a_score_of_any_size_is_readable(value, shown):
    assert statistics.mean_and_deviation([value], statistics.form_for([value])) == shown


@pytest.mark.parametrize("rates", [(0.004, 0.0135), (0.006, 0.009), (1e-3, 0.2), (1e-9, 1.0)])
def test_the_labels_of_the_rates_do_not_overlap(rates):
    figure = Figure((6, 3.8))
    axes = figure.subplots()
    axes.semilogx(rates, [1, 2])
    curves.label_log_axis(axes.xaxis)
    figure.draw_without_rendering()
    low, high = axes.get_xlim()
    labels = [x for x in axes.get_xticklabels(which="both") if low <= x.get_position()[0] <= high]
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert boxes
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
