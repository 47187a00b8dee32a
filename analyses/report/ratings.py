"""People's blind ratings, beside the automatic judge's."""

from analyses.ratings import human_summary
from analyses.report.blocks import Blocks, Table
from analyses.report.generations import describe
from analyses.report.wording import Row, cells, estimate, number, percent, whole
from analyses.results import Results

NOTE = (
    "The judge's SSR, the agreement and Cohen's kappa are over the rated texts that the judge also saw. "
    "Where the rated texts are not a random sample, the figures may be biased."
)


def rating_table(run: Results) -> Blocks:
    ratings = human_summary(run)
    if ratings.empty:
        return
    trials = run.trials.set_index("trial")
    ratings.insert(1, "name", [describe(trials.loc[trial]) for trial in ratings["trial"]])
    shown = cells(
        ratings,
        {
            "Trial": lambda row: row["name"],
            "Condition": lambda row: row["condition"],
            "Rater": lambda row: row["rater"],
            "n": _sample,
            "Human SSR (%)": lambda row: estimate(row, "success"),
            "Judge's SSR (%)": lambda row: f"{percent(row['judge_success'])}\n{whole(row['compared'])} texts",
            "Agreement (%)": lambda row: percent(row["agreement"]),
            "Kappa": lambda row: number(row["kappa"]),
        },
    )
    yield Table("ratings", "Human ratings", ratings, shown, NOTE)


def _sample(row: Row) -> str:
    return f"{row['n']}\n{row['unrated']} texts unrated" + ", not a random sample" * (
        not row["random_sample"]
    )
