"""A study ends in advice, an optimizer, its code and its weights."""

import contextlib
import json
import re
from pathlib import Path

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from optax.contrib import MuonDimensionNumbers

import toy
from command import run
from nrmsprop_bench import Outputs, UserError, compare, records, switch, tune
from nrmsprop_bench.judging.tuned import Tuned
from nrmsprop_optax import averaged_params, nrmsprop_auto

JOB = {"seeds": (0, 1, 2), "devices": 1, "out": "out"}


def network(**changes):
    """Each step sees all of the data, so that a loop of the test's own can repeat a run."""

    def squared_error(params, batch, key):
        hidden = jnp.tanh(batch["x"] @ params["layers"][0]) @ params["layers"][1]
        return jnp.square(hidden @ params["head"] - batch["y"])

    start = {"layers": jnp.array([np.eye(3) + 0.1 * np.tri(3)] * 2), "head": jnp.ones(3)}
    fields = {
        "init": lambda key: start,
        "loss": squared_error,
        "layout": lambda _: {"layers": MuonDimensionNumbers(1, 2), "head": None},
        "outer_layers": lambda _: {"layers": False, "head": True},
        "clip_norm": 2.0,
        "batch_size": 100,
        "steps": 20,
    }
    return toy.line(**fields | changes)


def trained_by(optimizer, workload):
    def step(carry, _):
        params, state = carry
        grads = jax.grad(lambda p: workload.loss(p, workload.train, None).mean())(params)
        updates, state = optimizer.update(grads, state, params)
        return (optax.apply_updates(params, updates), state), None

    start = workload.init(None)
    (params, state), _ = jax.lax.scan(step, (start, optimizer.init(start)), length=workload.steps)
    free = [x for x in state if isinstance(x, optax.contrib.ScheduleFreeState)]
    return optax.contrib.schedule_free_eval_params(free[0], params) if free else params


def code_in_report(name):
    section = Path("out/report.md").read_text("utf-8").partition(f"## Using {name}")[2]
    return re.search(r"```python\n(.*?)```", section, re.S)[1]


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        ("sgd", "linear"),
        ("muon", "cosine"),
        ("adamw(b1=0.8)", "constant"),
        ("nrmsprop_auto", None),
        ("schedule_free_adamw", None),
    ],
)
def test_the_optimizer_and_its_printed_code_repeat_the_winner_s_run(name, schedule):
    workload, job = network(), {**JOB, "seeds": [0], "short": [], "schedule": schedule, "trials": 2}
    study = tune(workload, [name], keep_weights=True, **job)
    namespace = {"workload": workload, "params": workload.init(None)}
    exec(code_in_report(name), namespace)
    weights = study.weights(name)
    for optimizer in (study.optimizer(name), namespace["optimizer"]):
        chex.assert_trees_all_close(trained_by(optimizer, workload), weights, atol=2e-4)
    loss = workload.loss(weights, workload.test, None).mean()
    assert loss == pytest.approx(study.records[0].final_score("test"), rel=1e-5)


@pytest.mark.parametrize("study", [compare, tune])
def test_weights_that_were_not_kept_are_trained_again_on_request(study):
    job = {**JOB, "seeds": [0, 1], **({"trials": 1, "short": []} if study is tune else {})}
    first = study(toy.line(), ["sgd"], **job)
    with pytest.raises(UserError, match="keep_weights=True"):
        first.weights("sgd")
    second = study(toy.line(), ["sgd"], keep_weights=True, **job)
    assert second.records == first.records
    loss = toy.line().loss(second.weights("sgd", seed=1), toy.line().test, None).mean()
    assert loss == pytest.approx(first.records[1].final_score("test"), rel=1e-5)


