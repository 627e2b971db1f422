"""`nrmsprop_soap` for one matrix in float64 NumPy, with every covariance written out in full."""

import numpy as np


class Side:
    def __init__(self, basis):
        self.P, self.Y, self.T, self.d = basis, 0 * basis, 0.0, np.zeros(len(basis))

    def diagonal(self):
        n, k = self.P.shape
        return np.ones(n) if n == k else (self.d / self.d.mean() if self.T else np.ones(n)) + 0.1

    def eigenvalues(self):
        return abs(np.diag(self.P.T @ self.Y)) / self.T if self.T else np.ones(self.P.shape[1])

    def function(self, f, trust=1.0):
        """f(R), with the part outside the basis multiplied by `trust`."""
        (n, k), along = self.P.shape, self.eigenvalues()
        rest = trust * f(max((n - along.sum()) / (n - k), 0.01)) if k < n else 0
        return rest * np.eye(n) + self.P * (f(along) - rest) @ self.P.T

    def observe(self, C, decay, b2):
        self.d = b2 * self.d + (1 - b2) * self.diagonal() ** 0.5 * np.diag(C)
        self.Y = decay * self.Y + (1 - decay) * C @ self.P
        self.T = decay * self.T + (1 - decay) * np.diag(C).mean()

    def refresh(self):
        new = np.linalg.qr(self.Y + 1e-5 * len(self.P) * self.T * self.P).Q
        self.P, self.Y = new, self.Y @ self.P.T @ new


def directions(
    gradients, bases, b1, b2, covariance_decay, observe_every, refresh_every, power, rms
):
    rows, columns = sides = [Side(basis) for basis in bases]
    mu = energy = waited = 0
    for t, G in enumerate(gradients, 1):
        mu = b1 * mu + (1 - b1) * G
        wait = np.clip(t // 300, 1, observe_every)
        if t % wait == 0:
            if waited >= np.clip(t // 10, 1, refresh_every):
                waited = 0
                rows.refresh()
                columns.refresh()
            X = (G - mu) * np.outer(rows.diagonal(), columns.diagonal()) ** -0.25
            W1, W2 = (side.function(lambda v: 1 / (v + 0.001)) for side in sides)
            rows.observe(X @ W2 @ X.T / X.shape[1], covariance_decay, b2**wait)
            columns.observe(X.T @ W1 @ X / X.shape[0], covariance_decay, b2**wait)
            energy = b2**wait * energy + (1 - b2**wait) * np.mean(X**2)
            waited += 1

        S = np.outer(rows.diagonal(), columns.diagonal()) ** -0.25
        N = S * (b1 * mu / (1 - b1 ** (t + 1)) + (1 - b1) * G / (1 - b1**t))
        H1, H2 = (
            s.function(lambda v: (v + 0.001) ** -0.5 * (v + 0.1) ** -power, 0.8) for s in sides
        )
        Z = S * (H1 @ N @ H2) * (N != 0)
        of_noise = (1 - b1) / (1 + b1) * energy / (1 - b2**t)
        alive = min(4 * np.sqrt(np.mean(N**2) / of_noise), 1)
        yield rms * alive * Z / np.sqrt(np.mean(Z[N != 0] ** 2))
