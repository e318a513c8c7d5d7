"""One picture of the side-by-side figures."""

import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(panels: Mapping[str, Mapping[str, Sequence[float]]], path: Path) -> None:
    """For each panel, a bar at each system's median and a line over its range."""
    lines = math.ceil(len(panels) / 2)
    figure = Figure(figsize=(11, 2.9 * lines), layout="constrained")
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, 2, number)
        for place, (name, values) in enumerate(rows.items()):
            median = statistics.median(values)
            axes.barh(place, median, color="#1f6feb" if name.startswith("Tickover") else "#aab2bd")
            axes.plot([min(values), max(values)], [place, place], color="#24292f", linewidth=1)
            label = f"{median:,.0f}" if median >= 10 else f"{median:.2g}"
            axes.annotate(label, (max(values), place), (4, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set_title(title, fontsize=10, loc="left")
        axes.set_xticks([])
        axes.margins(x=0.18)
        axes.tick_params(length=0)
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tickover"}):
        figure.savefig(path, bbox_inches="tight", metadata={"Date": None, "Creator": None})
