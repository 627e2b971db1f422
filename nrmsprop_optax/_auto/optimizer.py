"""NRMSProp's direction, at a step length that it finds itself."""

from collections.abc import Callable
from typing import Any

import optax
from jax.typing import ArrayLike, DTypeLike

from nrmsprop_optax._auto.pace import repetition
from nrmsprop_optax._auto.step_length import auto_step_length, checked_run
from nrmsprop_optax._plan import DimensionNumbers
from nrmsprop_optax._soap.optimizer import scale_by_nrmsprop_soap


def nrmsprop_auto(
    steps: ArrayLike | None = None,
    *,
    epochs: ArrayLike | None = None,
    multiplier: Any = 1.0,
    mask: Any | Callable[[optax.Params], Any] | None = None,
    mu_dtype: DTypeLike | None = None,
    weight_dimension_numbers: DimensionNumbers = None,
) -> optax.GradientTransformationExtraArgs:
    """An optimizer with no rate, schedule, warm-up or decay to set.

    It is `auto_step_length` around `scale_by_nrmsprop_soap`. It serves from scratch and on
    pretrained weights, and scaling the loss changes nothing.

    Args:
        steps: The length of the run, in calls of `update`. Under `optax.MultiSteps` that is the
            number of accumulated updates. The steps shrink to zero at the end, and stay there. To
            lengthen a run, give its state to an optimizer with more `steps`. With `None` the run
            has no end, and `averaged_params` gives the weights to use.
        epochs: How many times the run sees each example. It sets the regularisation. Leave it out
            if the data is to be fitted exactly. It needs `steps`.
        multiplier: Scales the whole update, decay included. It is a number, or a prefix tree of
            numbers such as `{"encoder": 0.1, "head": 1.0}`.
        mask: Which leaves decay, as in `nrmspropw`. By default the matrices do.
        mu_dtype: Dtype in which real leaves store the mean gradient.
        weight_dimension_numbers: As in `nrmsprop_soap`.

    Returns:
        A transformation whose `update` needs `params`. `step_lengths` reads its state.

    Raises:
        ValueError: If an argument is out of range, or `update` is not given `params`.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> import optax
        >>> from nrmsprop_optax import nrmsprop_auto
        >>> def loss(w):
        ...     return jnp.sum((w @ jnp.diag(jnp.array([1.0, 3.0, 9.0])) - 1) ** 2)
        >>> solver = nrmsprop_auto(steps=200)
        >>> params = jnp.eye(3)
        >>> state = solver.init(params)
        >>> for _ in range(200):
        ...     updates, state = solver.update(jax.grad(loss)(params), state, params)
        ...     params = optax.apply_updates(params, updates)
        >>> print(f"{loss(params):.3f}")
        0.000
    """
    steps, epochs = checked_run(steps, epochs)
    direction = scale_by_nrmsprop_soap(
        b1=0.88,
        b2=0.98,
        eps=0.0,
        # On data that repeats, the weak directions are mostly its noise.
        power=0.2 * (1 - repetition(epochs)),
        mu_dtype=mu_dtype,
        # A short run takes long steps, after which the covariances are soon out of date.
        covariance_decay=0.85 if steps is None else 0.85 / (1 + 25 / steps),
        weight_dimension_numbers=weight_dimension_numbers,
    )
    return auto_step_length(
        direction,
        steps,
        epochs=epochs,
        multiplier=multiplier,
        mask=mask,
        weight_dimension_numbers=weight_dimension_numbers,
    )
