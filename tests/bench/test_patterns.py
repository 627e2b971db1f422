"""The study of Rprop against backpropagation."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from command import run
from nrmsprop_bench.patterns import perceptron
from nrmsprop_bench.patterns import samples as simulator
from nrmsprop_bench.patterns.samples import Problem
from nrmsprop_bench.patterns.study import best_rate, summarised


def test_the_simulator_follows_the_paper():
    def spreads(samples):
        by_class = samples.features.reshape(10, 10, 10)
        return by_class.std(axis=1).mean(axis=0), by_class.mean(axis=1).std(axis=0)

    simple, noisy = simulator.simulate(0, 0.0), simulator.simulate(0, 0.3)
    np.testing.assert_array_equal(noisy.features, simulator.simulate(0, 0.3).features)
    assert [np.bincount(part.labels).tolist() for part in noisy.split(0)] == [[7] * 10, [3] * 10]
    assert spreads(simple)[0].max() < 0.03
    within, between = spreads(noisy)
    assert within[:4].max() < 0.03 < 0.25 < within[4:7].min()
    assert (between[7:] < within[7:]).all()


@pytest.mark.parametrize("mode", ["pattern", "batch"])
def test_backpropagation_is_the_delta_rule_with_momentum(mode):
    problem = Problem.of(*simulator.simulate(0, 0.3).split(0))
    weights_key, order_key = jax.random.split(jax.random.key(7))
    (w1, b1), (w2, b2) = start = perceptron.initial_weights(weights_key, 10, 10)
    assert w1.shape == (10, 6)
    weights = [np.array(leaf, float) for leaf in jax.tree.leaves(start)]
    w1, b1, w2, b2 = weights
    velocities = [np.zeros_like(leaf) for leaf in weights]

    def forward(x):
        hidden = 1 / (1 + np.exp(-x @ w1 - b1))
        return hidden, 1 / (1 + np.exp(-hidden @ w2 - b2))

    errors = []
    for epoch in range(4):
        errors.append(np.mean((forward(problem.train_inputs)[1] - problem.train_targets) ** 2))
        order = np.array(jax.random.permutation(jax.random.fold_in(order_key, epoch), 70))
        for rows in order[:, None] if mode == "pattern" else [order]:
            x = problem.train_inputs[rows]
            hidden, out = forward(x)
            d2 = (out - problem.train_targets[rows]) * (out * (1 - out) + 0.1) / len(rows)
            d1 = d2 @ w2.T * (hidden * (1 - hidden) + 0.1)
            grads = (x.T @ d1, d1.sum(0), hidden.T @ d2, d2.sum(0))
            for weight, velocity, grad in zip(weights, velocities, grads, strict=True):
                velocity[...] = 0.9 * velocity + grad
                weight -= 0.2 * velocity
    method = perceptron.METHODS[f"BP, {mode} mode"]
    outcome, _ = perceptron.train(method, problem, np.array([7]), np.array([0.2]), 0.1, 0.0, 3)
    np.testing.assert_allclose(outcome.errors[0], errors, rtol=1e-3)


def test_reached_stuck_and_still_falling_are_told_apart():
    errors = np.array([[0.3] * 4 + [0.001] * 7, [0.3] * 11, np.linspace(0.3, 0.1, 11)])
    summary = summarised(perceptron.Outcome(errors, np.ones(3), np.ones(3)), target=0.002)
    assert summary["epochs_to_target"] == [4, None, None]
    assert summary["stuck"] == [False, True, False]
    assert best_rate(np.array([[0.3], [0.2], [0.01], [0.1], [np.nan]]), 0.002) == 2


def test_the_study_runs_every_method_and_draws_every_figure():
    run("patterns --seeds 0 1 2 3 4 --epochs 80 --out out")
    results = json.loads(Path("out/patterns.json").read_text())["results"]
    assert len(results) == 6 * 8
    assert {result["noise"] for result in results} == {0, 0.15, 0.3, 0.6}
    for result in results[:8]:
        assert np.mean(result["test_accuracy"]) > 0.9, result["method"]
    assert {path.stem for path in Path("out").glob("*.png")} == {"errors", "features", "noise"}


def test_the_study_runs_on_a_user_s_file(monkeypatch):
    monkeypatch.setattr(perceptron, "METHODS", {"irprop-": perceptron.METHODS["irprop-"]})
    rows = [f"{1e12 + n % 2 * 1e6 + n},7,{['$x', 'a|b'][n % 2]}" for n in range(20)]
    Path("mine.csv").write_text("\n".join(["size,constant,kind", *rows]))
    run("patterns --data mine.csv --seeds 0 1 --epochs 50 --out out")
    assert json.loads(Path("out/patterns.json").read_text())["results"][0]["test_accuracy"] == [
        1,
        1,
    ]
