"""`auto_step_length` for one block in float64 NumPy."""

import ml_dtypes
import numpy as np


def rms(x):
    return np.sqrt(np.mean(x**2))


def updates(gradients, directions, weights, steps, decay):
    """Each step's update, from its gradient, its direction and the weights before it."""
    share, peak, agreement, unit, last, first_size = 0.03, 0, 0, 0, 0, rms(weights[0])
    for t, (G, U, W) in enumerate(zip(gradients, directions, weights, strict=True)):
        agreement = 0.3 * agreement + np.sum(G * last)
        growth = max(1.4, min(0.03 ** (-1 / (0.04 * steps)), 1 / share))
        share = max(share * (growth if agreement > 0 else 0.5 if agreement < 0 else 1), peak / 10)
        if agreement > 0:
            peak = min(max(peak, share), 1)
        reach = max(peak, min(share, 1), share / 100)

        unit, last = max(unit, rms(U)), U.astype(ml_dtypes.bfloat16).astype(float)
        size = max(first_size, rms(W) / 2, W.size**-0.25)
        bound = size * (5 / steps ** (2 / 3) if W.ndim == 1 else 0.58 / steps**0.45)
        left, shrinking = max(1 - t / steps, 0), W * (np.sign(W) == np.sign(U))
        yield -left * reach * bound * U / unit - left**2 * decay * peak * shrinking / steps
