"""The figure by which runs are ranked."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """Which figure ranks the runs, and how to show it.

    Attributes:
        name: `"loss"`, or a key of `Outputs.metrics`. The score is its mean over the examples.
        unit: Shown after the name.
        scale: Reports multiply the score by this.
        higher_is_better: The direction.
        root: Whether to take the square root of the mean, as for a root mean squared error.
        lowest: The least that the score can be. Intervals stop there.
        share: Whether each example counts 0 or 1, as for an accuracy.
    """

    name: str = "loss"
    unit: str = ""
    scale: float = 1
    higher_is_better: bool = False
    root: bool = False
    lowest: float | None = None
    share: bool = False

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.name.replace("_", " "), self.unit)))

    @property
    def sign(self) -> int:
        """A score times this is larger when it is better."""
        return 1 if self.higher_is_better else -1

    @property
    def limits(self) -> tuple[float, float]:
        """The range of the scaled score."""
        if self.share or self.root:
            return 0, self.scale if self.share else math.inf
        return -math.inf if self.lowest is None else self.scale * self.lowest, math.inf


ACCURACY = Metric("accuracy", "%", 100, higher_is_better=True, share=True)
