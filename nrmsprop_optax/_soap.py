"""NRMSProp in the eigenbasis of each weight matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _checks, _eigenbasis
from nrmsprop_optax._eigenbasis import Eigenbasis
from nrmsprop_optax._kernel import ScaleByNRMSPropState
from nrmsprop_optax._nrmsprop import scale_by_nrmsprop
from nrmsprop_optax._numerics import chain_in_working_precision, nan_unless_finite, squarable

_AGE_PER_WAIT = 10


class NRMSPropSoapState(NamedTuple):
    """State of `nrmsprop_soap`.

    Attributes:
        moments: NRMSProp's state, in the coordinates of the bases.
        eigenbases: One entry for each leaf of the parameters, in flattened order. They are
            not shaped like the parameters, so `optax.tree.map_params` passes them over.
        since_refresh: Updates since the bases last changed.
    """

    moments: ScaleByNRMSPropState
    eigenbases: tuple[Eigenbasis, ...]
    since_refresh: jax.Array


def nrmsprop_soap(
    learning_rate: optax.ScalarOrSchedule = 3e-3,
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.99,
    eps: ArrayLike = 1e-7,
    eps_root: ArrayLike = 1e-16,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    weight_decay: optax.ScalarOrSchedule = 0.0,
    mask: Any | Callable[[optax.Params], Any] | None = None,
    covariance_decay: ArrayLike = 0.99,
    refresh_every: ArrayLike = 40,
    max_side: int = 512,
) -> optax.GradientTransformationExtraArgs:
    """NRMSProp in the eigenbasis of each weight matrix's gradient covariances.

    It does for `nrmspropw` what SOAP does for AdamW. A real leaf with two or more axes is seen
    as a matrix with its last axis as columns. For its gradient G, with orthonormal bases L and R
    that follow the eigenvectors of the moving means of G Gᵀ and Gᵀ G:

        direction = L · scale_by_nrmsprop(Lᵀ G R) · Rᵀ
        update = −learning_rate · (direction + weight_decay · params)

    The bases start as identities. One step of the QR power iteration refreshes them whenever
    min(`refresh_every`, ⌊t / 10⌋) updates have passed, and both moments are carried over to the
    new directions. Other leaves, and sides longer than `max_side`, are not rotated: with
    `max_side=0` this is `nrmspropw`.

    The state takes 8 bytes a parameter, and 8 n² bytes for each rotated side of length n.

    Args:
        learning_rate: A non-negative rate, or a schedule. Warm-up and decay suit it.
        b1: Decay of the mean gradient, in (0, 1).
        b2: Decay of the squared distance from that mean, in [0, 1).
        eps: Added to the denominator, outside the root.
        eps_root: Added to the denominator, under the root.
        nesterov: Whether to look one step ahead along the mean.
        bounded: Whether a steady gradient moves a weight at no more than the rate.
        weight_decay: A non-negative strength of decoupled decay, or a schedule.
        mask: Which leaves decay, as in `nrmspropw`.
        covariance_decay: Decay of the covariances, in [0, 1).
        refresh_every: The most updates between refreshes of the bases.
        max_side: The longest side that is rotated. It fixes the shapes of the state.

    Returns:
        A transformation whose `update` needs `params`.

    Raises:
        ValueError: If an argument is out of range, or a decay or eps has a 16-bit dtype.
        NotImplementedError: If a rotated leaf's update is differentiated with respect to the
            gradients. Eigenvectors have no derivative where eigenvalues repeat.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import nrmsprop_soap
        >>> def loss(w):
        ...     return jnp.sum((w @ jnp.array([[2.0, 1.0], [1.0, 2.0]]) - 1) ** 2)
        >>> solver = nrmsprop_soap(optax.cosine_decay_schedule(0.05, 100))
        >>> params = jnp.eye(2)
        >>> state = solver.init(params)
        >>> for _ in range(100):
        ...     updates, state = solver.update(jax.grad(loss)(params), state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{loss(params):.2f}")
        0.00

    References:
        Vyas et al., SOAP: Improving and Stabilizing Shampoo using Adam, 2024.
    """
    plain = scale_by_nrmsprop(b1, b2, eps, eps_root, nesterov=nesterov, bounded=bounded)
    covariance_rate = 1 - _checks.decay("covariance_decay", covariance_decay)
    refresh_every = _checks.positive_integer("refresh_every", refresh_every)
    _checks.non_negative("max_side", max_side)

    def init(params: optax.Params) -> NRMSPropSoapState:
        if isinstance(max_side, jax.core.Tracer):
            raise ValueError(
                "max_side decides the shapes of the state, so it cannot be traced. "
                'Pass static_args="max_side" to optax.inject_hyperparams.'
            )
        limit = int(max_side)
        eigenbases = tuple(_eigenbasis.initial(p, limit) for p in jax.tree.leaves(params))
        # `optax.tree.map_params` matches the state against that of a tree without leaves. An
        # empty array matches any tuple there, and an empty tuple would not.
        stored: Any = eigenbases or jnp.zeros(0)
        return NRMSPropSoapState(plain.init(params), stored, jnp.zeros([], jnp.int32))

    def update(
        updates: optax.Updates, state: NRMSPropSoapState, params: optax.Params | None = None
    ) -> Any:
        del params
        if not len(state.eigenbases):
            return updates, state
        rotated, eigenbases = _enter(updates, state, covariance_rate)
        directions, moments = plain.update(rotated, state.moments)
        return _leave(directions, moments, eigenbases, state.since_refresh + 1, refresh_every)

    return chain_in_working_precision(
        optax.GradientTransformation(init, update),
        optax.add_decayed_weights(_checks.rate("weight_decay", weight_decay), mask),
        optax.scale_by_learning_rate(_checks.rate("learning_rate", learning_rate)),
    )


@jax.jit
def _enter(
    gradients: optax.Updates, state: NRMSPropSoapState, covariance_rate: jax.Array
) -> tuple[optax.Updates, tuple[Eigenbasis, ...]]:
    """Rotates the gradients into the bases, and adds them to the covariances."""
    structure: Any = jax.tree.structure(state.moments.nu)
    leaves, eigenbases = structure.flatten_up_to(gradients), list(state.eigenbases)
    for leaf, eigenbasis in enumerate(state.eigenbases):
        if leaves[leaf] is not None and _eigenbasis.is_rotated(eigenbasis):
            gradient = squarable(leaves[leaf], jax.tree.leaves(eigenbasis)[0].dtype)
            gradient += nan_unless_finite(leaves[leaf])
            leaves[leaf] = _eigenbasis.rotate(gradient, eigenbasis.bases)
            eigenbases[leaf] = _eigenbasis.observe(eigenbasis, gradient, covariance_rate)
    return structure.unflatten(leaves), tuple(eigenbases)


@jax.jit
def _leave(
    directions: optax.Updates,
    moments: ScaleByNRMSPropState,
    eigenbases: tuple[Eigenbasis, ...],
    since_refresh: jax.Array,
    refresh_every: jax.Array,
) -> tuple[optax.Updates, NRMSPropSoapState]:
    """Rotates the directions back, and refreshes the bases when they are due."""
    structure: Any = jax.tree.structure(moments.nu)
    updates = [
        None if direction is None else _eigenbasis.rotate_back(direction, eigenbasis.bases)
        for direction, eigenbasis in zip(
            structure.flatten_up_to(directions), eigenbases, strict=True
        )
    ]
    # The covariances change fastest at the start, so the wait between refreshes grows with age.
    due = since_refresh >= jnp.minimum(refresh_every, moments.count // _AGE_PER_WAIT)
    state = NRMSPropSoapState(moments, eigenbases, since_refresh)
    return structure.unflatten(updates), jax.lax.cond(due, _refreshed, lambda same: same, state)


def _refreshed(state: NRMSPropSoapState) -> NRMSPropSoapState:
    """Moves the bases on, and carries both moments over to their new directions."""
    structure: Any = jax.tree.structure(state.moments.nu)
    mus, nus = jax.tree.leaves(state.moments.mu), jax.tree.leaves(state.moments.nu)
    eigenbases = list(state.eigenbases)
    for leaf, eigenbasis in enumerate(state.eigenbases):
        if _eigenbasis.is_rotated(eigenbasis):
            eigenbases[leaf], changes = _eigenbasis.refreshed(eigenbasis)
            mus[leaf] = squarable(_eigenbasis.rotate(mus[leaf], changes), mus[leaf].dtype)
            # The variance along a new direction is a mean of the old ones, by squared cosines.
            nus[leaf] = _eigenbasis.rotate(nus[leaf], jax.tree.map(jnp.square, changes))
    moments = state.moments._replace(mu=structure.unflatten(mus), nu=structure.unflatten(nus))
    return NRMSPropSoapState(moments, tuple(eigenbases), jnp.zeros_like(state.since_refresh))
