"""The vectors themselves."""

import pandas as pd

from analyses.figures import plot_diagnostics, plot_role_cosine, role_cosines, vector_diagnostics
from analyses.figures.diagnostics import DIAGNOSTICS, ROLES, vector_name
from analyses.report.blocks import Blocks, Picture, Table, in_batches
from analyses.report.wording import cells, number
from analyses.results import Results
from steering.vectors import label_dims

NOTE = (
    "Norm / residual norm is the size of a strength-1 edit. The cosines say whether the pairs agree on a "
    "direction. Where that between halves is near 0, the vector is mostly noise."
)
IMPORTED = "Imported vectors, and those from a single pair, have no cosines and no shuffled control."
ROLE_NOTE = (
    "Near 1, the two vectors share most of their direction, which therefore does not tell the roles apart."
)
MOST_CONCEPTS = 4


def vector_blocks(run: Results) -> Blocks:
    table = vector_diagnostics(run.vectors)
    if table.empty:
        return
    lines = _pool_concepts(table, [dim for dim in label_dims(run.vectors) if dim != "concept"])
    note = f"{NOTE} {IMPORTED}" if table["agreement"].isna().any() else NOTE
    for index, batch in enumerate(in_batches(lines, "vector")):
        title = "Size and consistency by layer" + ", continued" * bool(index)
        yield Picture("vectors", title, plot_diagnostics(batch), note, index > 0)
    cosines = role_cosines(run.vectors)
    for batch in in_batches(cosines, "vector") if len(cosines) else ():
        title = "Cosine between the guilt-agent and guilt-patient vectors"
        yield Picture("role cosine", title, plot_role_cosine(batch), ROLE_NOTE)
    medians = lines.groupby("vector", sort=False)[["norm", *DIAGNOSTICS]].median().reset_index()
    titles = {"norm": "Norm", **DIAGNOSTICS}
    columns = {title: lambda row, name=name: number(row[name]) for name, title in titles.items()}
    shown = cells(medians, {"Vector": lambda row: row["vector"], **columns})
    yield Table(
        "vectors", "Medians over layers", table, shown, "The CSV has every vector and layer.", folded=True
    )


def _pool_concepts(table: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """A hundred nouns are too many lines, so their median stands for them."""
    parts = []
    roles = table["concept"].isin(ROLES).rename("role")
    for (_, *names), rows in table.groupby([roles, *labels], sort=False):
        count = rows["concept"].nunique()
        if count > MOST_CONCEPTS:
            name = vector_name(
                {"concept": f"median of {count} concepts", **dict(zip(labels, names, strict=True))}
            )
            rows = rows.groupby("layer", as_index=False).median(numeric_only=True).assign(vector=name)
        parts.append(rows)
    return pd.concat(parts, ignore_index=True)
