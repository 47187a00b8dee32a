"""Paired differences between arms that were tested on the same items."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from analyses import statistics
from analyses.figures import plot_rates
from analyses.report.blocks import Blocks, Picture, Table
from analyses.report.wording import Row, cells, estimate, number, percent, points, test_sets, whole
from analyses.results import Results

# Two arms are compared when they differ in one respect, so that the difference has one cause.
RESPECTS = {
    "method": ("Differences between methods", ["method", "concept"]),
    "aggregator": ("Mean against PCA", ["aggregator"]),
    "operator": ("Add against project", ["operator"]),
}
NOTE = (
    "First minus second, in points, by a paired bootstrap over groups of items that both were judged on. "
    "Each arm is at its own chosen setting. Intervals are not corrected for the number of comparisons."
)


def paired_differences(run: Results) -> pd.DataFrame:
    main = run.trials[run.trials["kind"] == "main"]
    steered = run.outcomes[
        (run.outcomes["condition"] == "steered") & run.outcomes["trial"].isin(main["trial"])
    ]
    outcomes = dict(list(steered.dropna(subset="success").groupby("trial")))
    rows = []
    for name, trials in test_sets(main[main["trial"].isin(list(outcomes))]):
        for respect, first, second in _comparable(trials):
            both = outcomes[first["trial"]].merge(outcomes[second["trial"]], on=["item", "prompt", "group"])
            gain = statistics.gain(both["success_x"], both["success_y"], both["group"])
            row = {"respect": respect, "test_items": name, "n": gain.n, **gain.columns("difference")}
            for side, trial, column in (("first", first, "success_x"), ("second", second, "success_y")):
                row |= {side: trial["arm"], f"{side}_success": both[column].astype(float).mean()}
                row |= {f"{side}_perplexity": trial["perplexity"]}
            rows.append(row)
    return pd.DataFrame(rows)


def difference_blocks(run: Results) -> Blocks:
    differences = paired_differences(run)
    for respect, rows in differences.groupby("respect", sort=False) if len(differences) else ():
        title = RESPECTS[respect][0]
        shown = cells(
            rows,
            {
                "First": lambda row: _side(row, "first"),
                "Second": lambda row: _side(row, "second"),
                "Test items": lambda row: row["test_items"],
                "n": lambda row: whole(row["n"]),
                "Difference": lambda row: estimate(row, "difference", points),
                "Higher": _higher,
            },
        )
        yield Table(f"differences {respect}", title, rows, shown, NOTE, folded=len(rows) > 12)
        if respect != "method":
            trials = run.trials[run.trials["arm"].isin([*rows["first"], *rows["second"]])]
            yield Picture(
                f"rates {respect}", f"{title}: success", plot_rates(trials[trials["kind"] == "main"])
            )


def _comparable(trials: pd.DataFrame) -> Iterator[tuple[str, Row, Row]]:
    for (_, first), (_, second) in combinations(trials.iterrows(), 2):
        differing = [name for name, (_, labels) in RESPECTS.items() if any(first[labels] != second[labels])]
        if len(differing) == 1 and first["measure"] == second["measure"]:
            yield differing[0], first, second


def _side(row: Row, side: str) -> str:
    return f"{row[side]}\n{percent(row[f'{side}_success'])}%, perplexity {number(row[f'{side}_perplexity'])}"


def _higher(row: Row) -> str:
    return "first" if row["difference_low"] > 0 else "second" if row["difference_high"] < 0 else "unclear"
