"""What a study comes to: which optimizer to use, what it costs, and its code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nrmsprop_bench import records
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report.document import Document, Table
from nrmsprop_bench.report.tuned import Estimate, Tuned

CHALLENGER = "nrmsprop_auto"

Described = dict[str, dict[str, Any]]


def described(folder: Path) -> Described:
    path = folder / output.OPTIMIZERS
    return dict(files.read_json(path)["optimizers"]) if path.exists() else {}


def after_tuning(study: Tuned, about: Described) -> str:
    """The challenger is chosen on validation data, and then judged once on test data."""
    baseline, full = study.baseline, study.full.total_steps
    ends = {name: study.ends(name).get(full) for name in study.optimizers}
    scores = {name: study.metric.sign * end for name, end in ends.items() if end is not None}
    if not scores:
        return "There is no decision, as no optimizer has finished a run on every seed."
    best = max(scores.keys() - {baseline} or scores, key=lambda name: (scores[name], name))
    if best == baseline or baseline not in scores:
        score, cost = _score(study, best), _cost(study.trials, about, best)
        return f"Use {best}, the best that finished: {score}. {cost}"

    verdict = study.verdict(best, baseline)
    steps, time = study.share_of_steps(best, baseline), study.share_of_time(best, baseline)
    advice = _advice(best, baseline, verdict)
    if verdict == "win" and time and time.value > 1:
        # Unless its shortest schedule fell short of the baseline, a shorter one may yet be faster.
        doubt = "may be" if time.bound == "at most" else "is"
        advice = f"Use {best} if steps count, but {baseline} {doubt} faster by the clock"
    return (
        f"{advice}: {_scores(study, best, baseline)}. {_shares(best, baseline, steps, time)}"
        f"{_cost(study.trials, about, best)}"
    )


def after_switching(
    runs: Sequence[RunRecord], trials: Sequence[RunRecord], about: Described
) -> str | None:
    """For a comparison of one optimizer with `nrmsprop_auto`."""
    groups = records.by_optimizer(runs)
    if len(groups) != 2 or CHALLENGER not in groups:
        return None
    (present,) = groups.keys() - {CHALLENGER}
    study = Tuned(present, [], list(runs))
    verdict = study.verdict(CHALLENGER, present)
    text = f"{_advice(CHALLENGER, present, verdict)}: {_scores(study, CHALLENGER, present)}."
    if all(run.status == "finished" for run in runs):
        ours, theirs = (np.median([r.seconds for r in groups[n]]) for n in (CHALLENGER, present))
        text += f" A run of {CHALLENGER} takes {ours / theirs:.2f} times as long."
    return f"{text} {_cost(trials, about, CHALLENGER)}"


def _advice(challenger: str, baseline: str, verdict: str) -> str:
    return {
        "win": f"Use {challenger}",
        "loss": f"Keep {baseline}",
        "tie": f"Keep {baseline}, as {challenger} only ties with it",
    }.get(verdict, f"There is no decision ({verdict.removeprefix('no verdict, ')})")


def _score(study: Tuned, name: str) -> str:
    unit = f" ({study.metric.unit})" if study.metric.unit else ""
    return f"the test {study.metric.name.replace('_', ' ')}{unit} is {study.mean_test_score(name)}"


def _scores(study: Tuned, challenger: str, baseline: str) -> str:
    return (
        f"{_score(study, challenger)} for {challenger}, and {study.mean_test_score(baseline)} "
        f"for {baseline}"
    )


def _shares(ours: str, theirs: str, steps: Estimate | None, time: Estimate | None) -> str:
    if steps is None:
        return ""
    and_time = f" and {time} of its time" if time else ""
    return f"To reach the score of {theirs}, {ours} needs {steps} of its steps{and_time}. "


def _cost(trials: Sequence[RunRecord], about: Described, name: str) -> str:
    own = records.by_optimizer(trials).get(name, [])
    task = (
        "choosing whether to give it epochs" if own and own[0].config.is_untuned else "its search"
    )
    search = f"{task} cost {len(own)} run{'s' * (len(own) > 1)}" if own else "it needed no search"
    if name not in about:
        return f"{search.capitalize()}."
    return f"Its state is {_size(about[name]['state_bytes'])}, and {search}."


def _size(count: int) -> str:
    return f"{count / 1e6:,.2f} MB" if count >= 10**5 else f"{count:,} bytes"


def add_sections(document: Document, runs: Sequence[RunRecord], about: Described) -> None:
    """Each optimizer's code, its costs, and its treatment of each leaf."""
    for name, own in records.by_optimizer(runs).items():
        if name not in about:
            continue
        document.heading(f"Using {name}")
        compiling = max(run.environment.get("compile_seconds", 0) for run in own)
        size = _size(about[name]["state_bytes"])
        document.text(f"Its state is {size}. The training step compiled in {compiling:.1f} s.")
        if about[name]["code"]:
            document.code(about[name]["code"])
        else:
            document.text(f"In Python, study.optimizer({name!r}) gives it.")
        if about[name]["leaves"]:
            document.table(Table(["Leaf", "Shape", "Treatment"], about[name]["leaves"]))
