"""The main job, and what a user's mistakes look like."""

import re
from pathlib import Path

import numpy as np
import pytest

from command import SMALL, figures, finish, record, run, start
from nrmsprop_bench.errors import UserError


@pytest.mark.fitted_margins
def test_the_main_job_learns_digits_and_reports(capsys):
    run("compare --seeds 0 --epochs 12 --out out")
    for optimizer in ("nrmsprop", "adam", "rmsprop"):
        stored = record("out", f"{optimizer}-seed0")
        assert (stored["format"], stored["status"], len(stored["epochs"])) == (4, "finished", 12)
        assert stored["environment"]["device_count"] == 4
        confusion, accuracy = np.array(stored["confusion"]), stored["epochs"][-1]["test_accuracy"]
        assert accuracy > 0.94
        assert confusion.sum() == stored["examples"]["test"] == 359
        assert np.trace(confusion) / confusion.sum() == pytest.approx(accuracy)
    report = Path("out/report.md").read_text("utf-8")
    assert f"| rmsprop | 1 | {100 * accuracy:.2f} |" in report
    images = re.findall(r"\]\((\w+\.png)\)", report)
    assert images == ["curves.png", "confusion.png"]
    assert all(Path("out", name).read_bytes().startswith(b"\x89PNG") for name in images)
    printed = capsys.readouterr().out
    assert f"{100 * accuracy:.2f}" in printed
    assert "\x1b" not in printed

    Path("out/report.md").unlink()
    run("report out")
    assert Path("out/report.md").read_text("utf-8") == report


def test_own_optimizers_share_weights_and_batches_and_may_diverge():
    Path("mine.py").write_text(
        "import optax\nsame = optax.adam\ndef wild(rate):\n    return optax.sgd(1e30)\n"
    )
    run(f"compare {SMALL} --optimizers mine:wild mine:same adam --out out")
    wild = record("out", "mine%3Awild-seed0")
    assert (wild["status"], wild["confusion"]) == ("diverged", None)
    assert figures(record("out", "mine%3Asame-seed0")) == figures(record("out", "adam-seed0"))
    assert "1 (1 diverged)" in Path("out/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare --optimizers adma", "Unknown optimizer 'adma'.*nrmsprop, .*adam, "),
        ("compare --optimizers nowhere:f", "Cannot import optimizer 'nowhere:f'"),
        ("compare --optimizers math:sqrt", "not an optax.GradientTransformation"),
        ("compare --optimizers adam adam", "lists adam more than once"),
        ("compare --optimizers optax:lbfgs", "optax:lbfgs cannot take a step.*value_fn"),
        ("compare --optimizers 'adam(0.1)'", "by name and as a literal"),
        ("compare --optimizers 'adam(b1=print(1))'", "by name and as a literal"),
        ("compare --optimizers 'adam(b1=0.5)(b2=0.5)'", "by name and as a literal"),
        ("compare --optimizers 'adam(beta=0.5)'", r"adam\(beta=0.5\).*beta"),
        ("compare --optimizers 'nrmsprop(b2=2)'", r"b2 must be in \[0, 1\)"),
        ("compare --optimizers 'adamw(weight_decay=1)'", "Pass it as --weight-decay"),
        ("compare --batch-size 4000000000", "A batch would take .*--batch-size"),
        ("compare --steps 3 --epochs 3", "either --steps or --epochs"),
        ("compare --steps 4000000000", "2,147,483,647 steps at most"),
        ("compare --model mine:Net", "--workload module:function"),
        ("compare --workload mpl", "Unknown workload 'mpl'.*physics"),
        ("compare --workload os:getcwd", "returned str, not a Workload"),
        ("compare --workload physics --augment", "--augment does not go with --workload"),
        ("compare --dataset shakespeare --model cnn", "For text, use --model gpt"),
        ("patterns --epochs 100000000000", "fewer --epochs"),
        ("compare --model cn", "Unknown model 'cn'.*mlp, cnn"),
        ("compare --model 3c3d", "at least 9×9"),
        ("compare --dataset mnist", "Unknown data set 'mnist'.*fashion_mnist"),
        ("compare --dataset cifar10 --data-dir nowhere", "nowhere does not exist"),
        ("compare --epochs 0", "--epochs must be above 0"),
        ("compare --learning-rate nan", "--learning-rate must be above 0"),
        ("compare --seeds -1", "--seeds must be from 0"),
        ("compare --devices 5", "--devices must be from 1 to 4"),
        ("compare --batch-size 30", "does not divide among 4 devices. Use 32"),
        ("compare --hosts 2", "--coordinator, --hosts and --host-index together"),
        ("tune --trials 0", "--trials must be above 0"),
        ("tune --epochs 2 --short-epochs 2", "below --epochs"),
        ("patterns --label-column y", "need --data"),
        ("speed --parameters 1000000000000", "would take .* GB"),
        ("report nowhere", "not a folder"),
        ("report .", "has no study.json"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        run(arguments)


def test_an_optimizer_takes_literal_arguments_and_may_hold_a_key():
    Path("mine2.py").write_text("import optax\nfast = lambda rate: optax.adam(rate, b1=0.5)\n")
    run(f"compare {SMALL} --optimizers 'adam(b1=0.5)' mine2:fast optax:noisy_sgd --out out")
    assert figures(record("out", "adam%28b1%3D0.5%29-seed0")) == figures(
        record("out", "mine2%3Afast-seed0")
    )
    assert record("out", "optax%3Anoisy_sgd-seed0")["status"] == "finished"


@pytest.mark.parametrize("name", ["curves.png", "study.json", "classes.md", "optuna.log"])
@pytest.mark.parametrize("study", ["compare", "tune", "patterns", "speed --parameters 9"])
def test_a_folder_with_a_user_s_own_file_is_left_as_it_is(study, name):
    Path("out").mkdir()
    Path("out", name).write_text('{"mine": 1}')
    with pytest.raises(UserError, match=f"holds {name}, which a study would overwrite"):
        run(f"{study} --out out")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {name: '{"mine": 1}'}


def test_a_tilde_is_the_home_folder_and_a_narrow_console_escapes(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    status, text = finish(start(f"compare {SMALL} --optimizers sgd --out '~/猫'"))
    assert status == 0, text
    assert r"\u732b" in text
    assert record("home/猫", "sgd-seed0")["status"] == "finished"
    assert not Path("~").exists()
    run("report '~/猫'")


def test_a_missing_extra_names_the_install_command_without_a_traceback():
    status, text = finish(start("compare", "import sys; sys.modules['tyro'] = None"))
    assert status == 1
    assert 'pip install ".[bench]"' in text
    assert "Traceback" not in text
