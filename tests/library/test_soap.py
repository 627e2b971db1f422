"""What is particular to `nrmsprop_soap`."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from nrmsprop_optax import nrmsprop_soap, nrmspropw
from stepping import normal, run

SETTINGS = {"b1": 0.8, "b2": 0.95, "eps": 1e-7, "eps_root": 1e-16}


def reference(gradients, b1, b2, eps, eps_root, covariance_decay, refresh_every):
    """The rule in float64, with μ kept unrotated."""
    rows, columns = gradients[0].shape
    bases = [np.eye(rows), np.eye(columns)]
    covariances = [0.0, 0.0]
    mu = s = np.zeros((rows, columns))
    refreshed_at = 0
    for t, g in enumerate(np.asarray(gradients), 1):
        left, right = bases
        mu = b1 * mu + (1 - b1) * g
        s = b2 * s + (1 - b2) * (left.T @ (g - mu) @ right) ** 2
        m = b1 * mu / (1 - b1 ** (t + 1)) + (1 - b1) * g / (1 - b1**t)
        v = np.maximum(s / (1 - b2**t), (left.T @ mu @ right / (1 - b1**t)) ** 2)
        yield -left @ ((left.T @ m @ right) / (np.sqrt(v + eps_root) + eps)) @ right.T
        if due := t - refreshed_at >= min(refresh_every, t // 10):
            refreshed_at = t
        for side, product in enumerate((g @ g.T, g.T @ g)):
            c = covariances[side] = covariance_decay * covariances[side] + product
            if due:
                old = bases[side]
                order = np.argsort(-np.diag(old.T @ c @ old))
                shifted = c / abs(c).max() + 1e-6 * np.eye(len(c))
                bases[side] = np.linalg.qr(shifted @ old[:, order])[0]
        s = ((left.T @ bases[0]) ** 2).T @ s @ (right.T @ bases[1]) ** 2


def test_each_step_follows_the_reference():
    settings = {**SETTINGS, "covariance_decay": 0.9, "refresh_every": 3}
    with jax.enable_x64():
        gradients = normal((4, 3), 50, np.float64)
        updates, _ = run(nrmsprop_soap(1.0, **settings, weight_decay=0.0), gradients)
    np.testing.assert_allclose(updates, list(reference(gradients, **settings)), atol=1e-8)


def test_a_kernel_is_a_matrix_with_its_outputs_as_columns():
    gradients = normal((2, 2, 3, 5), 4)
    as_matrices, _ = run(nrmsprop_soap(), [gradient.reshape(12, 5) for gradient in gradients])
    np.testing.assert_array_equal(
        run(nrmsprop_soap(), gradients)[0], np.reshape(as_matrices, (4, 2, 2, 3, 5))
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "max_side"),
    [((5, 4), np.float32, 3), ((5,), np.float32, 99), ((5, 4), np.complex64, 99)],
)
def test_what_is_not_rotated_equals_nrmspropw(shape, dtype, max_side):
    settings = {**SETTINGS, "weight_decay": 0.3, "mask": {"a": True, "b": False}}
    gradients = [{"a": gradient, "b": gradient} for gradient in normal(shape, 12, dtype)]
    updates, _ = run(nrmsprop_soap(0.01, **settings, max_side=max_side), gradients)
    chex.assert_trees_all_equal(updates, run(nrmspropw(0.01, **settings), gradients)[0])


def test_only_sides_within_the_limit_take_memory():
    (eigenbasis,) = nrmsprop_soap(max_side=8).init(jnp.ones((9, 8)))[0].eigenbases
    assert jax.tree.map(jnp.shape, tuple(eigenbasis)) == ((None, (8, 8)),) * 2


@pytest.mark.parametrize(
    "gradient",
    [np.zeros((6, 6)), np.ones((6, 6)), np.eye(6), np.diag([1.0, 1, 0, 0, 0, 0])],
    ids=["zero", "rank one", "repeated eigenvalues", "dead units"],
)
@pytest.mark.parametrize("scale", [1e-30, 1.0, 3e38])
def test_degenerate_gradients_keep_the_bases_orthonormal(gradient, scale):
    gradients = [jnp.float32(sign * scale * gradient) for sign in (1, 1, -1) * 5]
    updates, state = run(nrmsprop_soap(), gradients)
    chex.assert_tree_all_finite((updates, state))
    for basis in state[0].eigenbases[0].bases:
        np.testing.assert_allclose(basis.T @ basis, np.eye(6), atol=1e-5)


def test_s_follows_its_directions_when_they_change_places():
    optimizer = nrmsprop_soap(b2=0.9, covariance_decay=0.5, refresh_every=1, max_side=2)
    first, second = jnp.zeros((3, 2)).at[0, 0].set(1), jnp.zeros((3, 2)).at[1, 1].set(9)
    gradients = [first, -first] * 3 + [second, -second] * 3
    _, (state, *_) = run(optimizer, gradients)
    _, (plain, *_) = run(nrmspropw(b2=0.9), gradients)
    np.testing.assert_allclose(abs(state.eigenbases[0].bases[1]), [[0, 1], [1, 0]], atol=1e-6)
    np.testing.assert_allclose(state.moments.nu[:, ::-1], plain.nu, rtol=1e-5)


def test_the_bases_converge_on_the_singular_vectors_of_the_gradient():
    left, right = (np.linalg.qr(matrix)[0] for matrix in normal((4, 4), 2))
    gradient = jnp.float32(left * [8, 4, 2, 1] @ right.T)
    _, (state, *_) = run(nrmsprop_soap(), [gradient] * 10)
    for found, expected in zip(state.eigenbases[0].bases, (left, right), strict=True):
        np.testing.assert_allclose(abs(found.T @ expected), np.eye(4), atol=1e-3)


def test_a_traced_size_limit_names_the_fix():
    with pytest.raises(ValueError, match="static_args"):
        jax.jit(optax.inject_hyperparams(nrmsprop_soap)().init)(jnp.ones((2, 2)))