def test_the_model_state_is_kept_as_it_was_scored():
    def loss(params, batch, key, mean):
        return Outputs(jnp.square((batch["x"] - mean) @ params["w"] - batch["y"]), state=mean + 1)

    workload = toy.line(
        loss=loss, init_state=lambda _: jnp.zeros(3), settle=lambda _, batch, __: batch["x"].mean(0)
    )
    study = compare(workload, ["sgd"], batch_size=100, keep_weights=True, **JOB | {"seeds": [0]})
    np.testing.assert_allclose(study.model_state("sgd"), workload.train["x"].mean(0), atol=1e-6)


def test_an_optimizer_that_schedules_itself_gets_each_length_and_nothing_else():
    lengths = set()

    def own(steps):
        lengths.add(int(steps))
        return nrmsprop_auto(steps)

    workload, job = network(), {**JOB, "seeds": [0], "weight_decay": 5.0, "learning_rate": 9.0}
    study = tune(workload, [own], short=[10], keep_weights=True, **job)
    assert not study.trials
    assert [run.total_steps for run in records.read_records(Path("out/runs"))] == [10, 20]
    assert {10, 20} <= lengths
    job |= {"out": "other", "schedule": "cosine", "keep_weights": True}
    expected = trained_by(optax.chain(optax.clip_by_global_norm(2.0), nrmsprop_auto(20)), workload)
    for each in (study, compare(workload, [own], **job)):
        chex.assert_trees_all_close(each.weights("own"), expected, atol=2e-4)


def test_the_form_with_no_end_is_scored_at_its_averaged_weights_and_their_statistics():
    def loss(params, batch, key, seen):
        return Outputs(network().loss(params, batch, key), state=seen)

    workload = network(
        loss=loss, init_state=lambda _: jnp.zeros(3), settle=lambda params, *_: params["head"]
    )
    name, job = "nrmsprop_auto(steps=None)", {**JOB, "seeds": [0], "keep_weights": True}
    study = compare(workload, [name], challenger=name, **job)
    assert not study.trials
    params = workload.init(None)
    state, update = study.optimizer(name).init(params), jax.jit(study.optimizer(name).update)
    gradient = jax.jit(jax.grad(lambda p: network().loss(p, workload.train, None).mean()))
    for _ in range(workload.steps):
        updates, state = update(gradient(params), state, params)
        params = optax.apply_updates(params, updates)
    averaged = averaged_params(state, params)
    assert abs(averaged["head"] - params["head"]).max() > 0.01
    chex.assert_trees_all_close(study.weights(name), averaged, atol=1e-3)
    np.testing.assert_allclose(study.model_state(name), averaged["head"], atol=1e-3)


@pytest.mark.parametrize(("helps", "form"), [(True, None), (False, "epochs=None")])
@pytest.mark.parametrize("has_validation", [True, False])
def test_where_the_data_repeats_two_runs_choose_whether_to_give_epochs(helps, form, has_validation):
    seen = set()

    def own(steps, epochs=1):
        seen.add(epochs and float(epochs))
        return optax.sgd(0.05 if helps == (epochs is not None) else 1e-4)

    workload = toy.line(batch_size=10, **({} if has_validation else {"validation": None}))
    job = {**JOB, "seeds": [0]}
    if has_validation:
        study = tune(workload, [own], short=[], **job)
    else:
        study = compare(workload, [own], challenger="own", **job)
        assert [run.examples for run in study.trials] == [{"train": 90, "validation": 10}] * 2
    (record,) = study.records
    assert (len(study.trials), record.config.form, record.examples["train"]) == (2, form, 100)
    assert record.final_score("test") < 0.1
    assert {None, 4.0 if has_validation else 40 / 9} <= seen
    assert not compare(workload, [own], steps=19, challenger="own", **job | {"out": "once"}).trials


