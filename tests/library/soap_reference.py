"""`nrmsprop_soap` for one matrix in float64 NumPy, with every frame written out in full."""

import numpy as np


def frame(basis):
    length, kept = basis.shape
    return basis.T if kept == length else np.vstack([np.eye(length) - basis @ basis.T, basis.T])


def relative(d):
    return d / d.mean() if d.any() else np.ones_like(d)


def gains(d, basis, power):
    factors, length = (relative(d) + 0.1) ** -power, len(basis)
    if len(d) > length:
        trust = (relative(d[:length]) + 0.01) ** 0.25
        factors[:length] *= 0.6 * trust / np.mean(trust**2) ** 0.5
    return factors


def activity(gradients, axis):
    squares = (gradients[::-1] ** 2).sum(axis=2 - axis)
    shares = squares / squares.sum(axis=1, keepdims=True)
    lately, usually = (np.average(shares, 0, b ** np.arange(len(shares))) for b in (0.95, 0.999))
    return np.minimum(3 * lately / usually, 1)


def directions(gradients, bases, b1, b2, eps, eps_root, covariance_decay, refresh_every, power):
    """μ is kept in the weights' own coordinates, and each covariance as its product C P."""
    bases = [np.asarray(basis, np.float64) for basis in bases]
    images = [np.zeros_like(basis) for basis in bases]
    d = [np.zeros(len(frame(basis))) for basis in bases]
    mu = s = energy = refreshed_at = 0
    gradients = np.asarray(gradients, np.float64)
    for t, g in enumerate(gradients, 1):
        left, right = map(frame, bases)
        mu = b1 * mu + (1 - b1) * g
        x, mean = left @ g @ right.T, left @ mu @ right.T
        s = b2 * s + (1 - b2) * (x - mean) ** 2
        energy = b2 * energy + (1 - b2) * np.mean(g**2)
        m = b1 * mean / (1 - b1 ** (t + 1)) + (1 - b1) * x / (1 - b1**t)
        v = np.maximum(s / (1 - b2**t), (mean / (1 - b1**t)) ** 2)
        u = m / (np.sqrt(v + eps_root + 2.0**-88 * energy / (1 - b2**t)) + eps)

        whitened = (x / np.sqrt(relative(d[1]) + 1e-4), x.T / np.sqrt(relative(d[0]) + 1e-4))
        for side, (y, own) in enumerate(zip(whitened, (left, right), strict=True)):
            c, kept = y @ y.T / y.shape[1], 1 - covariance_decay
            d[side] = covariance_decay * d[side] + kept * np.diag(c)
            images[side] = covariance_decay * images[side] + kept * own.T @ c @ own @ bases[side]
        rows, columns = (gains(*pair, power) for pair in zip(d, bases, strict=True))
        direction = left.T @ (rows[:, None] * u * columns) @ right
        direction *= np.outer(activity(gradients[:t], 0), activity(gradients[:t], 1))
        yield 0.2 * direction / max(np.mean(direction**2) ** 0.5, ((1 - b1) / (1 + b1)) ** 0.5 / 4)

        if t - refreshed_at >= min(refresh_every, t // 10):
            refreshed_at = t
            for side, old in enumerate(bases):
                (length, kept), image = old.shape, images[side]
                shifted = image + 1e-5 * np.linalg.norm(image, axis=0).max() * old
                new = bases[side] = np.linalg.qr(shifted[:, np.argsort(-d[side][-kept:])]).Q
                images[side], squares = image @ old.T @ new, (new.T @ old) ** 2
                if kept == length:
                    carry, d[side] = squares, abs(np.diag(new.T @ images[side]))
                else:
                    outside = np.tile(1 - squares.sum(1, keepdims=True), length) / length
                    carry = np.block([[np.eye(length), 0 * old], [outside, squares]])
                    d[side] = carry @ d[side]
                s = carry @ s if side == 0 else s @ carry.T
