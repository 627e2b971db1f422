"""The fine-tunes, on small random weights in the layout of the published ones."""

import dataclasses
import itertools
from pathlib import Path

import jax
import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from command import run
from nrmsprop_bench import UserError, compare
from nrmsprop_bench.workloads.images import digits, sets
from nrmsprop_bench.workloads.pretrained import adapters, encoder, resnet18

RNG = np.random.default_rng(0)


def saved(shapes):
    def draw(name, shape):
        is_scale = len(shape) == 1 and name.endswith(("weight", "var"))
        return np.float32(is_scale + 0.2 * RNG.normal(size=shape))

    Path("model").mkdir()
    save_file(
        {name: draw(name, shape) for name, shape in shapes.items()}, "model/model.safetensors"
    )
    return Path("model")


def learns(workload):
    (record,) = compare(
        workload, ["adam"], learning_rate=0.01, steps=30, seeds=[0], devices=1
    ).records
    return record.epochs[-1]["train_loss"] < 0.9 * record.epochs[0]["train_loss"]


def test_adapters_start_as_the_model_and_learn(monkeypatch):
    dense = {"attn.c_attn": (12, 36), "attn.c_proj": (12, 12), "mlp.c_fc": (12, 48)}
    shapes = {
        "wte.weight": (9, 12),
        "wpe.weight": (64, 12),
        "ln_f.weight": (12,),
        "ln_f.bias": (12,),
    }
    layers = dense | {"mlp.c_proj": (48, 12), "ln_1": (12,), "ln_2": (12,)}
    for block, (name, shape) in itertools.product(range(6), layers.items()):
        shapes |= {f"h.{block}.{name}.weight": shape, f"h.{block}.{name}.bias": shape[-1:]}
    folder = saved({f"transformer.{name}": shape for name, shape in shapes.items()})
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(dict(zip("abcdefghi", range(9), strict=True)), [])
    )
    tokenizer.save("model/tokenizer.json")
    Path("input.txt").write_text("badic" * 200)
    monkeypatch.setattr(adapters, "WINDOWS", dict.fromkeys(adapters.WINDOWS, 8))

    workload = adapters.load(Path(), folder)
    assert workload.frozen["wte.weight"].shape == (5, 12)
    start, (hidden, _) = workload.init(jax.random.key(0)), workload.test
    whole = adapters.logits(workload.frozen, start, hidden)
    np.testing.assert_allclose(whole, adapters.logits(workload.frozen, {}, hidden), atol=1e-6)
    np.testing.assert_allclose(
        adapters.logits(workload.frozen, start, hidden[:, :9]), whole[:, :9], atol=1e-5
    )
    assert learns(workload)


def test_the_resnet_s_last_stage_and_a_fresh_head_learn(monkeypatch):
    shapes = {}

    def add(conv, norm, *shape):
        shapes[f"{conv}.weight"] = shape
        shapes.update(
            {f"{norm}.{x}": shape[:1] for x in ("weight", "bias", "running_mean", "running_var")}
        )

    add("conv1", "bn1", 8, 3, 7, 7)
    for stage, block, n in itertools.product(range(1, 5), range(2), (1, 2)):
        add(f"layer{stage}.{block}.conv{n}", f"layer{stage}.{block}.bn{n}", 8, 8, 3, 3)
    for stage in range(2, 5):
        add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", 8, 8, 1, 1)
    grey = digits.load()
    colour = {
        name: dataclasses.replace(split, images=split.images.repeat(3, -1))
        for name, split in (("train", grey.train), ("test", grey.test))
    }
    monkeypatch.setattr(sets, "load", lambda *_: dataclasses.replace(grey, **colour))
    monkeypatch.setattr(resnet18, "EXAMPLES", dict.fromkeys(resnet18.EXAMPLES, 32))

    workload = resnet18.load(None, saved(shapes))
    assert workload.train[0].shape == (32, 6, 6, 8)
    assert all("running" in name for name in workload.frozen)
    assert learns(workload)


def test_every_layer_of_the_encoder_learns_and_padding_counts_for_nothing(monkeypatch):
    layers = dict.fromkeys([f"attention.self.{x}" for x in ("query", "key", "value")], (12, 12))
    layers |= {"attention.output.dense": (12, 12), "attention.output.LayerNorm": (12,)}
    layers |= {"intermediate.dense": (24, 12), "output.dense": (12, 24), "output.LayerNorm": (12,)}
    layers = {f"encoder.layer.0.{name}": shape for name, shape in layers.items()}
    layers["embeddings.LayerNorm"] = (12,)
    shapes = {
        f"embeddings.{x}_embeddings.weight": (30, 12) for x in ("word", "position", "token_type")
    }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    folder = saved(shapes)
    letters = tokenizers.models.BPE(dict(zip("_abcdefgh", range(9), strict=True)), [])
    tokenizers.Tokenizer(letters).save("model/tokenizer.json")
    for name in ("train.csv", "test.csv"):
        Path(name).write_text("text,category\n" + 'abc,first\n"de,\nf",second\n' * 40)
    monkeypatch.setattr(encoder, "HELD_OUT", 16)
    monkeypatch.setattr(encoder, "_LAYERS", 1)

    workload = encoder.load(Path(), folder, passes=3)
    assert (workload.steps, len(workload.train[0]), len(workload.test[0])) == (6, 64, 16)
    start, (tokens, is_token, _) = workload.init(jax.random.key(0)), workload.test
    padded, bare = (
        encoder.embedded(start["encoder"], tokens[:, :n], is_token[:, :n]) for n in (24, 3)
    )
    np.testing.assert_allclose(padded, bare, atol=1e-5)
    grads = jax.grad(lambda params: workload.loss(params, workload.test, None).loss.mean())(start)
    assert all(x.any() for name, x in grads["encoder"].items() if name.endswith("weight"))
    assert learns(workload)
    Path("test.csv").write_text("text;category\nabc;first\n")
    with pytest.raises(UserError, match=r"test\.csv is not Banking77"):
        encoder.load(Path(), folder)


def test_a_folder_without_the_model_is_named():
    with pytest.raises(UserError, match=r"has no model\.safetensors.*distilbert/distilgpt2"):
        run("compare --workload adapters --weights .")
    with pytest.raises(UserError, match="--weights goes with"):
        run("compare --weights .")
