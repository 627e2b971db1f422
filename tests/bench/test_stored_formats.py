"""What users have stored in format 1 must go on opening. A change here needs a migration."""

import runpy
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import nrmsprop_optax as ours
from nrmsprop_bench import records
from nrmsprop_bench.studies import trial_queue
from nrmsprop_bench.training.steps import TrainState

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
MOMENTS = "count:int32 mu:float32 nu:float32"


@pytest.mark.parametrize(
    ("optimizer", "layout", "length"),
    [
        (ours.nrmsprop(), MOMENTS, 2),
        (ours.nrmspropw(), MOMENTS, 3),
        (ours.nrmsprop_as_printed(), MOMENTS, 2),
        (ours.rprop(variant="irprop+"), "step_sizes:float32 signs:int8 last_value:float32", 2),
        (
            ours.minibatch_rprop(),
            "position:int32 step_sizes:float32 mean:float32 votes:int16 signs:int8",
            2,
        ),
        (
            ours.nrmsprop_soap(max_side=2),
            "moments/count:int32 moments/mu:float32 moments/nu:float32 "
            "eigenbases/0/covariances/1:float32 eigenbases/0/bases/1:float32 since_refresh:int32",
            3,
        ),
    ],
)
def test_optimizer_states_keep_their_layout(optimizer, layout, length):
    state = optimizer.init(jnp.ones((3, 2)))
    assert len(state) == length
    assert layout.split() == [
        f"{jax.tree_util.keystr(path, simple=True, separator='/')}:{leaf.dtype}"
        for path, leaf in jax.tree.leaves_with_path(state[0])
    ]


def test_checkpoints_keep_their_names():
    assert TrainState._fields == ("params", "batch_stats", "optimizer", "key")


def test_a_stored_tuning_study_opens_whole():
    study = BENCHMARKS / "results/tune/autoencoder"
    shutil.copy(study / "optuna.log", ".")
    storage = trial_queue.open_storage(None, Path())
    names = [each.study_name for each in storage.get_all_studies()]
    for folder, name in zip(("trials", "runs"), names, strict=True):
        stored = {path.stem: records.read_record(path) for path in (study / folder).glob("*.json")}
        configs = {run: record.config for run, record in stored.items()}
        queue = trial_queue.TrialQueue(storage, name, maximise=False)
        assert stored
        assert queue.finish(configs, train=None, on_stored=lambda *_: None) == stored


def test_the_docs_show_what_the_stored_records_hold(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    script = runpy.run_path(str(BENCHMARKS / "update_docs.py"))
    for page in script["PAGES"]:
        text = page.read_text("utf-8")
        assert script["with_current_tables"](text) == text, "Run benchmarks/update_docs.py"
