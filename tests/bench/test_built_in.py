"""The language and physics workloads."""

from pathlib import Path

import jax
import numpy as np
import optax
import pytest

from command import record, run
from nrmsprop_bench import UserError, compare
from nrmsprop_bench.workloads import physics
from nrmsprop_bench.workloads.language import gpt
from nrmsprop_bench.workloads.language import workload as language

TEXT = "The café's cat sat on the mat.\n" * 120


def text(content=TEXT, encoding="utf-8", model="gpt_narrow", **options):
    Path("mine.txt").write_bytes(content.encode(encoding))
    return language.load("mine.txt", model, **options)


def test_gpt_has_nanogpt_s_size_with_its_layers_stacked():
    params = jax.eval_shape(gpt.GPT(65).init, jax.random.key(0), np.zeros((1, 64), int))["params"]
    blocks = 4 * (12 * 128**2 + 2 * 128)
    assert sum(x.size for x in jax.tree.leaves(params)) == blocks + (65 + 64 + 1) * 128
    assert params["blocks"]["up"]["kernel"].shape == (4, 128, 512)


def test_gpt_cannot_see_ahead():
    network, tokens = gpt.GPT(9, layers=2, heads=2, width=8, context=6), np.arange(6)[None]
    variables = network.init(jax.random.key(0), tokens)
    first, second = (network.apply(variables, x)[0] for x in (tokens, tokens * (tokens != 4)))
    assert np.any(first != second, axis=1).tolist() == [False] * 4 + [True] * 2


def test_the_splits_of_a_text_are_apart_and_in_order():
    splits = text("".join(map(chr, range(0x4E00, 0x4E00 + 2000))), validate=True).splits()
    train, validation = (np.unique(splits[n].make(splits[n].rows)) for n in ("train", "validation"))
    assert train.max() < 1620 == validation.min()
    assert validation.max() < 1800 == splits["test"].rows[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_text_saved_on_windows_is_the_same_text(encoding):
    assert text(TEXT.replace("\n", "\r\n"), encoding).data_digest == text().data_digest


def test_words_are_numbered_by_frequency_and_a_short_text_is_refused():
    assert language.tokenised("B a, a don't\nb A " * 5, "words")[:8].tolist() == [
        1,
        0,
        2,
        0,
        3,
        4,
        1,
        0,
    ]
    with pytest.raises(UserError, match="has 5 characters, and gpt_narrow needs 396"):
        text("short")


def test_a_user_s_text_is_learned():
    text()
    job = "--model gpt_narrow --tokens words --steps 40 --learning-rate 0.01 --batch-size 4"
    run(f"compare --dataset mine.txt {job} --optimizers adam --seeds 0 --devices 1 --out out")
    assert record("out", "adam-seed0")["epochs"][-1]["test_loss"] < 0.5


def test_the_known_solution_solves_the_equation_and_zero_has_an_error_of_one():
    workload = physics.helmholtz()
    residuals = jax.vmap(lambda point: physics.residual(physics.solution, point))(workload.test)
    np.testing.assert_allclose(residuals, 0, atol=1e-5)
    zeros = jax.tree.map(np.zeros_like, workload.init(jax.random.key(0)))
    errors = workload.loss(zeros, workload.test, None).metrics["relative_error"]
    assert errors.mean() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("float64", [False, True])
def test_physics_trains_at_its_precision_and_leaves_jax_as_it_was(float64):
    seen = set()

    def adam(rate):
        def note(updates, _):
            seen.update(leaf.dtype.name for leaf in jax.tree.leaves(updates))
            return updates

        return optax.chain(optax.stateless(note), optax.adam(rate))

    options = {"steps": 600, "batch_size": 64, "seeds": [0], "devices": 1, "learning_rate": 3e-3}
    (result,) = compare(physics.helmholtz(float64), [adam], **options).records
    assert result.epochs[-1]["test_loss"] < result.epochs[0]["test_loss"] / 2
    assert seen == {"float64" if float64 else "float32"}
    assert not jax.config.jax_enable_x64
