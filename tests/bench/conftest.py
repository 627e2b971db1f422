import sys

import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pages import ROOT

# For the experiments. It comes last, so that the installed packages are the ones that are tested.
sys.path.append(str(ROOT))


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test touches the user's cache or writes into the checkout."""
    monkeypatch.setenv("NRMSPROP_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def figures_without_margins(request, monkeypatch):
    """Every figure is drawn, but fitting its margins is slow."""
    if not request.node.get_closest_marker("fitted_margins"):
        monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *_: None)


@pytest.fixture
def one_finalist(monkeypatch):
    """As in the releases that wrote the earlier formats, whose studies then lack no run."""
    monkeypatch.setattr("nrmsprop_bench.judging.winners.FINALISTS", 1)


@pytest.fixture(scope="session")
def results():
    """The published studies, as folders."""
    from benchmarks.experiments import published

    with published.unpacked() as folder:
        yield folder
