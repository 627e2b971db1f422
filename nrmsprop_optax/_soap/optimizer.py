"""NRMSProp whose second moment, for a matrix, is the product of its two sides' covariances."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _checks, _trees
from nrmsprop_optax._nrmsprop.optimizer import Rule, checked_hyperparameters
from nrmsprop_optax._numerics import chain_in_working_precision
from nrmsprop_optax._plan import DimensionNumbers, Plan, plan_leaves
from nrmsprop_optax._soap import tree
from nrmsprop_optax._soap.state import NRMSPropSoapState, initial
from nrmsprop_optax._soap.tree import Hyperparameters

MAX_SIDE = 128


@dataclass(frozen=True, eq=False)
class MatrixRule:
    """`auto_step_length` knows this class's `update`, and shares its passes with it."""

    rule: Rule
    hyperparameters: Hyperparameters
    numbers: DimensionNumbers

    def plan(self, like: optax.Params) -> Plan:
        return plan_leaves(like, self.numbers)

    def update(
        self,
        updates: optax.Updates,
        state: NRMSPropSoapState,
        params: optax.Params | None = None,
        **extra_args: Any,
    ) -> Any:
        del extra_args
        weights = None if params is None else _trees.only_trained(params, updates)
        plan = self.plan(state.moments.mu)
        return tree.update(self.rule, plan, self.hyperparameters, updates, state, weights)


def scale_by_nrmsprop_soap(
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.95,
    eps: ArrayLike = 1e-12,
    eps_root: ArrayLike = 0.0,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    mu_dtype: DTypeLike | None = None,
    covariance_decay: ArrayLike = 0.8,
    observe_every: ArrayLike = 10,
    refresh_every: ArrayLike = 10,
    max_side: int = MAX_SIDE,
    rank: int | None = None,
    power: ArrayLike = 0.2,
    rms: ArrayLike = 0.2,
    weight_dimension_numbers: DimensionNumbers = None,
) -> optax.GradientTransformationExtraArgs:
    """Rescales gradients as `nrmsprop_soap` does, without the decay, the rate and the sign flip.

    The arguments are those of `nrmsprop_soap`. Its `update` needs `params` only to know which
    weights a projection holds.

    Returns:
        A transformation whose state is a `NRMSPropSoapState`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import scale_by_nrmsprop_soap
        >>> scale = scale_by_nrmsprop_soap()
        >>> grads = jnp.arange(1.0, 13.0).reshape(4, 3)
        >>> updates, _ = scale.update(grads, scale.init(grads))
        >>> print(f"{jnp.sqrt(jnp.mean(updates**2)):.2f}")
        0.20
    """
    rule = Rule(nesterov, bounded)
    hyperparameters = Hyperparameters(
        checked_hyperparameters(b1, b2, eps, eps_root),
        covariance_rate=1 - _checks.decay("covariance_decay", covariance_decay),
        power=_checks.non_negative("power", power),
        rms=_checks.non_negative("rms", rms),
        observe_every=_checks.positive_integer("observe_every", observe_every),
        refresh_every=_checks.positive_integer("refresh_every", refresh_every),
    )
    _checks.non_negative("max_side", max_side)
    if rank is not None:
        _checks.positive_integer("rank", rank)
        _checks.check_range("max_side", max_side, lambda x: x > 0, "above 0 when rank is given")

    def init(params: optax.Params) -> NRMSPropSoapState:
        for name, size in {"max_side": max_side, "rank": rank}.items():
            if isinstance(size, jax.core.Tracer):
                raise ValueError(
                    f"{name} decides the shapes of the state, so it cannot be traced. "
                    "List it in the static_args of optax.inject_hyperparams."
                )
        sizes = int(max_side), rank and int(rank)
        return initial(params, plan_leaves(params, weight_dimension_numbers), *sizes, mu_dtype)

    return optax.GradientTransformationExtraArgs(
        init, MatrixRule(rule, hyperparameters, weight_dimension_numbers).update
    )


