"""`switch`: the least work that says whether to leave an optimizer for `nrmsprop_auto`."""

from typing import Any

from nrmsprop_bench.errors import require
from nrmsprop_bench.report.decision import CHALLENGER
from nrmsprop_bench.studies.bench import Spec
from nrmsprop_bench.studies.compare import compare
from nrmsprop_bench.studies.result import Study
from nrmsprop_bench.workload import Workload


def switch(workload: Workload, optimizer: Spec, *, learning_rate: float, **settings: Any) -> Study:
    """Runs your present optimizer at your settings beside `nrmsprop_auto`, on paired seeds.

    Yours runs for the same steps as ours, and again for the same time. Unless you name the `seeds`,
    a verdict that is inconclusive on three gets six, and then ten. Nothing is searched, but where
    the data repeats, two runs on validation data first choose whether ours is given `epochs`. The
    report opens with the answer.

    Args:
        workload: The model, its loss and its data.
        optimizer: A name, as on the command line, or a function from a rate to a transformation.
        learning_rate: The rate that you use now.
        **settings: Those of `compare`, such as your `weight_decay` and `schedule`.
    """
    require(optimizer != CHALLENGER, f"Name the optimizer to set against {CHALLENGER}.")
    name = optimizer if isinstance(optimizer, str) else "yours"
    both = {name: optimizer, CHALLENGER: CHALLENGER}
    return compare(workload, both, learning_rate=learning_rate, challenger=CHALLENGER, **settings)
