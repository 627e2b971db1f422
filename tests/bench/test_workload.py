"""A user's own workload, through the Python interface."""

import runpy
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import toy
from command import run
from nrmsprop_bench import Metric, OnDemand, Outputs, UserError, compare, tune
from nrmsprop_bench.training import digests
from pages import ROOT


def compared(workload, optimizers=("adam",), **options):
    settings = {"learning_rate": 0.1, "seeds": [0], "out": "out", **options}
    return compare(workload, optimizers, **settings).records


def losses(record):
    return [(entry["step"], entry["train_loss"], entry["test_loss"]) for entry in record.epochs]


def test_a_plain_pytree_trains_and_a_callback_gets_each_score():
    seen = []
    optimizers = {"mine": optax.adam, "named": "adam"}
    mine, named = compared(
        toy.line(), optimizers, steps=90, score_every=40, on_score=lambda *x: seen.append(x)
    )
    assert losses(mine) == losses(named)
    assert mine.final_score("test") < 0.03  # So the Python float was trained too.
    assert [(config.optimizer, scores["step"]) for config, scores in seen] == [
        (name, step) for name in optimizers for step in (40, 80, 90)
    ]
    assert seen[2][1]["test_loss"] == mine.final_score("test")


def test_batches_made_on_demand_equal_arrays():
    arrays = toy.table(100, 0)
    made = OnDemand(np.arange(100), lambda rows: {name: x[rows] for name, x in arrays.items()})
    (first,), (second,) = compared(toy.line()), compared(toy.line(train=made), out="made")
    assert (first.config, losses(first)) == (second.config, losses(second))


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, training):
        x = nn.BatchNorm(not training, momentum=0.8)(nn.Dense(8)(x))
        return nn.Dense(1)(nn.Dropout(0.1, deterministic=not training)(x))[:, 0]


def linen():
    def loss(params, batch, key, stats):
        y, changed = Normalised().apply(
            {"params": params, "batch_stats": stats},
            batch["x"],
            key is not None,
            rngs=None if key is None else {"dropout": key},
            mutable="batch_stats",
        )
        errors = y - batch["y"]
        return Outputs(errors**2, {"absolute_error": abs(errors)}, changed["batch_stats"])

    def variables(key):
        return Normalised().init(key, jnp.zeros((1, 3)), False)

    return toy.line(
        init=lambda key: variables(key)["params"],
        init_state=lambda key: variables(key)["batch_stats"],
        loss=loss,
        metric=Metric("absolute_error", "m", lowest=0),
    )


def nnx():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    def parts(key):
        rngs = nnx.Rngs(key)
        layers = (nnx.Linear(3, 8, rngs=rngs), nnx.BatchNorm(8, momentum=0.8, rngs=rngs))
        layers += (nnx.Dropout(0.1, rngs=rngs), nnx.Linear(8, 1, rngs=rngs))
        return nnx.split(nnx.Sequential(*layers), nnx.Param, ...)

    def loss(params, batch, key, rest):
        model = nnx.merge(graph, params, rest, copy=True)
        model.eval() if key is None else model.train()
        errors = model(batch["x"])[:, 0] - batch["y"]
        return Outputs(errors**2, state=nnx.split(model, nnx.Param, ...)[2])

    graph = parts(0)[0]
    return toy.line(init=lambda key: parts(key)[1], init_state=lambda key: parts(key)[2], loss=loss)


def equinox():
    return runpy.run_path(str(ROOT / "examples/own_workload.py"))["diabetes"]()


@pytest.mark.parametrize("make", [linen, nnx, equinox])
def test_a_model_with_dropout_and_state_resumes_bitwise_on_four_devices(make, monkeypatch, capsys):
    def stop(config, scores):
        if scores["step"] == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr("nrmsprop_bench.training.run.SECONDS_BETWEEN_CHECKPOINTS", 0)
    options = {"steps": 40, "batch_size": 32, "score_every": 10, "learning_rate": 0.03}
    workload, optimizers = make(), ["optax:noisy_sgd" if make is linen else "muon"]
    with pytest.raises(KeyboardInterrupt):
        compared(workload, optimizers, on_score=stop, **options)
    (resumed,) = compared(workload, optimizers, **options)
    assert "resuming after step 20" in capsys.readouterr().out
    assert losses(resumed) == losses(compared(workload, optimizers, out="whole", **options)[0])
    assert resumed.epochs[-1]["train_loss"] < resumed.epochs[0]["train_loss"]
    assert f"Test {workload.metric.title}" in Path("out/report.md").read_text("utf-8")