def nrmsprop_soap(
    learning_rate: optax.ScalarOrSchedule = 3e-3,
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.95,
    eps: ArrayLike = 1e-12,
    eps_root: ArrayLike = 0.0,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    mu_dtype: DTypeLike | None = None,
    weight_decay: optax.ScalarOrSchedule = 0.0,
    mask: Any | Callable[[optax.Params], Any] | None = None,
    covariance_decay: ArrayLike = 0.8,
    observe_every: ArrayLike = 10,
    refresh_every: ArrayLike = 10,
    max_side: int = MAX_SIDE,
    rank: int | None = None,
    power: ArrayLike = 0.2,
    rms: ArrayLike = 0.2,
    weight_dimension_numbers: DimensionNumbers = None,
) -> optax.GradientTransformationExtraArgs:
    """NRMSProp whose second moment, for a matrix, is the product of two covariances.

    Each side of a matrix, its rows or its columns, keeps a diagonal D and correlations R. A side up
    to `max_side` long keeps all of R's eigenvectors, and a longer one the leading `rank`. For the
    look-ahead mean N of the gradients:

        h(R) = (R + 0.001)^−½ (R + 0.1)^−power,  S = D^−¼
        direction = S₁ h(R₁) S₁ N S₂ h(R₂) S₂, scaled to a root mean square of rms
        update = −learning_rate · (direction + weight_decay · params)

    At update t, the covariances take in one gradient of every min(`observe_every`, ⌊t / 300⌋).
    One step of the QR power iteration then refreshes the eigenvectors, if min(`refresh_every`,
    ⌊t / 10⌋) have been taken in. A weight that a projection may be holding, at zero or at the wall
    of a box, follows the sign of its own N.
    Vectors, complex leaves and matrices with a side of 1 or 2 get `nrmspropw`'s update.
    `describe_soap` shows how each leaf is treated.

    Args:
        learning_rate: A non-negative rate, or a schedule. Warm-up and decay suit it, and its best
            rate is about that of Muon with `consistent_rms=0.2`.
        b1: Decay of the mean gradient, in (0, 1).
        b2: Decay of the squared distance from that mean, in [0, 1).
        eps: Added to the denominator, outside the root.
        eps_root: Added to the denominator, under the root.
        nesterov: Whether to look one step ahead along the mean.
        bounded: As in `nrmsprop`. A matrix's step is always bounded.
        mu_dtype: Dtype in which real leaves store the mean.
        weight_decay: A non-negative strength of decoupled decay, or a schedule.
        mask: Which leaves decay, as in `nrmspropw`.
        covariance_decay: Decay of the covariances, in [0, 1).
        observe_every: The most updates between two gradients that join the covariances.
        refresh_every: The most such gradients between refreshes of the eigenvectors.
        max_side: The longest side that keeps all of its eigenvectors. With 0 this is `nrmspropw`.
            It fixes the shapes of the state.
        rank: The directions that a longer side keeps, up to the matrix's shorter side. By default
            a third of that side, from 32 to 128, and at most `max_side`. A side over 32 times as
            long as the other keeps 32. It fixes the shapes too.
        power: How much further weak directions are favoured.
        rms: The root mean square of each matrix's direction. A fading one is left shorter.
        weight_dimension_numbers: As `muon_weight_dimension_numbers` in `optax.contrib.muon`: a
            prefix tree of `MuonDimensionNumbers`, or a function from the parameters to one. Axes
            that it does not name are a stack of separate matrices, and `None` means the plain
            rule. By default a leaf named `bias`, `scale` or `offset` is a vector. One of three
            axes is a stack, unless its first axis is its longest. Any other is cut at the axis
            that gives the squarest matrix.

    Returns:
        A transformation whose `update` needs `params`.

    Raises:
        ValueError: If an argument is out of range, or a decay or eps has a 16-bit dtype.
        NotImplementedError: If a matrix's update is differentiated with respect to the
            gradients. Eigenvectors have no derivative where eigenvalues repeat.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import nrmsprop_soap
        >>> def loss(w):
        ...     return jnp.sum((w @ (jnp.eye(3) + 1) - 1) ** 2)
        >>> solver = nrmsprop_soap(optax.cosine_decay_schedule(0.2, 100))
        >>> params = jnp.eye(3)
        >>> state = solver.init(params)
        >>> for _ in range(100):
        ...     updates, state = solver.update(jax.grad(loss)(params), state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{loss(params):.2f}")
        0.00

    References:
        Vyas et al., SOAP: Improving and Stabilizing Shampoo using Adam, 2024.
        Lin et al., Understanding and Improving Shampoo and SOAP via Kullback-Leibler
        Minimization, 2025.
    """
    return chain_in_working_precision(
        scale_by_nrmsprop_soap(
            b1,
            b2,
            eps,
            eps_root,
            nesterov=nesterov,
            bounded=bounded,
            mu_dtype=mu_dtype,
            covariance_decay=covariance_decay,
            observe_every=observe_every,
            refresh_every=refresh_every,
            max_side=max_side,
            rank=rank,
            power=power,
            rms=rms,
            weight_dimension_numbers=weight_dimension_numbers,
        ),
        optax.add_decayed_weights(_checks.rate("weight_decay", weight_decay), mask),
        optax.scale_by_learning_rate(_checks.rate("learning_rate", learning_rate)),
    )
