"""Source language by target language."""

from itertools import combinations
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from analyses.competence import FEW_GROUPS, MARKS, UNINFORMATIVE, cell_doubts
from analyses.figures.canvas import SMALL, add_legend, ink_on, line_style, name_axes, panels, plain
from steering.errors import SteeringError


class Measure(NamedTuple):
    title: str
    scale: float
    format: str
    signed: bool


MEASURES = {
    "success": Measure("Success (%)", 100, ".0f", False),
    "gain_unsteered": Measure("Gain over unsteered (points)", 100, "+.0f", True),
    "relative": Measure("Gain as a share of the target's own vector's (%)", 100, ".0f", True),
    "nats_change": Measure("Change in nats for each aligned sentence", 1, "+.2f", True),
    "perplexity_change": Measure("Change in perplexity, the paper's measure", 1, "+.3g", True),
    "drift": Measure("Texts that drift into another language (%)", 100, ".0f", False),
    "unsteered": Measure("Unsteered success (%)", 100, ".0f", False),
    "competence": Measure("Unsteered competence (%)", 100, ".0f", False),
}
LEGENDS = {
    UNINFORMATIVE: "uninformative: the unsteered model fails there",
    FEW_GROUPS: "too few groups to show that the unsteered model can do it",
}
HATCHED: dict[str, Any] = {"facecolor": "#f2f2f2", "edgecolor": "#cccccc", "hatch": "///", "linewidth": 0}


def plot_transfer(matrix: xr.Dataset, measure: str = "success") -> Figure:
    """A matrix for each method of `Results.transfer[task]`, or of a slice of it, on one colour scale."""
    if measure not in MEASURES or measure not in matrix:
        known = ", ".join(name for name in MEASURES if name in matrix)
        raise SteeringError(f"This matrix has no measure {measure!r}. Choose from: {known}.")
    matrix, shown = _with_dims(matrix), MEASURES[measure]
    matrix = matrix.assign(doubt=cell_doubts(matrix))
    doubts = [doubt for doubt in LEGENDS if (matrix["doubt"] == doubt).any()]
    size = (0.74 * max(matrix.sizes["target"], 3), 0.46 * max(matrix.sizes["source"], 2))
    figure, axes = panels(matrix.sizes["method"], size=size, left=0.6, legend=1 + len(doubts))
    # Uninformative cells have no colour, so they must not set the scale.
    values = np.abs(shown.scale * matrix[measure].where(matrix["doubt"] != UNINFORMATIVE).to_numpy())
    reach = values[np.isfinite(values)].max(initial=0) or 1
    norm = Normalize(-reach, reach) if shown.signed else Normalize(0, 100)
    colours = mpl.colormaps["PuOr" if shown.signed else "Blues"]
    for index, ax in enumerate(axes):
        one = matrix.isel(method=index)
        _cells(ax, one, measure, colours, norm)
        name_axes(ax, "Target language", "Source language", plain(one["method"].item(), 40))
    entries: list[tuple[Artist, object]] = [(Patch(facecolor=colours(0.75)), shown.title)]
    for doubt in doubts:
        patch = Patch(**HATCHED, visible=doubt == UNINFORMATIVE)
        entries.append((patch, f"{MARKS[doubt]} {LEGENDS[doubt]}"))
    add_legend(figure, entries)
    return figure


def plot_language_cosines(matrix: xr.Dataset) -> Figure:
    """The cosine between each two languages' vectors, by layer."""
    matrix = _with_dims(matrix)
    pairs = _language_pairs(matrix)
    figure, axes = panels(matrix.sizes["method"] * bool(pairs), legend=-(-len(pairs) // 3))
    for index, ax in enumerate(axes):
        cosine = matrix["cosine"].isel(method=index)
        lines = [
            ax.plot(cosine["vector_layer"], cosine.sel(source=a, target=b), **line_style(number))[0]
            for number, (a, b) in enumerate(pairs)
        ]
        ax.set_ylim(min(-0.05, float(matrix["cosine"].fillna(0).min()) - 0.05), 1.05)
        name_axes(ax, "Layer", "Cosine", plain(cosine["method"].item(), 40))
    add_legend(figure, [(line, f"{a} and {b}") for line, (a, b) in zip(lines, pairs, strict=True)], columns=3)
    return figure


def _language_pairs(matrix: xr.Dataset) -> list[tuple[str, str]]:
    sources, targets = list(matrix["source"].values), list(matrix["target"].values)
    pairs = combinations(dict.fromkeys([*sources, *targets]), 2)
    ordered = ((a, b) if b in targets else (b, a) for a, b in pairs)
    return [(a, b) for a, b in ordered if a in sources and b in targets]


def _with_dims(matrix: xr.Dataset) -> xr.Dataset:
    dims = ("method", "source", "target")
    return matrix.expand_dims([dim for dim in dims if dim not in matrix.dims]).transpose(*dims, ...)


def _cells(ax: Axes, matrix: xr.Dataset, measure: str, colours: Colormap, norm: Normalize) -> None:
    shown = MEASURES[measure]
    value, low, high = (
        shown.scale * matrix.get(name, np.nan * matrix[measure]).to_numpy()
        for name in (measure, f"{measure}_low", f"{measure}_high")
    )
    doubts = matrix["doubt"].to_numpy()
    uninformative = doubts == UNINFORMATIVE
    overflowed = (matrix.get("not_finite", 0 * matrix["n"]) > 0).to_numpy()
    for row, column in np.ndindex(value.shape):
        at = row, column
        colour = colours(norm(value[at])) if np.isfinite(value[at]) else (1.0, 1.0, 1.0)
        style = HATCHED if uninformative[at] else {"facecolor": colour, "edgecolor": "white"}
        ax.add_artist(Rectangle((column - 0.5, row - 0.5), 1, 1, **style))
        text: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "color": "black" if uninformative[at] else ink_on(colour),
        }
        label = f"{value[at]:{shown.format}}"
        if not np.isfinite(value[at]):
            label = "not finite" if overflowed[at] else "–"
        spread = np.isfinite(low[at])
        ax.text(
            column,
            row - 0.15 * spread,
            f"{label} {MARKS.get(str(doubts[at]), '')}".strip(),
            fontsize=9,
            **text,
        )
        if spread:
            ends = (f"{end[at]:{shown.format.lstrip('+')}}" for end in (low, high))
            ax.text(column, row + 0.22, ", ".join(ends).join("[]"), fontsize=SMALL - 1.5, **text)
    ax.set_xticks(range(value.shape[1]), [plain(name, 10) for name in matrix["target"].values])
    ax.set_yticks(range(value.shape[0]), [plain(name, 6) for name in matrix["source"].values])
    ax.set(xlim=(-0.5, value.shape[1] - 0.5), ylim=(value.shape[0] - 0.5, -0.5))
    ax.spines[:].set_visible(False)
