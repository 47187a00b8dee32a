"""What people's ratings say, beside the automatic judge."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from analyses.judges.agreement import cohens_kappa
from analyses.ratings.cards import generations, within
from analyses.ratings.store import RatingStore
from analyses.statistics import rate

if TYPE_CHECKING:
    from analyses.results import Results

COLUMNS = [
    *("trial", "condition", "rater", "n", "texts", "unrated", "random_sample"),
    *("success", "success_low", "success_high", "judge", "compared", "judge_success", "agreement", "kappa"),
]


def human_summary(results: "Results") -> pd.DataFrame:
    """A row for each trial, condition and rater with a rating. Without ratings it has columns but no rows.

    trial, condition: as in `results.outcomes`.
    rater: who rated. The name is the user's text.
    n: items with a rated text. A control's draws are averaged within an item.
    texts, unrated: generations with and without a rating, counting each draw.
    random_sample: False where the rated texts are neither all nor an unbroken start of the shuffled order
        (skipped rows, or a rerun that changed some texts). The figures may then be biased: say so.
    success, success_low, success_high: human SSR, with a 95% interval over groups.
    judge: the automatic judge's name.
    compared: rated texts that also have the judge's verdict. The next three columns are over these.
    judge_success: the automatic SSR.
    agreement, kappa: the share of equal verdicts, and Cohen's kappa, over target, other and unclear.
        Degenerate text counts as the judge's unclear. Kappa is NaN where both gave one class only.
    """
    store = RatingStore(results.folder)
    verdicts = store.verdicts()
    if not verdicts:
        return pd.DataFrame(columns=COLUMNS)
    judges = results.trials.set_index("trial")["judge"]
    asked = within(generations(results), store.asked()).sort_values("trial", kind="stable")
    rows = [
        {"trial": trial, "condition": condition, "rater": rater, "judge": judges[trial]} | _figures(rated)
        for (trial, condition), cell in asked.groupby(["trial", "condition"], sort=False)
        for rater in sorted(verdicts)
        if (rated := cell.assign(human=cell["key"].map(verdicts[rater].get)))["human"].notna().any()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _figures(cell: pd.DataFrame) -> dict[str, Any]:
    rated, unrated = cell[cell["human"].notna()], cell[cell["human"].isna()]
    hits = rated.assign(hit=rated["human"] == "target")
    items = hits.groupby("item").agg(hit=("hit", "mean"), group=("group", "first"))
    success = rate(items["hit"], items["group"])
    judged = rated["verdict"].astype(object).mask(rated["degenerate"].eq(True), "unclear").dropna()
    human = rated.loc[judged.index, "human"].astype(object)
    return {
        "n": success.n,
        "texts": len(rated),
        "unrated": len(unrated),
        "random_sample": unrated.empty or rated["key"].max() < unrated["key"].min(),
        **success.columns("success"),
        "compared": len(judged),
        "judge_success": (judged == "target").mean(),
        "agreement": (judged == human).mean(),
        "kappa": cohens_kappa(list(human), list(judged)),
    }