def test_a_schedule_free_optimizer_is_scored_at_its_averaged_weights():
    def fast(steps):
        return optax.contrib.schedule_free_sgd(0.1)

    workload = toy.line(init=lambda _: {"w": jnp.zeros(3), "b": 0.0}, batch_size=100, steps=5)
    params = jax.tree.map(jnp.asarray, workload.init(None))
    state = fast(5).init(params)
    for _ in range(5):
        grads = jax.grad(lambda p: workload.loss(p, workload.train, None).mean())(params)
        updates, state = fast(5).update(grads, state, params)
        params = optax.apply_updates(params, updates)
    averaged = optax.contrib.schedule_free_eval_params(state, params)
    (record,) = compare(workload, [fast], **JOB | {"seeds": [0]}).records
    expected = workload.loss(averaged, workload.test, None).mean()
    assert record.final_score("test") == pytest.approx(float(expected), rel=1e-4)


def test_the_search_tries_linear_decay_and_further_arguments():
    more = {"sgd(nesterov=True)": {"momentum": [0.5, 0.7]}}
    study = tune(toy.line(), list(more), arguments=more, weight_decay=0, **JOB | {"seeds": []})
    assert {trial.config.schedule for trial in study.trials} == {"cosine", "linear"}
    assert {trial.config.form for trial in study.trials} == {None, "momentum=0.5", "momentum=0.7"}
    for wrong, cause in [({"b3": [1]}, "b3"), ({"b1": [[1]]}, "Cannot search b1")]:
        with pytest.raises(UserError, match=cause):
            tune(toy.line(), ["adam"], arguments={"adam": wrong}, out="other")


def test_the_user_s_own_schedule_is_held_and_guarded():
    job = {**JOB, "seeds": [0], "trials": 4, "short": [], "keep_weights": True}
    study = tune(network(), ["sgd"], schedule=lambda step, steps: 0.0 * step, **job)
    assert {trial.config.schedule for trial in study.trials} == {"custom"}
    chex.assert_trees_all_equal(study.weights("sgd"), network().init(None))
    with pytest.raises(UserError, match="has changed"):
        tune(network(), ["sgd"], schedule=lambda step, steps: 1 - step / steps, **job)


def test_a_budget_in_seconds_ends_the_search():
    study = tune(toy.line(), ["sgd"], seconds=1e-9, short=[], **JOB | {"seeds": [0]})
    assert (len(study.trials), len(study.records)) == (1, 1)


def test_the_advice_opens_the_report_and_owns_up_to_a_loss_in_time(capsys):
    slow = {"slow": lambda steps: optax.sgd(0.02), "fast": lambda steps: optax.sgd(0.035)}
    tune(toy.line(), slow, **JOB)
    for seconds, advice in [
        (1.0, "Use fast. The verdict on fast is better"),
        (3.0, "Use fast if steps count, but slow is faster"),
    ]:
        path = Path("out/step_seconds.json")
        times = {"seconds": {"slow": [1.0], "fast": [seconds]}}
        path.write_text(json.dumps(json.loads(path.read_text()) | times))
        capsys.readouterr()
        run("report out")
        opening = Path("out/report.md").read_text("utf-8").split("\n\n")[1]
        assert opening.startswith(advice)
        assert capsys.readouterr().out.startswith(opening)
    share = Tuned.read(Path("out")).share_of_steps("fast", "slow").value
    assert share == pytest.approx(0.02 / 0.035, abs=0.1)
    assert f"needs {share:.2f} of its steps and {3 * share:.2f} of its time" in opening
    assert opening.endswith("Its state is 0 bytes, and it needed no search.")


def test_an_optimizer_that_joins_alone_keeps_the_step_times_of_the_others():
    job = JOB | {"seeds": [0], "trials": 1, "short": []}
    tune(toy.line(), ["sgd", "adam"], **job)
    times = Tuned.read(Path("out")).step_seconds
    tune(toy.line(), ["rmsprop"], **job)
    assert Tuned.read(Path("out")).step_seconds == times
    assert list(times) == ["sgd", "adam"]


def opening():
    return Path("out/report.md").read_text("utf-8").split("\n\n")[1:]


