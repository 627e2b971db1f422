"""`auto_step_length` in float64 NumPy, for plain leaves, in runs of 40 to 5,000 steps."""

import numpy as np


def rms(x):
    return np.sqrt(np.mean(x**2))


def bound(W, first, span, vector_span):
    usual, is_matrix = W.size**-0.25, W.ndim == 2
    is_blank = first <= (usual / 100 if is_matrix else 0)
    scale = max(first, usual if is_blank else min(usual, 2 * rms(W)), rms(W) / 2)
    scale = min(scale, 1000 * max(first, usual))
    return scale * (0.58 / span**0.45 if is_matrix else min(5 / vector_span ** (2 / 3), 2.5))


def updates(gradients, directions, weights, steps, epochs):
    """Each step's update, from its gradients, its directions and the weights before it."""
    share = gain = best = heat = hottest = left = 0
    least = np.clip(5 / steps, 0.01, 0.15) if steps else 0.03
    firsts, units, lasts = [rms(W) for W in weights[0]], 0, [0] * len(weights[0])
    for t, (Gs, Us, Ws) in enumerate(zip(gradients, directions, weights, strict=True)):
        slope = sum(np.sum(G * last) for G, last in zip(Gs, lasts, strict=True)) * (left > 0)
        gain += (left if steps else 1) * slope
        best = max(best, gain)
        paid, agreement = (2 * best / hottest, slope / (heat * share)) if t else (0, 0)
        ceiling = np.clip(share * np.exp(np.clip(agreement, -1, 0.01)), 1, 4)
        share = min(least + min(paid, 2 * share), ceiling)

        warmth = heat / hottest if t else 1
        if steps:
            left, spans = max(1 - t / steps, 0), (steps, steps)
        else:
            left, spans = max(warmth, 0.001) ** 0.25, (10 * (t + 4), 5 * (t + 4))
        r, fading = 1 - epochs**-0.5, left * min(share, 1) / spans[0]
        noise = min(hottest / best, 0.1) if best else 0
        forgetting = 300 * r**4 * noise**0.5 * min(share, 1) * fading
        forgetting = min(forgetting, left * share * 0.58 / spans[0] ** 0.45 / 4.5 / warmth)
        cooling = max(warmth, 0.15) ** (2 * r * (1 - r) ** 2)
        taken = share / max(share, 1) ** (r / 2)
        units = np.maximum(units, [rms(U) for U in Us])
        result, lasts, own = [], [], 0
        for G, U, W, first, unit in zip(Gs, Us, Ws, firsts, units, strict=True):
            length = bound(W, first, *spans)
            own += length * np.sum(G * U) / unit
            lasts.append(taken * length * np.float64(np.float16(U / unit)))
            step = -left * taken * length * U / unit
            decay = forgetting + 4.5 * left * fading * (W * U > 0)
            result.append(cooling * step + np.expm1(-decay) * W if W.ndim == 2 else step)
        heat += (abs(own) - heat) / np.clip(t, 1, 10)
        hottest = max(hottest * (t > 10), heat)
        yield result
