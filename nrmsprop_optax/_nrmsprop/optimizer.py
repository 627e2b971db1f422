"""NRMSProp with the paper's constants in the places that they have in Adam."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax import _checks
from nrmsprop_optax._nrmsprop.kernel import Coefficients, nrmsprop_transformation, one_minus_power
from nrmsprop_optax._numerics import chain_in_working_precision


@dataclass(frozen=True)
class Rule:
    """The scalars of step t. Equal rules share one compiled kernel."""

    nesterov: bool
    bounded: bool

    def __call__(
        self, t: jax.Array, mu_rate: jax.Array, nu_rate: jax.Array, eps: jax.Array, root: jax.Array
    ) -> Coefficients:
        unbias = 1 / one_minus_power(mu_rate, t)
        ahead = (1 - mu_rate) / one_minus_power(mu_rate, t + 1)
        return Coefficients(
            mu_rate,
            nu_rate,
            mu_weight=ahead if self.nesterov else unbias,
            gradient_weight=mu_rate * unbias if self.nesterov else 0.0,
            nu_weight=1 / one_minus_power(nu_rate, t),
            eps=eps,
            eps_root=root,
            floor_weight=unbias if self.bounded else None,
        )


def checked_hyperparameters(
    b1: ArrayLike, b2: ArrayLike, eps: ArrayLike, eps_root: ArrayLike
) -> tuple[ArrayLike, ...]:
    """The arguments of a `Rule` that follow t."""
    return (
        1 - _checks.momentum_decay("b1", b1),
        1 - _checks.decay("b2", b2),
        _checks.non_negative("eps", eps),
        _checks.non_negative("eps_root", eps_root),
    )


def scale_by_nrmsprop(
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.999,
    eps: ArrayLike = 1e-7,
    eps_root: ArrayLike = 1e-16,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    mu_dtype: DTypeLike | None = None,
) -> optax.GradientTransformationExtraArgs:
    """Rescales gradients as `nrmsprop` does, without the learning rate and the sign flip.

    Args:
        b1: Decay of the mean gradient, in (0, 1).
        b2: Decay of the squared distance from that mean, in [0, 1).
        eps: Added to the denominator, outside the root.
        eps_root: Added to the denominator, under the root.
        nesterov: Whether to look one step ahead along the mean.
        bounded: Whether a steady gradient moves a weight at no more than the rate.
        mu_dtype: Dtype in which real leaves store the mean. By default, that of the
            parameters, and at least float32.

    Returns:
        A transformation whose state is a `ScaleByNRMSPropState`.

    Raises:
        ValueError: If an argument is out of range, or has a 16-bit dtype.

    Examples:
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import scale_by_nrmsprop
        >>> solver = optax.chain(scale_by_nrmsprop(nesterov=False), optax.scale(-0.1))
        >>> grads = jnp.array([5.0, -0.01])
        >>> updates, _ = solver.update(grads, solver.init(grads))
        >>> print(*(f"{update:.3f}" for update in updates))
        -0.100 0.100
    """
    hyperparameters = checked_hyperparameters(b1, b2, eps, eps_root)
    return nrmsprop_transformation(Rule(nesterov, bounded), hyperparameters, mu_dtype)


def nrmsprop(
    learning_rate: optax.ScalarOrSchedule = 1e-3,
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.999,
    eps: ArrayLike = 1e-7,
    eps_root: ArrayLike = 1e-16,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    mu_dtype: DTypeLike | None = None,
) -> optax.GradientTransformationExtraArgs:
    """The NRMSProp optimizer.

    NRMSProp divides a Nesterov momentum by the spread of the gradient around its mean, so it
    takes long steps where gradients agree and short ones where they do not. For t = 1, 2, …,
    from μ = s = 0:

        μ ← b1 μ + (1 − b1) g
        s ← b2 s + (1 − b2) |g − μ|²
        m = b1 μ / (1 − b1ᵗ⁺¹) + (1 − b1) g / (1 − b1ᵗ)
        v = max(s / (1 − b2ᵗ), |μ / (1 − b1ᵗ)|²)
        update = −learning_rate · m / (√(v + eps_root) + eps)

    It follows the paper's prose, because the paper's equations (`nrmsprop_as_printed`) train
    worse than Adam. The maximum makes a steady gradient move a weight at the rate, as in Adam.

    Args:
        learning_rate: A non-negative rate, or a schedule.
        b1: Decay of the mean gradient μ, in (0, 1).
        b2: Decay of the spread s, in [0, 1).
        eps: Added to the denominator, outside the root.
        eps_root: Added to the denominator, under the root.
        nesterov: Whether to look ahead. If not, m = μ / (1 − b1ᵗ).
        bounded: If not, v = s / (1 − b2ᵗ). That is AdaBelief, whose step grows without limit
            while the gradient stays constant.
        mu_dtype: Dtype in which real leaves store μ. By default, that of the parameters, and
            at least float32.

    Returns:
        A transformation whose updates have the dtype of the gradients.

    Raises:
        ValueError: If an argument is out of range, or a decay or eps has a 16-bit dtype.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import nrmsprop
        >>> def loss(x):
        ...     return jnp.sum(x**2)
        >>> solver = optax.chain(optax.clip_by_global_norm(1.0), nrmsprop(0.1))
        >>> params = jnp.array([1.0, 2.0, 3.0])
        >>> state = solver.init(params)
        >>> for _ in range(200):
        ...     updates, state = solver.update(jax.grad(loss)(params), state)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{loss(params):.4f}")
        0.0000

    References:
        Elshamy et al., [Improving the efficiency of RMSProp optimizer by utilizing Nestrove
        in deep learning](https://doi.org/10.1038/s41598-023-35663-x), 2023.
    """
    return chain_in_working_precision(
        scale_by_nrmsprop(
            b1, b2, eps, eps_root, nesterov=nesterov, bounded=bounded, mu_dtype=mu_dtype
        ),
        optax.scale_by_learning_rate(_checks.rate("learning_rate", learning_rate)),
    )


def nrmspropw(
    learning_rate: optax.ScalarOrSchedule = 1e-3,
    b1: ArrayLike = 0.9,
    b2: ArrayLike = 0.999,
    eps: ArrayLike = 1e-7,
    eps_root: ArrayLike = 1e-16,
    *,
    nesterov: bool = True,
    bounded: bool = True,
    mu_dtype: DTypeLike | None = None,
    weight_decay: optax.ScalarOrSchedule = 1e-4,
    mask: Any | Callable[[optax.Params], Any] | None = None,
) -> optax.GradientTransformationExtraArgs:
    """NRMSProp with decoupled weight decay.

    As in `optax.adamw`, the decay bypasses the moments and is scaled by the learning rate:

        update = nrmsprop's update − learning_rate · weight_decay · params

    Args:
        learning_rate: A non-negative rate, or a schedule.
        b1: Decay of the mean gradient, in (0, 1).
        b2: Decay of the squared distance from that mean, in [0, 1).
        eps: Added to the denominator, outside the root.
        eps_root: Added to the denominator, under the root.
        nesterov: Whether to look one step ahead along the mean.
        bounded: Whether a steady gradient moves a weight at no more than the rate.
        mu_dtype: Dtype in which real leaves store the mean.
        weight_decay: A non-negative strength, or a schedule.
        mask: A tree of booleans that is a prefix of the parameters, or a function that makes
            one from them. Only leaves marked `True` decay. By default all do.

    Returns:
        A transformation whose `update` needs `params`.

    Raises:
        ValueError: If an argument is out of range, or a decay or eps has a 16-bit dtype.

    Examples:
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import nrmspropw
        >>> params = {"kernel": jnp.array(2.0), "bias": jnp.array(2.0)}
        >>> solver = nrmspropw(0.1, weight_decay=0.5, mask={"kernel": True, "bias": False})
        >>> updates, _ = solver.update(optax.tree.zeros_like(params), solver.init(params), params)
        >>> params = optax.apply_updates(params, updates)
        >>> print(f"{params['kernel']:.2f} {params['bias']:.2f}")
        1.90 2.00

    References:
        Loshchilov and Hutter, [Decoupled Weight Decay
        Regularization](https://arxiv.org/abs/1711.05101), 2019.
    """
    return chain_in_working_precision(
        scale_by_nrmsprop(
            b1, b2, eps, eps_root, nesterov=nesterov, bounded=bounded, mu_dtype=mu_dtype
        ),
        optax.add_decayed_weights(_checks.rate("weight_decay", weight_decay), mask),
        optax.scale_by_learning_rate(_checks.rate("learning_rate", learning_rate)),
    )
