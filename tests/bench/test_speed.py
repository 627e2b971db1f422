"""That `speed` measures the right things. No test judges a time."""

import json
from pathlib import Path

from command import run
from nrmsprop_bench.report import speed
from nrmsprop_bench.timing import clock, matrices
from nrmsprop_bench.workloads.images import timing


def test_candidates_take_turns_at_going_first():
    calls = []
    times = clock.interleaved({name: lambda n=name: calls.append(n) for name in "abc"}, rounds=3)
    assert "".join(calls[-9:]) == "abcbcacab"
    assert [len(each) for each in times.values()] == [3, 3, 3]


def test_ratios_are_paired_within_rounds():
    assert speed.ratio([1, 20, 300], [2, 40, 600]) == "0.50 (0.50 to 0.50)"


def test_the_study_reports_the_bytes_of_each_optimizer():
    run("speed --parameters 400000 --leaves 2 --rounds 1 --updates-only --out out")
    tree = json.loads(Path("out/speed.json").read_text())["trees"]["Large leaves"]
    sizes = {name: result["state_bytes"] // 400_000 for name, result in tree["optimizers"].items()}
    assert (sizes["nrmsprop"], sizes["rprop"], sizes["optax.adam"]) == (8, 5, 8)
    assert "| nrmsprop ÷ optax.nadam |" in Path("out/report.md").read_text("utf-8")


def test_soap_is_measured_beside_muon():
    rows = speed.matrices_table(matrices.measure([(8, 8)], leaves=2, rounds=1)).rows
    states = {row[0]: float(row[3]) for row in rows}
    assert states["optax.contrib.muon"] == 0.5
    assert 1 < states["nrmsprop_soap"] < 2


def test_the_training_step_and_its_loop_are_measured():
    result = timing.measure(examples=128, rounds=2)
    assert len(result["step_seconds"]["nrmsprop-bench"]) == 2
    assert speed.step_table(result).rows[0][0] == "nrmsprop-bench"
    result |= {"epoch_seconds": 8.0, "loop_seconds": 2.0, "checkpoint_seconds": 0.4}
    assert [row[2] for row in speed.loop_table(result).rows[1:]] == ["25.0%", "5.0%"]
