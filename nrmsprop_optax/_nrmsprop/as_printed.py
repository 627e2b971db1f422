"""NRMSProp as Algorithm 1 of the paper prints it."""

import jax
import optax
from jax.typing import ArrayLike

from nrmsprop_optax import _checks
from nrmsprop_optax._nrmsprop.kernel import Coefficients, nrmsprop_transformation, one_minus_power
from nrmsprop_optax._numerics import chain_in_working_precision


def _constant_decays(
    t: jax.Array, mu_rate: jax.Array, nu_rate: jax.Array, eps: jax.Array
) -> Coefficients:
    return Coefficients(
        mu_rate,
        nu_rate,
        mu_weight=1 / one_minus_power(mu_rate, t),
        gradient_weight=0.0,
        nu_weight=1.0,
        eps=0.0,
        eps_root=eps,
    )


def _power_decays(
    t: jax.Array, mu_rate: jax.Array, nu_rate: jax.Array, eps: jax.Array
) -> Coefficients:
    return _constant_decays(t, mu_rate, nu_rate, eps)._replace(
        mu_rate=one_minus_power(mu_rate, t), nu_rate=one_minus_power(nu_rate, t)
    )


def nrmsprop_as_printed(
    learning_rate: optax.ScalarOrSchedule = 1e-3,
    *,
    beta1: ArrayLike = 0.9,
    beta2: ArrayLike = 0.999,
    eps: ArrayLike = 1e-7,
    decay_powers: bool = False,
) -> optax.GradientTransformationExtraArgs:
    """Equations (9) to (12) of the NRMSProp paper, with its names and constants.

    Use it to reproduce the paper, and `nrmsprop` to train. For t = 1, 2, …, from μ = s = 0:

        μ ← beta2 μ + (1 − beta2) g                                  (9)
        s ← beta1 s + (1 − beta1) |g − μ|²                           (10)
        update = −learning_rate · μ / (1 − beta2ᵗ) / √(s + eps)      (11), (12)

    Args:
        learning_rate: A non-negative rate, or a schedule.
        beta1: Decay of s, in [0, 1). Adam gives this name to the other decay.
        beta2: Decay of μ, in (0, 1).
        eps: Added to s, under the root.
        decay_powers: The paper puts a superscript t on the decays in (9) and (10). By default
            it is read as a time index on a constant. With `True` it is a power, and the rule
            tends to gradient descent at the rate `learning_rate / √eps`.

    Returns:
        A transformation whose updates have the dtype of the gradients.

    Raises:
        ValueError: If an argument is out of range, or a decay or eps has a 16-bit dtype.

    Examples:
        >>> import jax.numpy as jnp
        >>> from nrmsprop_optax import nrmsprop_as_printed
        >>> solver = nrmsprop_as_printed()
        >>> grad = jnp.array(1.0)
        >>> update, _ = solver.update(grad, solver.init(grad))
        >>> print(f"{update:.5f}")
        -0.00317

    References:
        Elshamy et al., [Improving the efficiency of RMSProp optimizer by utilizing Nestrove
        in deep learning](https://doi.org/10.1038/s41598-023-35663-x), 2023, Algorithm 1.
    """
    hyperparameters = (
        1 - _checks.momentum_decay("beta2", beta2),
        1 - _checks.decay("beta1", beta1),
        _checks.non_negative("eps", eps),
    )
    coefficients = _power_decays if decay_powers else _constant_decays
    return chain_in_working_precision(
        nrmsprop_transformation(coefficients, hyperparameters),
        optax.scale_by_learning_rate(_checks.rate("learning_rate", learning_rate)),
    )
