"""The same work in PyTorch, where it is installed."""

import importlib.util
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def device() -> str | None:
    return {"cpu": "cpu", "gpu": "cuda"}.get(jax.default_backend())


def is_usable() -> bool:
    """Whether PyTorch is installed, and can run on the kind of device that JAX uses."""
    if device() is None or importlib.util.find_spec("torch") is None:
        return False
    import torch

    return device() == "cpu" or bool(torch.cuda.is_available())


def wait() -> None:
    import torch

    if device() == "cuda":
        torch.cuda.synchronize()


class Update:
    def __init__(self, make: Callable[[Any], Any], gradients: Sequence[Any]) -> None:
        self._gradients = itertools.cycle(gradients)
        self._params = [gradient.clone().requires_grad_() for gradient in gradients[0]]
        self._optimizer = make(self._params)

    def __call__(self) -> None:
        for param, gradient in zip(self._params, next(self._gradients), strict=True):
            param.grad = gradient
        self._optimizer.step()
        wait()

    @property
    def state_bytes(self) -> int:
        return sum(x.nbytes for state in self._optimizer.state.values() for x in state.values())


def updates(gradients: Sequence[Sequence[np.ndarray]]) -> dict[str, Update]:
    import torch

    tensors = [[torch.tensor(leaf, device=device()) for leaf in tree] for tree in gradients]
    return {
        "torch Adam, fused": Update(lambda params: torch.optim.Adam(params, fused=True), tensors),
        "torch Rprop": Update(torch.optim.Rprop, tensors),
    }
