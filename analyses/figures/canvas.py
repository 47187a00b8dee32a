"""What every figure shares: colours, layout, labels that stay text, and saving."""

import io
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from steering.atomic import refuse_overwrite, replacing
from steering.errors import SteeringError

# Okabe and Ito's palette, which stays distinct under colour blindness. Markers repeat the distinction.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP"
GREY = "#666666"
SMALL = 8
LEGEND_LINE = 0.19
NARROWEST = 3.7
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class TextFigure(Figure):
    """A Figure that a notebook shows as SVG, so that the browser's fonts draw Chinese and Japanese."""

    def _repr_html_(self) -> str:
        return "<svg" + as_svg(self).partition("<svg")[2]


def panels(
    count: int,
    *,
    columns: int = 3,
    size: tuple[float, float] = (2.7, 2.1),
    left: float = 0.75,
    legend: int = 0,
) -> tuple[Figure, list[Axes]]:
    """`count` axes of `size` inches, with `left` inches before each and room for `legend` lines below.

    Margins are fixed, since automatic layout takes most of a figure's time.
    """
    if not count:
        raise SteeringError("There is nothing to plot. Check the selection.")
    columns = min(columns, count)
    rows = -(-count // columns)
    step_x, step_y = size[0] + left, size[1] + 0.95
    width, height = (
        max(columns * step_x + 0.2, NARROWEST),
        rows * step_y + legend * LEGEND_LINE + 0.1 * bool(legend),
    )
    figure = TextFigure(figsize=(width, height))
    axes = []
    for row, column in (divmod(index, columns) for index in range(count)):
        x, y = column * step_x + left, height - row * step_y - 0.42 - size[1]
        ax = figure.add_axes((x / width, y / height, size[0] / width, size[1] / height))
        ax.tick_params(labelsize=SMALL, length=2)
        ax.spines[["top", "right"]].set_visible(False)
        axes.append(ax)
    return figure, axes


def plain(text: object, limit: int = 70) -> str:
    """A label that matplotlib will not read as mathematics. A long one loses its middle."""
    label = NOT_IN_XML.sub("\ufffd", " ".join(str(text).split()))
    if len(label) > limit:
        label = f"{label[: limit // 2]}…{label[-(limit // 2) :]}"
    return label.replace("$", r"\$")


def name_axes(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)
    # A fixed height spares matplotlib a search for room.
    ax.set_title(title, fontsize=9, loc="left", y=1.0)
    if x == "Layer" and isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def line_style(index: int) -> dict[str, Any]:
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.3}


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, object]], columns: int = 1) -> None:
    handles, labels = [handle for handle, _ in entries], [plain(label, 90) for _, label in entries]
    # A legend is never cut: in a narrow figure its type shrinks instead.
    longest = max(map(len, labels), default=0) if columns == 1 else 0
    size = min(SMALL, 72 * figure.get_figwidth() / (0.56 * longest + 5))
    figure.legend(handles, labels, loc="lower left", ncols=columns, fontsize=size, frameon=False)


def log_if_wide(ax: Axes, axis: str, values: Any) -> None:
    """One ruined setting's perplexity would flatten all the others on a linear axis."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite) & (finite > 0)]
    if finite.size and finite.max() > 10 * finite.min():
        ax.set(**{f"{axis}scale": "log"})
        ticks = ax.xaxis if axis == "x" else ax.yaxis
        if finite.max() < 100 * finite.min():
            ticks.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ticks.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ticks.set_minor_formatter(NullFormatter())


def ink_on(colour: Sequence[float]) -> str:
    return "black" if np.dot(colour[:3], (0.299, 0.587, 0.114)) > 0.5 else "white"


def as_svg(figure: Figure) -> str:
    """Text stays text, so that the viewer's fonts draw what matplotlib's lack."""
    text = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "steer"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def save_figure(figure: Figure, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write .svg, .pdf or .png. The last two need a matplotlib font for any Chinese or Japanese."""
    path = Path(path)
    if path.suffix not in (".svg", ".pdf", ".png"):
        raise SteeringError(f"{path} is not a figure's name. End it with .svg, .pdf or .png.")
    refuse_overwrite(path, overwrite)
    with replacing(path) as scratch:
        if path.suffix == ".svg":
            scratch.write_text(as_svg(figure), encoding="utf-8")
        else:
            figure.savefig(scratch, dpi=200)
    return path
