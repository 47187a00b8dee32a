"""Success and perplexity along layers or strengths."""

from typing import Literal

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from analyses.figures.canvas import GREY, add_legend, line_style, log_if_wide, name_axes, panels, plain


def plot_curves(trials: pd.DataFrame, along: Literal["layer", "strength"]) -> Figure:
    """A line for each arm, from the `Results.trials` whose kind is `along`. Bands are 95% intervals.

    Give the trials of one test set, since perplexities compare only on the same text.
    """
    points = trials[trials["kind"] == along].sort_values(along, kind="stable")
    arms = [arm for arm in trials["arm"].unique() if (points["arm"] == arm).any()]
    figure, (success, perplexity) = panels(2 * bool(arms), size=(3.4, 2.2), legend=len(arms) + 1)
    held = "strength" if along == "layer" else "layer"
    entries: list[tuple[Artist, object]] = []
    for index, arm in enumerate(arms):
        curve, style = points[points["arm"] == arm], line_style(index)
        x, first = curve[along], curve.iloc[0]
        [line] = success.plot(x, 100 * curve["success"], **style)
        low, high = 100 * curve["success_low"], 100 * curve["success_high"]
        success.fill_between(x, low, high, color=style["color"], alpha=0.13, linewidth=0)
        perplexity.plot(x, curve["perplexity"], **style)
        [unsteered] = success.plot(x, 100 * curve["unsteered"], color=GREY, linestyle="--", linewidth=1)
        perplexity.plot(x, curve["unsteered_perplexity"], color=GREY, linestyle="--", linewidth=1)
        counts = "–".join(f"{n:g}" for n in sorted({curve["n"].min(), curve["n"].max()}))
        facts = [f"{held} {first[held]:g}", first["positions"], f"n = {counts}"]
        if overflowed := (curve["not_finite"] > 0).sum():
            facts.append(f"{overflowed} overflowed")
        entries.append((line, f"{arm} ({', '.join(facts)})"))
    success.set_ylim(-3, 103)
    log_if_wide(perplexity, "y", points[["perplexity", "unsteered_perplexity"]])
    name_axes(success, along.title(), f"{plain(points['measure'].iloc[0])} (%)")
    name_axes(perplexity, along.title(), "Perplexity on the prompts")
    add_legend(figure, [*entries, (unsteered, "unsteered")])
    return figure
