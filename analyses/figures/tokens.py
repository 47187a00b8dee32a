"""Where a vector fires, token by token."""

import unicodedata

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analyses.figures.canvas import SMALL, add_legend, ink_on, panels, plain
from steering.errors import SteeringError

LINE = 92
"""In characters of a monospaced font."""
REACH = 4
"""Standard deviations at the ends of the colour scale, which all figures share."""


def plot_projections(projections: pd.DataFrame) -> Figure:
    """One trial's rows of `Results.projections`: each token, coloured by its standardized projection."""
    if projections.empty or projections["trial"].nunique() != 1:
        raise SteeringError('Projections are plotted for one trial. Select it by the column "trial".')
    colours, norm = mpl.colormaps["PuOr"], Normalize(-REACH, REACH)
    headings, boxes, y = [], [], 0.0
    for (concept, kind), texts in projections.groupby(["concept", "kind"], sort=False):
        headings.append((y + 0.6, f"{concept}: {kind} text"))
        y += 1.1
        for _, tokens in texts.groupby("text"):
            x = 0.0
            for token, value in zip(tokens["token"], tokens["standardized"], strict=True):
                label = token.strip() or "·"
                width = 0.8 + sum(1.7 if unicodedata.east_asian_width(c) in "WF" else 1 for c in label[:30])
                if x + width > LINE:
                    x, y = 0.0, y + 1
                boxes.append((x, y, width, label, (1, 1, 1, 1) if np.isnan(value) else colours(norm(value))))
                x += width
            y += 1.2
    figure, [ax] = panels(1, size=(0.067 * LINE, 0.2 * y), left=0.1, legend=1)
    corners = [[(x, y), (x + w, y), (x + w, y + 1), (x, y + 1)] for x, y, w, *_ in boxes]
    ax.add_collection(PolyCollection(corners, facecolors=[box[-1] for box in boxes], edgecolors="white"))
    for x, top, width, label, colour in boxes:
        at = x + width / 2, top + 0.72
        ax.text(*at, plain(label, 30), ha="center", size=SMALL, family="monospace", color=ink_on(colour))
    for top, heading in headings:
        ax.text(0, top + 0.2, plain(heading), size=9)
    ax.set(xlim=(0, LINE), ylim=(y, 0))
    ax.set_axis_off()
    steps = {
        -REACH: f"−{REACH} or less",
        0: "0",
        2: "+2",
        REACH: f"+{REACH} or more s.d. from unrelated text",
    }
    entries: list[tuple[Artist, object]] = [
        (Patch(color=colours(norm(v))), name) for v, name in steps.items()
    ]
    add_legend(figure, entries, columns=len(steps))
    return figure
