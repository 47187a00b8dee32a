"""How a setting was chosen on the dev split."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analyses.figures.canvas import COLOURS, SMALL, add_legend, log_if_wide, name_axes, panels, plain
from steering.errors import SteeringError

Style = dict[str, Any]
CHOICES: dict[str, tuple[str, Style]] = {
    "chosen": ("our choice", {"marker": "*", "ms": 11, "mfc": COLOURS[1], "mec": "white", "mew": 0.6}),
    "paper_choice": (
        "the paper's rule: highest success",
        {"marker": "s", "ms": 12, "mfc": "none", "mec": COLOURS[4], "mew": 1.6},
    ),
}
OVER_BUDGET: Style = {"marker": "x", "ms": 5.5, "color": "#999999"}
EARLY: Style = {"marker": "o", "ms": 3.5, "mfc": "none", "mec": "#999999"}
LATE: Style = {"marker": "o", "ms": 5, "mfc": COLOURS[0], "mec": "white", "mew": 0.9}


def plot_search(search: pd.DataFrame) -> Figure:
    """One arm's rows of `Results.search`: a heat map for each positions mode, and the trade-off."""
    if search.empty or search["arm"].nunique() != 1:
        raise SteeringError('A search is plotted for one arm. Select it: search[search["arm"] == ...].')
    modes = list(search["positions"].unique())
    columns = 2 if len(modes) == 3 else 3
    figure, (*maps, trade_off) = panels(len(modes) + 1, columns=columns, left=0.95, legend=3)
    # Items without two continuations have no margins.
    shade = "preference" if search["preference"].notna().any() else "success"
    title = "Positive margins" if shade == "preference" else "Success, last round"
    for ax, mode in zip(maps, modes, strict=True):
        cells = search[search["positions"] == mode].assign(shade=search[shade])
        _heat_map(ax, cells, sorted(search["layer"].unique()), sorted(search["strength"].unique()))
        name_axes(ax, "Layer", "Strength", f"{title} (%), positions: {plain(mode)}")
    _trade_off(trade_off, search)
    marks = [
        *CHOICES.values(),
        ("over the perplexity budget", OVER_BUDGET),
        ("success measured on all dev items", LATE),
        ("left the race: its share of positive margins", EARLY),
    ]
    entries: list[tuple[Artist, object]] = [(Line2D([], [], ls="", **style), name) for name, style in marks]
    add_legend(figure, entries, columns=2)
    return figure


def _heat_map(ax: Axes, cells: pd.DataFrame, layers: list[float], strengths: list[float]) -> None:
    x, y = np.searchsorted(layers, cells["layer"]), np.searchsorted(strengths, cells["strength"])
    values = np.full((len(strengths), len(layers)), np.nan)
    values[y, x] = 100 * cells["shade"]
    edges = np.arange(len(layers) + 1) - 0.5, np.arange(len(strengths) + 1) - 0.5
    ax.pcolormesh(*edges, values, cmap=mpl.colormaps["Blues"], norm=Normalize(0, 100))
    _scale(ax)
    step = -(-len(layers) // 10)
    ax.set_xticks(range(0, len(layers), step), [f"{layer:g}" for layer in layers[::step]])
    ax.set_yticks(range(len(strengths)), [f"{strength:g}" for strength in strengths])
    marks = [(cells["success"].notna(), LATE), (~cells["within_budget"].astype(bool), OVER_BUDGET)]
    for where, style in [
        *marks,
        *((cells[name].astype(bool), style) for name, (_, style) in CHOICES.items()),
    ]:
        ax.plot(x[where], y[where], ls="", clip_on=False, **style)


def _scale(ax: Axes) -> None:
    """A colour bar drawn in the map's own axes, since separate axes would double the figure's time."""
    ax.bar(
        1.04, 0.1, 0.035, np.arange(10) / 10, color=mpl.colormaps["Blues"](np.linspace(0, 1, 10)),
        transform=ax.transAxes, clip_on=False,
    )  # fmt: skip
    for height, label in ((-0.04, "0"), (1.04, "100")):
        ax.text(1.04, height, label, fontsize=SMALL - 1, ha="center", va="center", transform=ax.transAxes)


def _trade_off(ax: Axes, search: pd.DataFrame) -> None:
    late = search["success"].notna()
    x, y = search["perplexity_ratio"], 100 * search["success"].fillna(search["preference"])
    chosen = [(search[name].astype(bool), style) for name, (_, style) in CHOICES.items()]
    over = ~search["within_budget"].astype(bool)
    for where, style in [(~late & ~over, EARLY), (late, LATE), (over, OVER_BUDGET), *chosen]:
        ax.plot(x[where], y[where], ls="", **style)
    ax.set_ylim(-6, 106)
    log_if_wide(ax, "x", x)
    measure = "Success or positive margins (%)" if y[~late].notna().any() else "Success (%)"
    hidden = int((~np.isfinite(x) | ~np.isfinite(y)).sum())
    title = "Trade-off" + f" ({hidden} cells have no figure to show)" * bool(hidden)
    name_axes(ax, "Perplexity, times unsteered", measure, title)
