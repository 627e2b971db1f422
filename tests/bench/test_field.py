"""A quick part of the field, so that no change brings a blow-up back."""

import json
import math
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

from command import run
from nrmsprop_bench import UserError
from nrmsprop_bench.field import contest
from nrmsprop_bench.field.jobs import JOBS
from nrmsprop_bench.workloads.language import endless_text
from nrmsprop_optax import nrmsprop_auto

QUICK = [
    "gaussian",
    "raw_constants",
    "thawed",
    "one_step",
]


@pytest.mark.parametrize("name", QUICK)
def test_ours_does_as_well_as_customary_adamw_on_every_seed(name):
    job = JOBS[name]()
    ours, adamw = (
        contest.losses(job, make, 3) for make in (nrmsprop_auto, lambda _: optax.adamw(job.rate))
    )
    assert (ours < 1.05 * adamw).all()


@pytest.mark.parametrize("name", sorted(JOBS.keys() - QUICK))
def test_every_other_job_gives_one_loss(name):
    loss = jax.eval_shape(
        lambda key: JOBS[name]().train(lambda _: optax.sgd(0.1), key), jax.random.key(0)
    )
    assert loss.shape == ()


@pytest.mark.parametrize("best", [1 / 3, 1, 3**0.5, 9, 81])
def test_the_best_of_five_rates_is_found(best):
    tried = []
    found = contest.best_rate(lambda rate: tried.append(rate) or math.log(rate / best) ** 2, 1.0)
    assert len(tried) == 5
    assert abs(math.log(found / best)) <= math.log(3) / 2 * (best == 3**0.5) + 1e-9


def test_a_run_that_blows_up_is_reported_and_finished_jobs_are_kept(capsys):
    Path("wild.py").write_text("import optax\ndef rule(steps): return optax.sgd(1e20)")
    for jobs in ("three_steps", "three_steps cliff"):
        run(f"field --optimizer wild:rule --seeds 2 --jobs {jobs} --out out")
    assert capsys.readouterr().out.count("Running three_steps") == 1
    assert json.loads(Path("out/field.json").read_text())["jobs"]["three_steps"]["ours"] is None
    assert "| three_steps | diverged |" in Path("out/report.md").read_text("utf-8")


@pytest.mark.parametrize("flags", ["--jobs nonesuch", "--optimizer adam", "--seeds 0"])
def test_wrong_flags_are_named(flags):
    with pytest.raises(UserError, match=r"nonesuch|named steps|--seeds"):
        run(f"field {flags}")


def test_the_long_run_s_text_does_not_repeat_and_can_be_learnt(monkeypatch):
    monkeypatch.setattr(endless_text, "STEPS", 1000)
    workload = endless_text.load()
    rows = np.concatenate([workload.train, workload.validation, workload.test])
    assert len(workload.train) >= workload.steps * workload.batch_size
    assert len(np.unique(rows, axis=0)) > 0.99 * len(rows)
    first_letters = np.bincount(rows[:, 0]) / len(rows)
    assert first_letters.max() > 4 / 32
