"""What a study comes to: which optimizer to use, what it costs, and its code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nrmsprop_bench import records
from nrmsprop_bench.disk import files, output
from nrmsprop_bench.judging.duel import Duel, time_ratio
from nrmsprop_bench.judging.shares import Estimate
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.judging.verdicts import Verdict
from nrmsprop_bench.metric import Metric
from nrmsprop_bench.records import RunRecord
from nrmsprop_bench.report import scores
from nrmsprop_bench.report.document import Document, Table

CHALLENGER = "nrmsprop_auto"

Described = dict[str, dict[str, Any]]


def described(folder: Path) -> Described:
    path = folder / output.OPTIMIZERS
    return dict(files.read_json(path)["optimizers"]) if path.exists() else {}


def after_tuning(study: Tuned, about: Described) -> str:
    """The challenger is chosen on validation data, and then judged once on test data."""
    baseline, full = study.baseline, study.full.total_steps
    ends = {name: study.ends(name).get(full) for name in study.optimizers}
    merits = {name: study.metric.sign * end for name, end in ends.items() if end is not None}
    if not merits:
        return "There is no decision, as no optimizer has finished a run on every seed."
    best = max(merits.keys() - {baseline} or merits, key=lambda name: (merits[name], name))
    cost = _cost(study.trials, about, best)
    if best == baseline or not study.runs_of(baseline):
        score = f"{_metric(study.metric)} is {scores.mean(study.runs_of(best))}"
        return f"Use {best}, the best that finished: {score}. {cost}"

    verdict = study.verdict(best, baseline)
    steps, time = study.share_of_steps(best, baseline), study.share_of_time(best, baseline)
    advice = _sentence(_advice(verdict, best, baseline))
    if verdict.kind == "better" and time and time.value > 1:
        # Unless its shortest schedule fell short of the baseline, a shorter one may yet be faster.
        doubt = "may be" if time.bound == "at most" else "is"
        advice = f"Use {best} if steps count, but {baseline} {doubt} faster by the clock."
    finding = _sentence(_finding(verdict, study.runs_of(best), study.runs_of(baseline)))
    return f"{advice} {finding} {_shares(best, baseline, steps, time)}{cost}"


def after_switching(duel: Duel, trials: Sequence[RunRecord], about: Described) -> str:
    names = ours, theirs = duel.ours[0].config.optimizer, duel.theirs[0].config.optimizer
    in_steps, in_time = duel.at_equal_steps, duel.at_equal_time
    advice = _advice(in_steps, *names)
    if in_time is None:
        parts = [f"if steps count, {advice}"]
    elif (by_the_clock := _advice(in_time, *names)) != advice:
        parts = [f"if steps count, {advice}", f"if time counts, {by_the_clock}"]
    else:
        parts = [advice]
    parts.append(f"at equal steps, {_finding(in_steps, duel.ours, duel.theirs)}")
    if ratio := time_ratio(duel.ours, duel.theirs):
        parts.append(f"a run of {ours} takes {ratio:.2f} times as long")
    if duel.stretched:
        parts.append(
            f"at equal time, when {theirs} takes {duel.steps_in_our_time:,} steps, "
            + _finding(duel.against_stretched, duel.ours, duel.stretched)
        )
    return " ".join([*map(_sentence, parts), _cost(trials, about, ours)])


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _advice(verdict: Verdict, challenger: str, baseline: str) -> str:
    return {
        "better": f"use {challenger}",
        "worse": f"keep {baseline}",
        "equivalent": f"either {baseline} or {challenger} will do",
        "inconclusive": f"there is no decision between {baseline} and {challenger}",
    }[verdict.kind]


def _metric(metric: Metric) -> str:
    return f"the test {metric.name.replace('_', ' ')}" + f" ({metric.unit})" * bool(metric.unit)


def _finding(verdict: Verdict, ours: Sequence[RunRecord], theirs: Sequence[RunRecord]) -> str:
    a, b, metric = ours[0].config.optimizer, theirs[0].config.optimizer, ours[0].metric
    text = f"the verdict on {a} is {verdict.kind}: "
    if verdict.gap:
        mine, others = scores.paired_means(ours, theirs)
        text += f"{_metric(metric)} is {mine}, against {others} for {b}, or "
    return text + scores.grounds(verdict, a, b, metric)


def _shares(ours: str, theirs: str, steps: Estimate | None, time: Estimate | None) -> str:
    if steps is None:
        return ""
    and_time = f" and {time} of its time" if time else ""
    return f"For the same score as {theirs}, {ours} needs {steps} of its steps{and_time}. "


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
