"""The adaptive search and what a study concludes, on made-up scores."""

import dataclasses
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import FIRST, ended
from nrmsprop_bench import search
from nrmsprop_bench.judging import winners
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.report import tune


def searched(loss, first=FIRST, changes=(), hold_decay=False, budget=40, per_epoch=1000):
    trials = []
    while len(trials) < budget and (
        config := search.next_trial(first, trials, changes, hold_decay)
    ):
        trials.append(ended(config, loss(config), per_epoch))
    return trials


def bowl(rate, decay):
    def loss(config):
        if config.learning_rate > 4 * rate:
            return math.inf
        off = math.log((config.weight_decay + 0.01) / (decay + 0.01))
        return 1 + math.log(config.learning_rate / rate) ** 2 + off**2

    return loss


@given(st.floats(-5, 0), st.sampled_from([0, 0.03, 0.1, 2.0]))
def test_it_walks_to_any_optimum_and_ends_with_a_worse_trial_on_each_side(exponent, decay):
    trials = searched(bowl(10**exponent, decay))
    best = winners.best_trials(trials)["a"].config
    assert abs(math.log(best.learning_rate / 10**exponent)) < math.log(1.5)
    rates = [t.config.learning_rate for t in trials if t.config.weight_decay == best.weight_decay]
    decays = [t.config.weight_decay for t in trials if t.config.learning_rate == best.learning_rate]
    assert any(1 < rate / best.learning_rate <= 2 for rate in rates)
    assert any(1 < best.learning_rate / rate <= 2 for rate in rates)
    assert max(decays) > best.weight_decay
    assert best.weight_decay == 0 or min(decays) < best.weight_decay
    assert len({trial.config for trial in trials}) == len(trials)


@pytest.mark.parametrize(("rate", "decay"), [(1e-4, 0.1), (9e-3, 6.0)])
def test_over_many_passes_it_finds_either_region_past_a_nearer_optimum(rate, decay):
    def loss(config):
        return min(bowl(3e-3, 0.1)(config), bowl(rate, decay)(config) - 0.5)

    for per_epoch, expected in {1000: 3e-3, 50: rate}.items():
        best = winners.best_trials(searched(loss, per_epoch=per_epoch))["a"].config
        assert abs(math.log(best.learning_rate / expected)) < math.log(1.5)


def test_it_keeps_the_changes_that_help_and_can_hold_the_decay():
    def loss(config):
        form = config.form or ""
        return bowl(3e-3, 2)(config) - ("good" in form) + ("bad" in form)

    trials = searched(loss, changes=["bad", "good"], hold_decay=True)
    assert winners.best_trials(trials)["a"].config.form == "good"
    assert {trial.config.weight_decay for trial in trials} == {0.1}


def study(ends, budget=40):
    """`ends` gives each optimizer's final loss on each length of schedule."""
    trials, reruns = [], []
    for name, losses in ends.items():
        own = searched(bowl(3e-3, 0.1), dataclasses.replace(FIRST, optimizer=name), budget=budget)
        winner = dataclasses.replace(own[0].config, scoring="validation_then_test")
        trials += own
        reruns += [
            ended(dataclasses.replace(winner, steps=steps, seed=seed), loss * (1 + seed / 100))
            for steps, loss in losses.items()
            for seed in (-1, 0, 1)
        ]
    return Tuned("slow", trials, reruns, step_seconds={"slow": 0.01, "fast": 0.03})


def test_steps_to_a_target_are_interpolated_between_whole_schedules():
    power_law = {steps: 40 / math.sqrt(steps) for steps in (250, 500, 1000)}
    tuned = study({"slow": {1000: 2.0}, "fast": power_law, "slowest": {1000: 3.0}})
    assert tuned.share_of_steps("fast", "slow") == (pytest.approx(0.4), "")
    assert str(tuned.share_of_time("fast", "slow")) == "1.20"
    assert str(tuned.share_of_steps("slow", "fast")) == "2.50"
    assert str(tuned.share_of_steps("slowest", "slow")) == "over 1.00"
    assert str(tuned.share_of_steps("fast", "slowest")) == "at most 0.25"
    assert tuned.verdict("fast", "slow").kind == "better"
    assert tuned.verdict("slow", "fast").kind == "worse"


def test_no_third_optimizer_changes_a_pair_s_verdict():
    pair = {"slow": {1000: 2.0}, "fast": {1000: 1.9}}
    alone, beside = (study(x).verdict("fast", "slow") for x in (pair, pair | {"wild": {1000: 3e7}}))
    assert alone == beside


@pytest.mark.parametrize(
    ("best", "runner_up", "chosen"),
    [([1.2, 1.3], [0.6, 0.7], 1), ([0.6, 0.7, 9], [0.7, 0.8], 0), ([0.1, math.inf], [1, 1], 1)],
)
def test_fresh_seeds_choose_between_the_best_two_trials(best, runner_up, chosen):
    trials = searched(bowl(3e-3, 0.1))
    finalists = winners.finalists(trials)
    reruns = [
        ended(winners.rerun(trial.config, seed), loss)
        for trial, losses in zip(finalists, (best, runner_up), strict=True)
        for seed, loss in enumerate(losses)
    ]
    assert winners.winner(trials, reruns) == finalists[chosen]


def test_a_search_that_ran_out_of_budget_gives_no_verdict():
    row = tune.summary(study({"slow": {1000: 2.0}, "fast": {1000: 1.0}}, budget=4)).rows[1]
    assert row[3] == "4, with no lower decay"
    assert row[5].startswith("inconclusive")
    assert row[5].endswith("a search is unfinished")
