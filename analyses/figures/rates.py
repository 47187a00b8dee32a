"""Success beside the unsteered model and the controls."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from analyses.figures.canvas import COLOURS, GREY, add_legend, name_axes, panels, plain

CONDITIONS = {
    "success": ("steered", COLOURS[0], "o"),
    "unsteered": ("unsteered", GREY, "s"),
    "random": ("random control", COLOURS[4], "^"),
    "shuffled": ("shuffled control", COLOURS[3], "D"),
}


def plot_rates(trials: pd.DataFrame, label: str = "arm") -> Figure:
    """A row for each of `trials`, named by the column `label`, with 95% intervals."""
    names = [plain(name) for name in trials[label]]
    left = 0.3 + 0.068 * max(map(len, names), default=0)
    size = (max(3.2, 5.4 - left), 0.42 * len(names))
    figure, [ax] = panels(int(bool(names)), size=size, left=left, legend=1)
    entries: list[tuple[Artist, object]] = []
    for index, (column, (name, colour, marker)) in enumerate(CONDITIONS.items()):
        if trials[column].notna().any():
            y = np.arange(len(names)) + 0.18 * (index - 1.5)
            ax.hlines(y, 100 * trials[f"{column}_low"], 100 * trials[f"{column}_high"], colour, linewidth=1.2)
            entries.append((ax.plot(100 * trials[column], y, marker, color=colour, markersize=4)[0], name))
    ax.hlines(np.arange(1, len(names)) - 0.5, -2, 102, "#dddddd", linewidth=0.6)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5))
    name_axes(ax, f"{plain(' or '.join(trials['measure'].unique()))} (%)")
    add_legend(figure, entries, columns=4)
    return figure
