"""All that training knows of a task."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from nrmsprop_bench.errors import require
from nrmsprop_bench.metric import Metric

DEVICE_AXIS = "devices"
SPLITS = ("train", "validation", "test")

Rows = NDArray[np.integer]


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


@dataclass(frozen=True, eq=False)
class OnDemand:
    """A split that is no array.

    Attributes:
        rows: An integer for each example, such as `np.arange(count)`.
        make: Gives the batch for some of them. The same rows must give the same batch.
    """

    rows: Rows
    make: Callable[[Rows], Any]

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Workload:
    """A model, its loss and its data. It knows nothing of the optimizer.

    Attributes:
        init: `key -> params`, as any pytree. Its floating-point arrays are trained.
        loss: `(params, batch, key) ->` each example's loss, or `Outputs`. `key` is `None` when
            scoring. With `init_state` it takes the model state as a fourth argument.
        train: A pytree of arrays with examples on the first axis, or an `OnDemand`.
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
        layout: `params -> weight_dimension_numbers`, as Muon takes them. By default each leaf
            is cut into its squarest matrix.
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
        return {name: _on_demand(name, split) for name, split in given.items() if split is not None}


def _on_demand(name: str, split: Any) -> OnDemand:
    if not isinstance(split, OnDemand):
        sizes = {}
        for path, leaf in jax.tree.leaves_with_path(split):
            place = name + jax.tree_util.keystr(path)
            require(np.ndim(leaf), f"{place} must be an array with examples on its first axis.")
            sizes[place] = len(leaf)
        require(sizes, f"The {name} split holds no arrays.")
        require(
            len(set(sizes.values())) == 1,
            f"The arrays of the {name} split differ in their number of examples: "
            f"{', '.join(f'{place} has {size}' for place, size in sizes.items())}.",
        )
        arrays = jax.tree.map(np.asarray, split)
        split = OnDemand(
            np.arange(max(sizes.values())), lambda rows: jax.tree.map(lambda x: x[rows], arrays)
        )
    require(len(split), f"The {name} split is empty.")
    for path, leaf in jax.tree.leaves_with_path(split.make(np.resize(split.rows, 2))):
        place = name + jax.tree_util.keystr(path)
        require(np.shape(leaf)[:1] == (2,), f"{place} has shape {np.shape(leaf)} for 2 examples.")
        require(np.asarray(leaf).dtype.kind in "biufcV", f"{place} holds more than numbers.")
    checked: OnDemand = split
    return checked


def content_digest(splits: Mapping[str, OnDemand]) -> str:
    content = hashlib.sha256()
    for name, split in splits.items():
        content.update(name.encode())
        for start in range(0, len(split), 1024):
            for leaf in jax.tree.leaves(split.make(split.rows[start : start + 1024])):
                content.update(np.asarray(leaf).tobytes())
    return content.hexdigest()[:16]
