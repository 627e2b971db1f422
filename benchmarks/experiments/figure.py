"""The suite in one figure: our test score over each tuned rival's."""

from pathlib import Path

from nrmsprop_bench.report.document import drawing

from .tables import AUTO, HELD_OUT, Studies, in_study

_RIVALS = {"muon": "tuned Muon", "nadamw": "tuned AdamW"}
_RANGES = {"muon": (0.8, 1.25), "nadamw": (0.5, 1.1)}


def draw(named: Studies, path: Path) -> None:
    with drawing(path, 9, 4.4) as figure:
        grid = figure.subplots(1, len(_RIVALS), sharey=True)
        for axes, (rival, title) in zip(grid, _RIVALS.items(), strict=True):
            low, high = _RANGES[rival]
            for row, (name, study) in enumerate(named.items()):
                if not (gap := study.verdict(AUTO, in_study(study, rival)).gap):
                    continue
                fill = "C0" if name in HELD_OUT else "white"
                axes.plot(gap.bounds, [row, row], "C0-")
                mark = "<" if gap.mean < low else ">" if gap.mean > high else "o"
                place = min(max(gap.mean, low), high)
                axes.plot(
                    place, row, f"C0{mark}", markerfacecolor=fill, markersize=6, clip_on=False
                )
            axes.axvline(1, color="black", linewidth=0.8)
            axes.set(xlim=(low, high), xlabel=f"Test loss over that of {title}; lower is better")
        grid[0].set_yticks(range(len(named)), list(named))
        grid[0].invert_yaxis()
        figure.suptitle(
            "nrmsprop_auto, untuned. Filled marks are held out, and lines are intervals."
        )
