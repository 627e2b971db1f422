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
from nrmsprop_bench.workloads.pretrained import adapters, resnet18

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


def test_a_folder_without_the_model_is_named():
    with pytest.raises(UserError, match=r"has no model\.safetensors.*distilbert/distilgpt2"):
        run("compare --workload adapters --weights .")
    with pytest.raises(UserError, match="--weights goes with"):
        run("compare --weights .")
