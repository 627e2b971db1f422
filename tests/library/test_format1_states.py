"""Optimizer states that format 1's release saved with Orbax open, and train on."""

import runpy

import chex
import numpy as np
import orbax.checkpoint as ocp
import pytest

from pages import ROOT

FIXTURES = ROOT / "tests/format1"
MADE = runpy.run_path(str(FIXTURES / "make.py"))
EARLIER_DEFAULTS = {
    **{name: {"bounded": False} for name in ("nrmsprop", "nrmspropw", "scale_by_nrmsprop")},
    "nrmsprop_soap": {"bounded": False, "weight_decay": 1e-4},
}


@pytest.mark.parametrize("name", MADE["OPTIMIZERS"])
def test_the_next_update_is_the_one_that_its_release_made(name):
    optimizer = MADE["OPTIMIZERS"][name](**EARLIER_DEFAULTS.get(name, {}))
    params = MADE["draw"](0)
    with ocp.StandardCheckpointer() as checkpointer:
        state = checkpointer.restore(FIXTURES / "states" / name, optimizer.init(params))
    update, _ = optimizer.update(MADE["draw"](MADE["STEPS"] + 1), state, params, value=5.0)
    expected = dict(np.load(FIXTURES / "states" / f"{name}-next-update.npz"))
    chex.assert_trees_all_close(update, expected, rtol=1e-3, atol=1e-6)
