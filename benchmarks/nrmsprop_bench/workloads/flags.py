"""The flags that choose a workload."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from nrmsprop_bench import imports
from nrmsprop_bench.errors import blamed_on, flag, look_up, require, require_positive
from nrmsprop_bench.workload import Workload
from nrmsprop_bench.workloads import named
from nrmsprop_bench.workloads.images import networks
from nrmsprop_bench.workloads.images import workload as images
from nrmsprop_bench.workloads.language import workload as language


@dataclass(frozen=True)
class WorkloadFlags:
    workload: str | None = None
    """mlp, autoencoder, cnn, resnet, characters, words, physics, physics64, large_batch, adapters,
    fine_tune, encoder, mlp_20_passes, characters_20_passes, cnn_30_passes, encoder_4_passes or
    long_run, or module:function for a function that returns a Workload. It replaces --dataset
    and --model."""
    weights: Path | None = None
    """A copy of the model that a pretrained workload would download from Hugging Face."""
    dataset: str | None = None
    """digits (the default), fashion_mnist, cifar10, tiny_imagenet, tfds:NAME, or a folder of class
    folders. A run has 30 epochs on digits, and 10 on the others. For a gpt, shakespeare (the
    default) or a text file, for 2,000 steps of 12."""
    data_dir: Path | None = None
    """Where the data set already is. By default it is downloaded once into the user's cache."""
    model: str | None = None
    """mlp (the default), cnn, resnet20v2, resnet56v2, resnet_narrow, 2c2d, 3c3d, autoencoder, gpt,
    gpt_narrow or gpt_wide."""
    tokens: language.Tokens | None = None
    """What a gpt predicts. By default characters."""
    augment: bool = False
    """Crop and flip the training images at random."""
    bf16: bool = False
    """Compute in bfloat16, with float32 weights."""
    train_examples: int | None = None
    """Train on a fixed random sample of so many images."""
    image_size: int | None = None
    """Side to which a folder's or a tfds set's pictures are resized. By default 32."""

    def load(self, validate: bool) -> Workload:
        """With `validate`, the workload has a validation split."""
        if self.workload in named.PRETRAINED:
            self._allow_only("--workload", "workload", "data_dir", "weights")
            return named.PRETRAINED[self.workload](self.data_dir, self.weights)
        require(not self.weights, f"--weights goes with {', '.join(named.PRETRAINED)} only.")
        if self.workload is not None:
            self._allow_only("--workload", "workload", *["data_dir"] * (":" not in self.workload))
            return self._by_name(self.workload)
        dataset = self.dataset or ""
        is_text = dataset == "shakespeare" or dataset.lower().endswith(".txt")
        model = self.model or ("gpt" if is_text else "mlp")
        require(":" not in model, "To train your own model, pass --workload module:function.")
        look_up("model", model, {**networks.MODELS, **language.MODELS})
        if model in language.MODELS:
            self._allow_only(model, "dataset", "data_dir", "model", "tokens", "bf16")
            return language.load(
                dataset or "shakespeare",
                model,
                self.data_dir,
                tokens=self.tokens or "characters",
                validate=validate,
                bf16=self.bf16,
            )
        require(
            not is_text and not self.tokens, f"{model} takes images. For text, use --model gpt."
        )
        require_positive("train_examples", self.train_examples)
        require_positive("image_size", self.image_size)
        return images.load(
            dataset or "digits",
            model,
            self.data_dir,
            self.image_size,
            validate=validate,
            augment=self.augment,
            bf16=self.bf16,
            train_examples=self.train_examples,
        )

    def _allow_only(self, chosen: str, *allowed: str) -> None:
        for each in dataclasses.fields(WorkloadFlags):
            is_unset = getattr(self, each.name) is each.default
            require(
                is_unset or each.name in allowed, f"{flag(each.name)} does not go with {chosen}."
            )

    def _by_name(self, name: str) -> Workload:
        if ":" not in name:
            return look_up("workload", name, named.NAMED, ["module:function"])(self.data_dir)
        make = imports.resolve("workload", name)
        with blamed_on(f"Calling {name}() failed"):
            workload = make()
        require(
            isinstance(workload, Workload),
            f"{name} returned {type(workload).__name__}, not a Workload.",
        )
        is_unnamed = workload.model == Workload.model
        renamed: Workload = dataclasses.replace(workload, model=name) if is_unnamed else workload
        return renamed