def test_switch_answers_for_each_optimizer_at_equal_steps_and_at_equal_time(monkeypatch):
    def seconds(record):
        return record.total_steps * (8 if record.config.optimizer == "nrmsprop_auto" else 1)

    monkeypatch.setattr(records.RunRecord, "seconds", property(seconds))
    workload, job = toy.line(steps=20), JOB | {"seeds": None, "learning_rate": 0.02}
    study = switch(workload, "sgd(momentum=0)", **job)
    assert (len(study.trials), {run.total_steps for run in study.records}) == (2, {20})
    assert {run.total_steps for run in records.read_records(Path("out/equal_time"))} == {160}
    first = opening()[0]
    assert first.startswith("If steps count, use nrmsprop_auto. If time counts, keep sgd(")
    assert "At equal time, when sgd(momentum=0) takes 160 steps" in first
    assert first.endswith("epochs cost 2 runs.")

    switch(workload, lambda rate: optax.sgd(1e10 * rate), **job)
    assert opening()[0] == first
    assert opening()[1].startswith("Use nrmsprop_auto. At equal steps")
    assert "yours diverged on 3 of 3 seeds" in opening()[1]
    before = {path: path.read_bytes() for path in Path("out").glob("*/*.json")}
    assert switch(workload, "sgd(momentum=0)", **job).records == study.records
    assert {path: path.read_bytes() for path in Path("out").glob("*/*.json")} == before


def test_the_report_shows_how_each_leaf_was_treated():
    compare(network(), ["nrmsprop_soap"], **JOB | {"seeds": [0]})
    report = Path("out/report.md").read_text("utf-8")
    assert "| layers | (2, 3, 3) | 2 × 3 × 3; rows: whole, columns: whole |" in report
    assert re.search(r"Its state is 416 bytes\. The training step compiled in [\d.]+ s", report)


def test_frozen_weights_reach_the_loss_and_no_checkpoint(monkeypatch):
    def workload(features):
        def loss(params, batch, key, frozen):
            return jnp.square(nn.relu(batch["x"] @ frozen["features"]) @ params - batch["y"])

        return toy.line(init=lambda _: jnp.zeros(50), loss=loss, frozen={"features": features})

    def stop(config, scores):
        raise KeyboardInterrupt

    features, job = np.random.default_rng(0).normal(size=(3, 50)), JOB | {"seeds": [0]}
    monkeypatch.setattr("nrmsprop_bench.training.run.SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        compare(workload(features), ["sgd"], on_score=stop, learning_rate=0.005, **job)
    (progress,) = Path("out/checkpoints").glob("*/*/progress/metadata")
    paths = json.loads(progress.read_text())["paths"]
    assert paths == ["params", "optimizer/0/trace", "key", "step"]
    (record,) = compare(workload(features), ["sgd"], learning_rate=0.005, **job).records
    assert record.final_score("test") < 0.5 * record.scores("test")[0]
    with pytest.raises(UserError, match="workload has changed"):
        compare(workload(2 * features), ["sgd"], learning_rate=0.005, **job)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.array([1, np.nan, 1]), r"frozen\['table'\] holds a NaN"),
        (np.array([1, 1e300, 1]), r"frozen\['table'\] holds a NaN"),
        (np.ma.masked_equal([1.0, 2, 1], 2), r"frozen\['table'\] has masked values"),
        (np.array([1, 2**40, 1]), r"frozen\['table'\] holds integers"),
        (np.array([1, 1, np.nan]), None),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_frozen_weights_are_checked_as_the_data_is(value, cause):
    def loss(params, batch, key, frozen):
        # One example looks up the middle entry, and none the last.
        rare = (batch["y"] == toy.line().train["y"][77]).astype(int)
        return toy.line().loss(params, batch, key) * frozen["table"][rare]

    workload = toy.line(loss=loss, frozen={"table": value})
    with pytest.raises(UserError, match=cause) if cause else contextlib.nullcontext():
        assert compare(workload, ["sgd"], **JOB | {"seeds": [0]}).records[0].status == "finished"
