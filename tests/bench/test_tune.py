"""Fair tuning: equal budgets, an untouched test set, and resuming."""

import dataclasses
import json
from collections import Counter
from pathlib import Path

import numpy as np
import optax
import optuna
import pytest

import toy
from command import run
from nrmsprop_bench import OnDemand, UserError, records, search, tune
from nrmsprop_bench.judging import winners
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_bench.studies.trial_queue import TrialQueue
from nrmsprop_bench.training.run import Run
from nrmsprop_bench.workloads.images import workload as images


def tuned(optimizers=("sgd",), workload=None, **options):
    settings = {"seeds": (0, 1), "devices": 1, "out": "out", **options}
    return tune(workload or toy.line(), optimizers, **settings)


@pytest.fixture
def trained(monkeypatch):
    """The config of each run that is started."""
    configs, train = [], Run.train
    monkeypatch.setattr(Run, "train", lambda self, x: configs.append(self.config) or train(self, x))
    return configs


def test_the_three_splits_share_no_image():
    splits = images.load("digits", "mlp", validate=True).splits()
    assert sorted(row for split in splits.values() for row in split.rows) == list(range(1797))


def test_without_seeds_it_only_searches():
    study = tuned(seeds=(), trials=2)
    assert (len(study.trials), study.records) == (2, [])
    assert "| sgd |" in (study.folder / "report.md").read_text("utf-8")


def test_a_broken_study_resumes_and_reruns_its_winners_on_test_data_once(trained):
    def breaks_once(config, scores):
        if len(trained) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuned(["sgd", "adam"], short=[10, 20], on_score=breaks_once)
    with Path("out/optuna.log").open("a") as journal:
        journal.write('{"op_code": 4, "wor')  # As a kill may leave it.
    study = tuned(["sgd", "adam"], short=[10, 20], trials=2**31)
    assert Counter(Counter(trained).values()) == {1: len(study.trials) + 15, 2: 1}

    assert all("test_loss" not in entry for trial in study.trials for entry in trial.epochs)
    assert len(study.records) == 4
    for rerun in study.records:
        own = records.by_optimizer(study.trials)[rerun.config.optimizer]
        best = min(own, key=lambda trial: trial.final_score("validation") or 1e9).config
        assert not search.open_sides(best, own, hold_decay=False)
        finalists = [trial.config for trial in winners.finalists(own)]
        assert finalists[0] == best
        assert dataclasses.replace(rerun.config, seed=best.seed, scoring="validation") in finalists
        assert [score is None for score in rerun.scores("test")] == [True, True, True, False]
        assert rerun.final_score("test") < 0.1
    report = Path("out/report.md").read_text("utf-8")
    assert "unfinished" not in report
    assert "| Optimizer | ms / step | 10 steps | 20 steps | 40 steps |" in report


def descents(**rates):
    return {name: lambda steps, rate=rate: optax.sgd(rate) for name, rate in rates.items()}


def test_only_the_leader_of_a_pair_is_rerun_shorter_and_only_while_it_leads():
    study = Tuned.read(tuned(descents(base=0.01, slow=0.007, fast=0.03)).folder)
    lengths = {name: list(study.ends(name)) for name in study.optimizers}
    assert lengths == {"base": [20, 40], "fast": [10, 20, 40], "slow": [40]}
    assert study.share_of_steps("slow", "base") == (pytest.approx(1 / 0.7, rel=0.1), "")
    assert study.share_of_steps("fast", "base") == (pytest.approx(1 / 3, rel=0.1), "")


def test_seeds_are_added_only_for_the_pair_that_is_in_doubt():
    def noisy(steps):
        return optax.chain(optax.sgd(0.1), optax.add_noise(1e-4, 0, 0))

    optimizers = descents(base=0.1, slow=1e-4) | {"noisy": noisy}
    study = Tuned.read(tuned(optimizers, seeds=None, short=[], margin=0).folder)
    assert study.verdict("slow", "base")[:2] == ("worse", 3)
    assert study.verdict("noisy", "base").seeds > 3


def test_schedule_free_adamw_has_its_rate_searched_and_no_schedule():
    study = tuned(["schedule_free_adamw"], seeds=[0])
    assert {trial.config.schedule for trial in study.trials} == {"none"}
    assert study.records[0].config.learning_rate > 0.05
    assert study.records[0].final_score("test") < 0.1


def test_the_choice_does_not_depend_on_the_test_data():
    other = OnDemand(np.arange(9), lambda rows: toy.table(len(rows), 5))
    studies = [tuned(trials=4), tuned(workload=toy.line(test=other), trials=4, out="other")]
    first, second = ([trial.scores("validation") for trial in each.trials] for each in studies)
    assert first == second


def test_a_larger_budget_searches_on_and_overwrites_nothing(trained):
    tuned(trials=1, learning_rate=1e-3)
    assert "more --trials" in Path("out/report.md").read_text("utf-8")
    before = {path: path.read_bytes() for path in Path("out").glob("*/*.json")}
    study = tuned(trials=6, learning_rate=1e-3)
    assert len(set(trained)) == len(trained)
    assert study.records[0].config.learning_rate > 1e-3
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(b"\0\xff" * 99),
        lambda path: path.write_text(path.read_text()[200:]),
        lambda path: path.write_text(path.read_text().partition("\n")[2]),
        lambda path: path.write_text(path.read_text().replace('"status"', '"statos"')),
    ],
    ids=["deleted", "zeroed", "cut", "a line lost", "a record changed"],
)
def test_records_outlive_the_journal(damage, trained):
    first = tuned(trials=2, short=[])
    damage(Path("out/optuna.log"))
    trained.clear()
    assert tuned(trials=2, short=[]).records == first.records
    assert not trained


def test_a_report_without_the_manifest_names_it():
    tuned(trials=1, short=[])
    Path("out/study.json").unlink()
    with pytest.raises(UserError, match=r"has no study\.json"):
        run("report out")


def test_trials_share_a_compiled_step_where_the_optimizer_allows_it():
    traces = Counter()

    def counted(name, number):
        def make(rate):
            traces[name] += 1
            return optax.sgd(number(rate))

        return make

    optimizers = {"free": counted("free", lambda x: x), "fixed": counted("fixed", float)}
    few = tuned(optimizers, trials=1, out="few")
    after_few = traces.copy()
    many = tuned(optimizers, trials=4, out="many")
    assert traces["free"] == 2 * after_few["free"]
    assert traces["fixed"] > 2 * after_few["fixed"]
    assert (len(few.trials), len(many.trials)) == (2, 8)
    free, fixed = records.by_optimizer(many.records).values()
    assert free[0].final_score("test") == pytest.approx(fixed[0].final_score("test"), rel=1e-3)


def test_a_long_record_fits_a_text_column_in_parts():
    record = tuned(trials=1, short=[], seeds=[0]).records[0]
    long = dataclasses.replace(record, confusion=[[1] * 200] * 200, class_names=['"é\\'] * 9000)
    storage = optuna.storages.InMemoryStorage()
    TrialQueue(storage, ["x"], False).exchange({long.config: long})
    assert TrialQueue(storage, ["x"], False).exchange({}) == [long]
    (trial,) = optuna.load_study(study_name="x-runs", storage=storage).trials
    assert max(len(json.dumps(value)) for value in trial.user_attrs.values()) < 65_535
