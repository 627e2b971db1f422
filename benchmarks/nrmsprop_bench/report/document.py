"""A Markdown report and its figures. Whatever text goes in stays text."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

from nrmsprop_bench.disk import files, output

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes help in print.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_DASHES = ["-", "--", "-.", ":"] * 2
_STYLE: dict[str, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=_COLOURS) + cycler(linestyle=_DASHES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "lines.markersize": 4,
}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [map(escape, self.header), ["---"] * len(self.header)]
        lines += [map(escape, row) for row in self.rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape(text: str) -> str:
    """Makes text inert in Markdown, in HTML and in GitHub's maths."""
    text = re.sub(r"[\x00-\x1f\x85\u2028\u2029]", " ", text)
    text = re.sub(r"[\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return re.sub(r"[&<>$~]", lambda match: f"&#{ord(match[0])};", text)


def figure_text(text: str, longest: int = 32) -> str:
    """Shortens text for a figure, and keeps Matplotlib from reading it as maths."""
    text = " ".join(text.split())
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The tables have the full names.
        figure = Figure((width, height), dpi=160, layout="constrained")
        yield figure
        with files.atomic_file(path) as file:
            figure.savefig(file, format="png")


class Document:
    def __init__(self, path: Path, title: str) -> None:
        self._path = path
        self._blocks = [f"# {escape(title)}"]

    def heading(self, text: str) -> None:
        self._blocks.append(f"## {escape(text)}")

    def text(self, text: str) -> None:
        self._blocks.append(escape(text))

    def code(self, python: str) -> None:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", python)))
        self._blocks.append(f"{fence}python\n{python}\n{fence}")

    def link(self, text: str, file: str) -> None:
        self._blocks.append(f"[{escape(text)}]({file})")

    def table(self, table: Table) -> None:
        self._blocks.append(table.markdown())

    @contextmanager
    def figure(self, name: str, caption: str, width: float, height: float) -> Iterator[Figure]:
        assert name in output.FIGURES  # A folder in which a user's file has that name is refused.
        with drawing(self._path.with_name(f"{name}.png"), width, height) as figure:
            yield figure
        self._blocks.append(f"![{escape(caption)}]({name}.png)\n\n{escape(caption)}")

    def save(self) -> None:
        files.write_text(self._path, "\n\n".join(self._blocks) + "\n")


def legend_above(figure: Figure, axes: Any, columns: int = 4) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=columns)


def _precision(about: dict[str, Any]) -> str:
    setting = about.get("matmul_precision")
    if setting == "default":
        setting += (
            " (float32)" if about["device_kind"] == "cpu" else " (TF32 or bf16, if it has them)"
        )
    return f", and matrix products at the precision {setting}" if setting else ""


def machines(environments: Sequence[dict[str, Any]]) -> str:
    """A sentence for each distinct set-up."""
    sentences = {
        f"Run on {about['device_count']} × {about['device_kind']} "
        f"({about['processor']}, {about['cores']} core{'s' * (about['cores'] != 1)}) with "
        + ", ".join(f"{name} {version}" for name, version in about["versions"].items())
        + _precision(about)
        + "."
        for about in environments
    }
    peak = max(about.get("peak_device_memory_bytes") or 0 for about in environments)
    memory = [f"A device held at most {peak / 1e9:.2f} GB."] if peak else []
    return " ".join(sorted(sentences) + memory)
