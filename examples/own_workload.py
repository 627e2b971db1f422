"""Should I switch? An Equinox model with dropout on a regression table, compared and tuned."""

import equinox as eqx
import jax
import numpy as np
import optax
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from nrmsprop_bench import Metric, Workload, compare, tune


def init(key: jax.Array) -> eqx.Module:
    return eqx.nn.Sequential([eqx.nn.Dropout(0.1), eqx.nn.MLP(10, "scalar", 32, 2, key=key)])


def loss(model: eqx.Module, batch: tuple[jax.Array, jax.Array], key: jax.Array | None) -> jax.Array:
    x, y = batch
    model = eqx.nn.inference_mode(model, key is None)
    keys = None if key is None else jax.random.split(key, len(x))
    return optax.squared_error(jax.vmap(model)(x, key=keys), y)


def diabetes() -> Workload:
    x, y = (np.split(scale(each), [300, 370]) for each in load_diabetes(return_X_y=True))
    train, validation, test = zip(x, y, strict=True)
    rmse = Metric("loss", "RMSE", root=True)
    return Workload(
        init=init, loss=loss, train=train, validation=validation, test=test, metric=rmse
    )


if __name__ == "__main__":
    compare(diabetes(), {"lion": optax.lion, "ours": "nrmsprop"}, steps=200, batch_size=32)
    study = tune(diabetes(), ["nadamw", "muon", "nrmsprop_soap"], steps=200, batch_size=32)
    print([(run.config.optimizer, run.final_score("test")) for run in study.records])
