"""Transfer between languages."""

import pandas as pd

from analyses.competence import cell_doubts
from analyses.figures import plot_language_cosines, plot_transfer
from analyses.figures.transfer import MEASURES
from analyses.report.blocks import Blocks, Picture, Table
from analyses.report.wording import cells, change, damage, estimate, percent, points, whole, works
from analyses.results import Results

NOTES = {
    "success": "Each row's setting was chosen on its own language's dev split. Brackets are 95% intervals.",
    "relative": "100 is as good as the target's own vector. It is unstable where that gain is small, "
    "and blank where there is none.",
    "nats_change": "Where the prompts are translations of each other, this compares across languages.",
    "perplexity_change": "Languages take different numbers of tokens, so compare within a column only.",
    "competence": "How often the unsteered model clearly gives the default answer.",
}
OPEN = ("success", "nats_change")


def transfer_blocks(run: Results) -> Blocks:
    for task, matrix in run.transfer.items():
        flat = matrix.drop_dims("vector_layer", errors="ignore").assign(doubt=cell_doubts(matrix))
        table = flat.to_dataframe(["method", "source", "target"])
        table = table[table["n"].notna()].reset_index()
        counts = " to ".join(whole(n) for n in sorted({table["n"].min(), table["n"].max()}))
        for name, measure in MEASURES.items():
            if name in matrix and matrix[name].notnull().any():
                note = f"{NOTES.get(name, '')} n = {counts} in a cell.".strip()
                figure = plot_transfer(matrix, name)
                yield Picture(
                    f"transfer {task} {name}", f"{task}: {measure.title}", figure, note, name not in OPEN
                )
        languages = {*matrix["source"].values, *matrix["target"].values}
        if "cosine" in matrix and matrix["cosine"].notnull().any() and len(languages) > 1:
            title = f"{task}: Cosine between languages' vectors"
            yield Picture(f"transfer {task} cosine", title, plot_language_cosines(matrix))
        yield Table(f"transfer {task}", f"{task}: Every cell", table, _shown(table), folded=True)


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    return cells(
        table,
        {
            "Method": lambda cell: cell["method"],
            "Languages": lambda cell: f"{cell['source']} → {cell['target']}",
            "Works": works,
            "n": lambda cell: whole(cell["n"]),
            "Success (%)": lambda cell: estimate(cell, "success"),
            "Gain (points)": lambda cell: estimate(cell, "gain_unsteered", points),
            "Relative (%)": lambda cell: percent(cell["relative"]),
            "Change in nats": lambda cell: damage(cell, "nats_change", change),
            "Change in perplexity": lambda cell: change(cell["perplexity_change"]),
            "Drift (%)": lambda cell: estimate(cell, "drift"),
            "Competence (%)": lambda cell: estimate(cell, "competence"),
        },
    )
