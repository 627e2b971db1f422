"""Verdicts, their error rate, and the advice that follows from them, on made-up scores."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from made_up import runs
from nrmsprop_bench import ACCURACY, UserError
from nrmsprop_bench.judging import verdicts
from nrmsprop_bench.judging.duel import Duel
from nrmsprop_bench.report import decision, scores

LOSSES = np.array([2.0, 2.1, 1.9])
JITTER = np.array([1, 1.0005, 0.9995])


def judged(ours, theirs, **options):
    return verdicts.judge(runs("a", ours, **options), runs("b", theirs, **options), 0.01)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("ratios", "kind"),
    [
        (0.9 * JITTER, "better"),
        (1.1 * JITTER, "worse"),
        (0.995 * JITTER, "equivalent"),
        ([0.9, 1, 1.1], "inconclusive"),
    ],
)
def test_there_are_four_verdicts_at_any_scale(ratios, kind, scale):
    assert judged(scale * LOSSES * ratios, scale * LOSSES).kind == kind


def test_the_gap_is_student_s_interval_of_the_paired_ratios():
    ratios = np.array([0.9, 0.8, 0.85])
    expected = stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.984)
    gap = judged(LOSSES * ratios, LOSSES).gap
    assert (gap.mean, gap.bounds) == (
        pytest.approx(stats.gmean(ratios)),
        pytest.approx(np.exp(expected)),
    )


def test_scores_that_are_not_positive_are_compared_by_differences():
    verdict = judged(-LOSSES - 0.5 * JITTER, -LOSSES)
    assert (verdict.kind, verdict.gap.is_ratio, verdict.gap.mean) == ("better", False, -0.5)
    assert judged(-LOSSES * JITTER, -LOSSES).kind == "equivalent"
    assert judged([0.0] * 3, [0.0] * 3).kind == "equivalent"


def test_accuracies_that_agree_by_luck_decide_only_a_gap_of_many_examples():
    assert judged([0.91] * 3, [0.9] * 3, metric=ACCURACY).kind == "inconclusive"
    assert judged([0.99] * 3, [0.9] * 3, metric=ACCURACY).kind == "better"
    assert scores.with_interval(runs("a", [0.99, 1.0], metric=ACCURACY)).endswith("to 100.00)")


def test_a_wild_score_never_ties_and_cannot_hide_a_lead_on_every_seed():
    theirs = [2.1, 3e7, *np.linspace(2.1, 2.2, 8)]
    assert [judged([2.0] * n, theirs).kind for n in (3, 6, 10)] == [*["inconclusive"] * 2, "better"]


def test_it_says_whose_run_diverged():
    once, always = judged(LOSSES, [2, math.nan, 2]), judged([math.nan] * 3, LOSSES)
    assert (once.kind, always.kind) == ("inconclusive", "worse")
    assert scores.grounds(once, "a", "b", None) == "b diverged on 1 of 3 seeds"
    assert scores.grounds(always, "a", "b", None) == "a diverged on 3 of 3 seeds"


def staged(ours, theirs):
    """The verdict and its seeds, as a study would come to them."""
    made = {run.config: run for run in runs("a", ours) + runs("b", theirs)}
    pair, finished = (next(iter(made)), list(made)[-1]), {}
    while not finished.keys() >= set(
        wanted := verdicts.runs_to_settle(pair, verdicts.stages(None, 0.01), finished, 0.01)
    ):
        finished |= {config: made[config] for config in wanted}
    records = list(finished.values())
    return verdicts.judge(records[::2], records[1::2], 0.01)


@pytest.mark.parametrize(
    ("ratio", "noise", "wrong"),
    [
        (1.0, 0.03, {"better", "worse"}),
        (1.0101, 0.005, {"better", "equivalent"}),
    ],
)
def test_with_seeds_added_in_stages_at_most_one_verdict_in_twenty_is_wrong(ratio, noise, wrong):
    rng = np.random.default_rng(0)
    each = [staged(*np.exp(noise * rng.normal(size=(2, 10))) * [[ratio], [1]]) for _ in range(2000)]
    kinds = Counter(verdict.kind for verdict in each)
    assert 0.005 < sum(kinds[kind] for kind in wrong) / len(each) < 0.05
    assert {verdict.seeds for verdict in each} == {3, 6, 10}


def test_a_real_lead_over_a_noisy_rival_is_found():
    rng = np.random.default_rng(0)
    each = [staged([1.96] * 10, 2.15 * np.exp(0.04 * rng.normal(size=10))) for _ in range(100)]
    assert {verdict.kind for verdict in each} == {"better"}


@pytest.mark.parametrize("margin", [-0.1, 5, math.nan])
def test_a_margin_is_a_part_of_the_score(margin):
    with pytest.raises(UserError, match="--margin"):
        verdicts.stages(None, margin)


@pytest.mark.parametrize(
    ("seconds", "given_time", "advice"),
    [
        (1.0, None, "Use ours. At equal steps, the verdict on ours is better"),
        (7.8, None, "If steps count, use ours. At equal steps"),
        (7.8, 1.05, "Use ours. At equal steps"),
        (7.8, 0.8, "If steps count, use ours. If time counts, keep adamw. At equal steps"),
    ],
)
def test_the_advice_covers_equal_steps_and_equal_time(seconds, given_time, advice):
    stretched = runs("adamw", given_time * LOSSES * JITTER, steps=7800) if given_time else []
    duel = Duel(runs("ours", LOSSES, seconds=seconds), runs("adamw", 1.2 * LOSSES), stretched)
    assert duel.steps_in_our_time == (None if seconds == 1 else 7800)
    text = decision.after_switching(duel, [], {})
    assert text.startswith(advice)
    assert ("At equal time, when adamw takes 7,800 steps" in text) == bool(given_time)


def test_a_rival_that_overfits_with_more_time_is_no_reason_to_switch():
    ours, theirs = runs("ours", LOSSES, seconds=5.0), runs("adamw", 0.9 * LOSSES)
    assert Duel(ours, theirs).steps_in_our_time is None
    for stretched in ([], runs("adamw", 3 * LOSSES, steps=5000)):
        assert decision.after_switching(Duel(ours, theirs, stretched), [], {}).startswith("Keep")
