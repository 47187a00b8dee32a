"""What the model wrote, steered beside unsteered."""

from typing import Any

import numpy as np
import pandas as pd

from analyses.report.blocks import Blocks, Table
from analyses.report.wording import Row, setting, test_sets
from analyses.results import Results

EXAMPLES = 10
MOST_ITEMS = 100
"""For each trial, so that the page stays small enough to send."""


def example_tables(run: Results) -> Blocks:
    """The paper's Table 7. Items are evenly spaced, never picked by their result."""
    written = _side_by_side(run)
    main = run.trials[(run.trials["kind"] == "main") & run.trials["trial"].isin(written["trial"])]
    for index, (name, trials) in enumerate(test_sets(main)):
        own = written[written["trial"].isin(trials["trial"])]
        items = _spaced(own.drop_duplicates("item"), EXAMPLES).set_index("item")
        table = pd.DataFrame(
            {"Prompt": items["prompt"], "Target": items["aim"], "Unsteered": items["text_unsteered"]}
        )
        shown = table.assign(Unsteered=_judged(items, "_unsteered"))
        for _, trial in trials.iterrows():
            rows, title = own[own["trial"] == trial["trial"]].set_index("item"), f"Steered: {trial['arm']}"
            table[title], shown[title] = rows["text"], _judged(rows, "")
        note = f"{len(table)} evenly spaced items of {own['item'].nunique()}, with verdicts in brackets."
        yield Table(f"examples {name}", f"Examples: {name}", table, shown.fillna(""), note, True, index > 0)


def browsable(run: Results, label: str) -> list[dict[str, Any]]:
    """Each trial that has text, for the page's filter. Curves are left to generations.jsonl."""
    trials = run.trials[~run.trials["kind"].isin(["layer", "strength"])].set_index("trial")
    written, found = _side_by_side(run), []
    for number, rows in written[written["trial"].isin(trials.index)].groupby("trial"):
        shown = _spaced(rows, MOST_ITEMS)
        columns = ["prompt", "aim", "text_unsteered", "label_unsteered", "text", "label"]
        name = " · ".join(filter(None, [label, describe(trials.loc[number])]))
        found.append(
            {"name": name, "total": len(rows), "rows": shown[columns].fillna("").to_numpy().tolist()}
        )
    return found


def _side_by_side(run: Results) -> pd.DataFrame:
    outcomes = run.outcomes[run.outcomes["condition"].isin(["steered", "unsteered"])]
    outcomes = outcomes[outcomes["trial"].isin(outcomes.loc[outcomes["text"].notna(), "trial"])]
    label = outcomes["verdict"].fillna("not judged").mask(outcomes["degenerate"] == 1, "degenerate")
    aim = outcomes["target_description"].replace("", None).fillna(outcomes["target"])
    outcomes = outcomes.assign(label=label.mask(outcomes["finite"] == 0, "not finite"), aim=aim)
    unsteered = outcomes.loc[outcomes["condition"] == "unsteered", ["trial", "item", "text", "label"]]
    steered = outcomes[outcomes["condition"] == "steered"]
    return steered.merge(unsteered, "left", ["trial", "item"], suffixes=("", "_unsteered"))


def _spaced(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.iloc[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def _judged(rows: pd.DataFrame, side: str) -> pd.Series:
    return rows[f"text{side}"].fillna("").str.strip() + " [" + rows[f"label{side}"] + "]"


def describe(trial: Row) -> str:
    where = {
        "transfer": f"in {trial['test_language']}",
        "template": f"on template {trial['test_template']}",
        "specificity": "on non-guilty verbs",
        "baseline": "baseline"
        + f" on template {trial['test_template']}" * (trial["test_template"] != "none"),
    }
    return f"{trial['arm']} · {where.get(trial['kind']) or setting(trial)}"
