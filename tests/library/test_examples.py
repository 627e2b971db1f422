"""The examples, the docstrings and the Python samples in the docs."""

import doctest
import runpy
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nrmsprop_optax
from pages import BENCHMARK_PAGES, PAGES, ROOT, samples

# The example of a workload needs the benchmarks, and is run with their tests.
APART = ("own_workload", "ppo_cartpole")
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.stem not in APART)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_trains(path):
    # These libraries lag behind the newest JAX at times.
    needs = {"flax_nnx": "flax.nnx", "equinox_mlp": "equinox"}
    pytest.importorskip(needs.get(path.stem, "jax"), exc_type=ImportError)
    assert runpy.run_path(str(path))["loss"] < 0.01


@pytest.mark.skipif(jax.__version_info__ < (0, 11), reason="Slow without optimisation there")
def test_ppo_learns_to_balance_on_every_seed():
    ppo = runpy.run_path(str(ROOT / "examples/ppo_cartpole.py"))
    ppo["mean_return"].__globals__["ROLLOUTS"] = 40
    returns = ppo["over_seeds"](nrmsprop_optax.nrmsprop_auto(40 * 16), 3)
    assert len(set(returns.tolist())) == 3
    assert returns.min() > 70  # A random policy has 22.


def test_accumulating_equals_the_full_batch():
    example = runpy.run_path(str(ROOT / "examples/full_batch_rprop.py"))
    optimizer, weights = nrmsprop_optax.rprop(), jnp.zeros(5)
    state = optimizer.init(weights)
    for _ in range(60):
        gradient = jax.grad(example["share_of_loss"])(weights, example["x"], example["y"])
        update, state = optimizer.update(gradient, state)
        weights += update
    np.testing.assert_allclose(example["weights"], weights, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in nrmsprop_optax.__all__ if name.islower()])
def test_docstring_example(name):
    (test,) = doctest.DocTestFinder().find(getattr(nrmsprop_optax, name), globs={})
    result = doctest.DocTestRunner().run(test)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in BENCHMARK_PAGES and samples(page, "python")],
    ids=lambda p: p.name,
)
def test_samples_in_the_docs_run(page):
    """A page's samples run in order, and check their own results."""
    namespace = {"__name__": page.stem}
    for sample in samples(page, "python"):
        exec(sample, namespace)


def test_the_library_imports_nothing_of_the_benchmarks():
    code = "import sys, nrmsprop_optax; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"flax", "sklearn", "nrmsprop_bench", "orbax"} & set(loaded.stdout.split())
