"""That `speed` measures the right things. No test judges a time."""

import jax
import jax.numpy as jnp
import pytest

import toy
from command import run
from nrmsprop_bench import UserError
from nrmsprop_bench.report import speed, speed_beside_muon
from nrmsprop_bench.timing import clock, kernels, matrices, networks, training


def test_candidates_take_turns_at_going_first():
    calls = []
    times = clock.interleaved({name: lambda n=name: calls.append(n) for name in "abc"}, rounds=3)
    assert "".join(calls[-9:]) == "abcbcacab"
    assert [len(each) for each in times.values()] == [3, 3, 3]


def test_ratios_are_paired_within_rounds():
    assert speed.ratio([1, 20, 300], [2, 40, 600]) == "0.50"


def test_ours_are_measured_beside_muon(monkeypatch):
    monkeypatch.setattr(matrices, "TWINS", [(8, 4)] * 2)
    monkeypatch.setattr(matrices, "DISTINCT_SHAPES", [(4,)])
    monkeypatch.setattr(matrices, "TABLE", [(4,)])
    measured = matrices.measure_all({"small": [(2, 8, 8)]}, leaves=0, rounds=1)
    small, _, sharded = measured["updates"].values()
    assert [small[name]["waits"] for name in ("optax.contrib.muon", "nrmsprop_soap")] == [
        0,
        pytest.approx(1.21),
    ]
    assert sharded["optax.adamw"]["bytes"] < small["optax.adamw"]["bytes"] / 4
    assert speed_beside_muon.updates_table(measured).rows[1][5] == "0.52"


def test_a_whole_step_is_timed_late_in_a_run(monkeypatch):
    ages, advance = set(), training.Run.advance

    def noting(run, state, stream, count):
        optimizer = run.steps.packing.unpack(state).optimizer
        ages.add((int(optimizer.age[0]), count) if hasattr(optimizer, "age") else None)
        return advance(run, state, stream, count)

    monkeypatch.setattr(training.Run, "advance", noting)
    times = training.measure(toy.line(), rounds=2, steps=1)
    assert ages == {None, (10_000, 1), (10_001, 10), (10_011, 10)}
    assert speed_beside_muon.steps_table({"steps": {"toy": times}}).rows[0][3] == "1.00"


def test_kernels_and_bytes_are_counted_through_loops_and_branches():
    def work(function):
        program = jax.jit(function, donate_argnums=0).lower(jnp.ones(1000)).compile().as_text()
        return kernels.count(program, branch_share=0.1)

    def branch(x):
        return jax.lax.while_loop(lambda c: c[0], lambda c: (False, jnp.sin(c[1])), (x[0] > 0, x))[
            1
        ]

    assert work(lambda x: jnp.sin(x) + 1) == (1, 8000, 0)
    loop = work(lambda x: jax.lax.fori_loop(0, 7, lambda _, x: jnp.sin(x), x))
    assert (loop.bytes, loop.waits) == (pytest.approx(7 * 8000, rel=0.01), 0)
    assert work(branch)[1:] == (pytest.approx(800, rel=0.05), 1.1)


def test_cublas_s_scratch_space_is_no_traffic_and_equal_products_are_tuned_once():
    def product(name, operands):
        result = "(f32[4,4]{1,0}, s8[999]{0})"
        return f'  %{name} = {result} custom-call({operands}), custom_call_target="__cublas$gemm"\n'

    inputs = "  %a = f32[4,4]{1,0} parameter(0)\n  %b = f32[4,8]{1,0} parameter(1)\n"
    products = product("c", "%a, %a") + product("d", "%a, %a") + product("e", "%b, %b")
    program = f"ENTRY %main () -> () {{\n{inputs}{products}}}"
    assert kernels.count(program, 0.1) == (3, 4 * (3 * 16 + 4 * 16 + 2 * 32), 0)
    assert kernels.distinct_products(program) == 2


def test_counting_for_an_h100_names_its_extra(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(UserError, match=r"\[h100\]"):
        run("h100")


def test_a_study_in_format_2_still_reports_muon():
    times = {"optax.adam": [0.007], "optax.contrib.muon": [0.8]}
    sizes = {"optax.adam": 8, "optax.contrib.muon": 4}
    old = {"seconds": times, "state_bytes": sizes, "leaves": 2, "compile_seconds": times}
    rows = speed_beside_muon.updates_table(speed_beside_muon.part_of({"matrices": old})).rows
    assert rows[1][1:] == ["optax.contrib.muon", "800.00", "114.29", "1.00", "0.50", "–"]


def test_the_training_step_and_its_loop_are_measured():
    result = networks.measure(examples=128, rounds=2)
    assert len(result["step_seconds"]["nrmsprop-bench"]) == 2
    assert speed.step_table(result).rows[0][0] == "nrmsprop-bench"
    result |= {"epoch_seconds": 8.0, "loop_seconds": 2.0, "checkpoint_seconds": 0.4}
    assert [row[2] for row in speed.loop_table(result).rows[1:]] == ["25.0%", "5.0%"]
