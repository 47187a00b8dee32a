"""Layer and strength: the search on dev, and curves on test."""

from analyses.figures import plot_curves, plot_search
from analyses.report.blocks import Blocks, Picture, Table, in_batches
from analyses.report.wording import Row, cells, counted, number, percent, setting, test_sets
from analyses.results import Results

CHOICES = (
    "Dev figures, which are optimistic because they made the choice. Ours is the finalist within the "
    "perplexity budget that most exceeds its controls. The paper's rule takes the highest success."
)


def search_blocks(run: Results) -> Blocks:
    if run.search.empty:
        return
    picked = run.search[run.search["chosen"].astype(bool) | run.search["paper_choice"].astype(bool)]
    shown = cells(
        picked,
        {
            "Arm": lambda cell: cell["arm"],
            "Chosen by": _chooser,
            "Setting": setting,
            "n": lambda cell: f"{cell['n']:.0f}",
            "Success (%)": lambda cell: percent(cell["success"]),
            "Better control (%)": lambda cell: percent(cell["control_success"]),
            "Perplexity\ntimes unsteered": lambda cell: (
                number(cell["perplexity_ratio"]) + "\nover budget" * (not cell["within_budget"])
            ),
        },
    )
    yield Table("choices", "Our choice and the paper's", picked, shown, CHOICES, folded=len(picked) > 12)
    main = run.trials[run.trials["kind"] == "main"]
    unfolded = main.sort_values("works", ascending=False, kind="stable")["arm"].iloc[0]
    for arm, search in run.search.groupby("arm", sort=False):
        fewest, most = search["n"].min(), search["n"].max()
        note = f"Every cell was scored on {counted(most, 'dev item')}."
        if fewest < most:
            note = (
                f"Cells left the race at different n, from {fewest:.0f} to {most:.0f} dev items, "
                "so those that left early are rougher, and do not compare exactly."
            )
        yield Picture(
            f"search {arm}", f"Dev grid and trade-off: {arm}", plot_search(search), note, arm != unfolded
        )


def curve_blocks(run: Results) -> Blocks:
    for along in ("layer", "strength"):
        points = run.trials[run.trials["kind"] == along]
        for name, trials in test_sets(points):
            for batch in in_batches(trials, "arm"):
                title = f"By {along}: {name}"
                note = "Bands are 95% intervals. These are test items, and played no part in the choice."
                yield Picture(f"{along} curve {name}", title, plot_curves(batch, along), note)


def _chooser(cell: Row) -> str:
    return (
        "both" if cell["chosen"] and cell["paper_choice"] else "us" if cell["chosen"] else "the paper's rule"
    )
