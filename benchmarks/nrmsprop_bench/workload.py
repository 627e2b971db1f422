"""All that training knows of a task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from nrmsprop_bench.errors import require
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.splits import OnDemand, on_demand

DEVICE_AXIS = "devices"
SPLITS = ("train", "validation", "test")


class Outputs(NamedTuple):
    """What a workload's `loss` returns when it has more to give than the loss.

    Attributes:
        loss: Each example's loss.
        metrics: Further figures by name, with one value for each example. All are recorded.
        state: The new model state, if the workload has `init_state`.
        classes: Each example's true and predicted class, if the workload has `class_names`.
    """

    loss: jax.Array
    metrics: Mapping[str, jax.Array] = {}
    state: Any = None
    classes: tuple[jax.Array, jax.Array] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Workload:
    """A model, its loss and its data. It knows nothing of the optimizer.

    Attributes:
        init: `key -> params`, as any pytree. Its floating-point arrays are trained.
        loss: `(params, batch, key) ->` each example's loss, or `Outputs`. `key` is `None` when
            scoring. With `init_state` it takes the model state as a fourth argument.
        train: A pytree of arrays with examples on the first axis, a data set with `__len__` and
            `__getitem__`, or an `OnDemand`.
        validation: Likewise. `tune` needs it, and chooses on it.
        test: Likewise.
        frozen: A pytree of arrays that are not trained, such as pretrained weights. `loss` and
            `settle` get it as the keyword `frozen`. All runs share one copy, and none stores it.
        metric: The figure that ranks the runs. By default the mean loss.
        init_state: `key -> state`, for what is updated without gradients, as in BatchNorm.
        settle: `(params, batch, state) -> state` with the statistics of that batch alone. Scores
            then use their mean over training batches, in place of a moving mean that lags.
        augment: `(example, key) -> example`, applied to each training example.
        class_names: The classes of `Outputs.classes`. The report then shows their confusion.
        layout: `params -> weight_dimension_numbers`, as Muon takes them. By default
            `nrmsprop_soap`'s.
        outer_layers: `params ->` booleans that mark the embeddings and the output layer. `tune`
            then also tries Muon with those left to AdamW.
        clip_norm: The global norm at which gradients are clipped, for every optimizer.
        float64: Whether to compute in 64 bits.
        steps: The default length of a run.
        epochs: The default length, in passes over the data.
        batch_size: The default number of examples in a step.
        dataset: A name for the data, in reports and default folders.
        model: A name for the model.
        options: Any other settings that the records should state, as JSON values.
        data_digest: Identifies the data. By default a hash of every example.
    """

    init: Callable[[jax.Array], Any]
    loss: Callable[..., Any]
    train: Any = None
    validation: Any = None
    test: Any = None
    frozen: Any = None
    metric: Metric = field(default_factory=Metric)
    init_state: Callable[[jax.Array], Any] | None = None
    settle: Callable[..., Any] | None = None
    augment: Callable[[Any, jax.Array], Any] | None = None
    class_names: Sequence[str] = ()
    layout: Callable[[Any], Any] | None = None
    outer_layers: Callable[[Any], Any] | None = None
    clip_norm: float | None = None
    float64: bool = False
    steps: int | None = None
    epochs: int | None = None
    batch_size: int = 128
    dataset: str = "data"
    model: str = "model"
    options: Mapping[str, Any] = field(default_factory=dict)
    data_digest: str | None = None

    def splits(self, *needed: str) -> dict[str, OnDemand]:
        """The splits that it has, checked, and all in one form."""
        for name in needed:
            require(getattr(self, name) is not None, f"The workload has no {name} split.")
        given = {name: getattr(self, name) for name in SPLITS}
        return {name: on_demand(name, split) for name, split in given.items() if split is not None}