def test_each_step_and_device_gets_a_key_of_its_own_and_scoring_gets_none():
    def loss(params, batch, key):
        draw = -1.0 if key is None else jax.random.uniform(key)
        ones = jnp.ones(len(batch["y"]))
        return Outputs(ones * params["b"], {"draw": ones * draw, "square": ones * draw**2})

    (record,) = compared(toy.line(loss=loss), steps=3, score_every=1)
    assert len({entry["train_draw"] for entry in record.epochs}) == 3
    assert all(e["train_square"] - e["train_draw"] ** 2 > 1e-3 for e in record.epochs)
    assert {entry["test_draw"] for entry in record.epochs} == {-1}


def test_the_example_is_tuned_by_the_command(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    job = "--workload own_workload:diabetes --steps 40 --seeds 0 1 --devices 1 --trials 2"
    run(f"tune {job} --optimizers nadamw nrmspropw --short-steps 20 --out out")
    assert "| nrmspropw | nadamw |" in Path("out/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": None}, "no test split"),
        ({"validation": None}, "no validation split"),
        ({"test": toy.table(0, 0)}, "test split is empty"),
        ({"train": (np.ones((5, 3)), np.ones(4))}, r"train\[0\] has 5, train\[1\] has 4"),
        ({"train": {"x": [1.0, 2.0]}}, "must be an array"),
        ({"train": np.array(["a", "b"])}, "more than numbers"),
        ({"test": {"x": np.ones((5, 4)), "y": np.ones(5)}}, "failed on the test split"),
        ({"loss": lambda p, batch, key: p["b"]}, r"loss has shape \(\).*shape \(16,\)"),
        ({"loss": lambda p, batch, key: batch["x"] * p["b"]}, r"loss has shape \(16, 3\)"),
        ({"metric": Metric("f1")}, "metric is 'f1', but its loss gives only loss"),
        ({"class_names": "ab"}, "Outputs with classes"),
        ({"init": lambda key: jnp.arange(3)}, "nothing to train"),
        ({"init": lambda: 1}, "init failed"),
        ({"steps": None}, "either --steps or --epochs"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(changes, message):
    with pytest.raises(UserError, match=message):
        tune(toy.line(**changes), ["sgd"], out="out")
    assert not Path("out").exists()


def sgd_with(momentum):
    return {"mine": lambda rate: optax.sgd(rate, momentum)}


def test_changed_code_or_data_is_refused_and_the_old_runs_are_kept(capsys):
    first = compared(toy.line(), sgd_with(0.5))
    assert compared(toy.line(), sgd_with(0.5)) == first
    assert "already done" in capsys.readouterr().out
    with pytest.raises(UserError, match="optimizer mine has changed"):
        compared(toy.line(), sgd_with(0.6))
    with pytest.raises(UserError, match="workload has changed"):
        compared(toy.line(init=lambda key: {"w": jnp.ones(3), "b": 0.0}), ["adam"])
    with pytest.raises(UserError, match="data_digest"):
        compared(toy.line(train=toy.table(100, 7)), sgd_with(0.5))
    assert compared(toy.line(), sgd_with(0.5)) == first


def test_a_change_to_one_number_of_a_large_constant_is_seen():
    def with_weights(last):
        weights = np.append(np.ones(99_999, "f"), np.float32(last))
        return toy.line(loss=lambda p, batch, key: batch["y"] * (p["b"] * weights).mean())

    compared(with_weights(1), steps=1)
    with pytest.raises(UserError, match="workload has changed"):
        compared(with_weights(2), steps=1)


def test_only_what_a_jitted_helper_computes_counts_and_not_how_jax_shares_or_names_it():
    def halved(x):
        return x / 2

    def with_helpers(first, second):
        helpers = optax.stateless(lambda updates, _: first(second(updates)))
        return {"mine": lambda rate: optax.chain(helpers, optax.sgd(rate))}

    def each(function):
        return jax.jit(lambda tree: jax.tree.map(function, tree))

    shared = each(halved)
    first = compared(toy.line(), with_helpers(shared, shared), steps=1)
    assert compared(toy.line(), with_helpers(each(halved), each(halved)), steps=1) == first
    with pytest.raises(UserError, match="optimizer mine has changed"):
        compared(toy.line(), with_helpers(shared, each(lambda x: x / 3)), steps=1)


def test_an_upgrade_keeps_the_runs_and_later_changes_are_still_seen(monkeypatch, capsys):
    first = compared(toy.line(), sgd_with(0.5))
    program = digests._program
    monkeypatch.setattr(digests, "versions", lambda: "jax 9")
    monkeypatch.setattr(digests, "_program", lambda *args: program(*args) + "traced otherwise")
    assert compared(toy.line(), sgd_with(0.5)) == first
    assert "cannot be checked against today's code" in capsys.readouterr().out
    with pytest.raises(UserError, match="optimizer mine has changed"):
        compared(toy.line(), sgd_with(0.6))
