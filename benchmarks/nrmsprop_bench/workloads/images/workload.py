"""A network on an image set, as a `Workload`."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax

from nrmsprop_bench import console
from nrmsprop_bench.errors import require
from nrmsprop_bench.metric import ACCURACY, Metric
from nrmsprop_bench.splits import OnDemand
from nrmsprop_bench.workload import Outputs, Workload
from nrmsprop_bench.workloads.images import networks, sets
from nrmsprop_bench.workloads.images.image_set import ImageSet, Split

_SQUARED_ERROR = Metric("loss", "MSE × 1000", 1000, lowest=0)
_DIGITS_EPOCHS = 30
_OTHER_EPOCHS = 10


def load(
    dataset: str,
    model: str,
    data_dir: Path | None = None,
    image_size: int | None = None,
    **options: Any,
) -> Workload:
    """`options` are those of `build`."""
    networks.build(model, classes=2)  # A wrong name need not wait for the data.
    images = sets.load(dataset, data_dir, image_size)
    console.say(
        f"{dataset}: {len(images.train):,} training and {len(images.test):,} test images, "
        f"{'×'.join(map(str, images.train.images.shape[1:]))}, {len(images.class_names)} classes. "
        f"{images.describe_test()}"
    )
    # The digest identifies a folder's content, so its path may be spelled in any way.
    name = dataset if sets.is_named(dataset) else Path(dataset).expanduser().resolve().name
    return build(images, name, model, image_size=image_size, **options)


def build(
    images: ImageSet,
    dataset: str,
    model: str,
    *,
    validate: bool = False,
    augment: bool = False,
    bf16: bool = False,
    train_examples: int | None = None,
    image_size: int | None = None,
) -> Workload:
    """With `validate` it has a validation split, which comes out of `train` if need be."""
    train, validation = images.train_and_validation() if validate else (images.train, None)
    train = train.sample(train_examples)
    pixels = train.pixel_statistics()
    network = networks.build(model, len(images.class_names), bf16)
    (height, width, _), side = pixels.shape, network.smallest_image
    require(
        min(height, width) >= side,
        f"{model} needs images of at least {side}×{side}, and these are {height}×{width}.",
    )

    def variables(key: jax.Array) -> Any:
        return network.init(key, jnp.zeros((1, *pixels.shape)), False)

    def apply(net: networks.Network, params: Any, x: jax.Array, training: bool, stats: Any) -> Any:
        inputs = (x.astype(jnp.float32) / 255 - pixels.mean) / pixels.deviation
        known = {"params": params, "batch_stats": stats or {}}
        outputs, changed = net.apply(known, inputs, training, mutable="batch_stats")
        return outputs.astype(jnp.float32), changed.get("batch_stats") or None

    def loss(params: Any, batch: Any, key: jax.Array | None, stats: Any = None) -> Outputs:
        x, labels = batch
        outputs, stats = apply(network, params, x, key is not None, stats)
        if not network.classifies:
            return Outputs(optax.squared_error(outputs, x / 255).mean(axis=(1, 2, 3)))
        predicted = outputs.argmax(axis=-1)
        losses = optax.softmax_cross_entropy_with_integer_labels(outputs, labels)
        return Outputs(losses, {"accuracy": predicted == labels}, stats, (labels, predicted))

    def settle(params: Any, batch: Any, stats: Any) -> Any:
        return apply(network.clone(momentum=0.0), params, batch[0], True, stats)[1]

    normalises = "batch_stats" in jax.eval_shape(variables, jax.random.key(0))
    return Workload(
        init=lambda key: variables(key)["params"],
        loss=loss,
        train=_on_demand(train),
        validation=validation and _on_demand(validation),
        test=_on_demand(images.test),
        metric=ACCURACY if network.classifies else _SQUARED_ERROR,
        init_state=(lambda key: variables(key)["batch_stats"]) if normalises else None,
        settle=settle if normalises else None,
        augment=crop_and_flip if augment else None,
        class_names=images.class_names if network.classifies else (),
        outer_layers=networks.output_layer,
        epochs=_DIGITS_EPOCHS if dataset == "digits" else _OTHER_EPOCHS,
        dataset=dataset,
        model=model,
        options={
            "augment": augment,
            "bf16": bf16,
            "train_examples": train_examples,
            "image_size": image_size,
        },
        data_digest=images.digest(),
    )


def _on_demand(split: Split) -> OnDemand:
    return OnDemand(split.rows, lambda rows: (split.images[rows], split.labels[rows]))


def crop_and_flip(example: tuple[jax.Array, jax.Array], key: jax.Array) -> Any:
    """Shifts an image by up to an eighth of its side, with reflection, and flips it or not."""
    image, label = example
    shift_key, flip_key = jax.random.split(key)
    margin = max(1, min(image.shape[:2]) // 8)
    padded = jnp.pad(image, ((margin, margin), (margin, margin), (0, 0)), mode="reflect")
    top, left = jax.random.randint(shift_key, (2,), 0, 2 * margin + 1)
    cropped = jax.lax.dynamic_slice(padded, (top, left, 0), image.shape)
    return jnp.where(jax.random.bernoulli(flip_key), cropped[:, ::-1], cropped), label
