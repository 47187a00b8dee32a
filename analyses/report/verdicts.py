"""The first screen: did it work, at which setting, how sure, and at what cost."""

from dataclasses import dataclass

import pandas as pd

from analyses.competence import FEW_GROUPS, NO_DEFAULT, UNINFORMATIVE, with_doubts
from analyses.report.blocks import Blocks, Table
from analyses.report.wording import (
    Row,
    cells,
    change,
    counted,
    estimate,
    interval,
    number,
    percent,
    points,
    setting,
    steered_figure,
    whole,
    works,
)
from analyses.results import Results
from analyses.statistics import FEWEST_GROUPS

RIVALS = {"unsteered": "unsteered", "random": "the random control", "shuffled": "the shuffled control"}
DOUBTS = {
    UNINFORMATIVE: "Uninformative: unsteered, the model does not do the task reliably",
    FEW_GROUPS: "Too few groups to show that the unsteered model does the task reliably",
    NO_DEFAULT: "No default answer: unsteered, the model does not mostly give the other one",
}


@dataclass
class Answer:
    trial: Row
    verdict: str
    reasons: list[str]
    cautions: list[str]
    costs: list[tuple[str, str]]
    others: list["Answer"]
    """The best settings of the other positions modes."""


def answers(run: Results) -> list[Answer]:
    trials = with_doubts(run.trials)
    return [
        _answer(main, trials[(trials["kind"] == "positions") & (trials["arm"] == main["arm"])])
        for _, main in trials[trials["kind"] == "main"].iterrows()
    ]


def reasons(trial: Row) -> list[str]:
    """Why a trial does not work."""
    if trial["works"]:
        return []
    if not trial["n"]:
        return ["no item was judged"]
    found = [] if trial["within_budget"] else ["over the perplexity budget on dev"]
    measured = [name for name in RIVALS if pd.notna(trial[f"gain_{name}"])]
    if trial["groups"] < FEWEST_GROUPS:
        found.append(f"{counted(trial['groups'], 'test group')}, where a verdict needs {FEWEST_GROUPS}")
    elif level := [RIVALS[name] for name in measured if not trial[f"gain_{name}_low"] > 0]:
        controls = f"{RIVALS['random']} or {RIVALS['shuffled']}"
        found.append(f"not above {' or '.join(level)}".replace(controls, "either control"))
    if "random" not in measured:
        found.append("not compared with controls")
    return found


def cautions(trial: Row) -> list[str]:
    found = []
    if trial["doubt"]:
        competence = f"{percent(trial['competence'])}% {interval(trial, 'competence')}"
        found.append(f"{DOUBTS[trial['doubt']]} (competence {competence}).")
    if pd.notna(trial["random"]) and pd.isna(trial["shuffled"]):
        found.append("No shuffled control: an imported vector, or one from a single pair, has none.")
    if trial["missing"] > 0:
        found.append(f"{counted(trial['missing'], 'judgement')} failed, over all conditions.")
    if trial["not_finite"] > 0:
        found.append(f"{counted(trial['not_finite'], 'result')} overflowed, over all conditions.")
    return found


def notes(run: Results) -> list[str]:
    """What was not run, and what was lost on the way."""
    failed, not_finite = run.losses()
    lost = f"{counted(failed, 'failed judgement')} and {counted(not_finite, 'non-finite result')}"
    return [*run.facts.get("notes", []), f"Over the whole run: {lost}."]


def at_a_glance(run: Results) -> pd.DataFrame:
    """A row of text for each arm."""
    rows = [
        {
            "Arm": (trial := answer.trial)["arm"],
            "Verdict": ": ".join(filter(None, [answer.verdict, "; ".join(answer.reasons)])),
            "Setting": setting(trial),
            "Measure": trial["measure"],
            "n": whole(trial["n"]),
            **{
                f"{title} (%)": estimate(trial, column).replace("\n", " ")
                for title, column in {"Steered": "success", **{name.title(): name for name in RIVALS}}.items()
            },
            "Perplexity": answer.costs[0][1],
            "Caution": trial["doubt"],
        }
        for answer in answers(run)
    ]
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def verdict_table(run: Results) -> Blocks:
    trials = with_doubts(run.trials)[run.trials["kind"].isin(["main", "positions"])]
    if trials.empty:
        return
    order = {arm: place for place, arm in enumerate(trials["arm"].unique())}
    trials = trials.sort_values("arm", key=lambda arms: arms.map(order), kind="stable")
    shown = cells(
        trials,
        {
            "Arm": lambda t: t["arm"] + "\nother positions" * (t["kind"] == "positions"),
            "Works": works,
            "Setting": lambda t: setting(t).replace(", ", "\n", 1),
            "n": lambda t: f"{whole(t['n'])}\n{counted(t['groups'], 'group')}",
            "Success\n%": lambda t: estimate(t, "success"),
            **{
                f"Gain over\n{name}": lambda t, name=name: estimate(t, f"gain_{name}", points)
                for name in RIVALS
            },
            "Margin\nchange": lambda t: estimate(t, "margin_change", change),
            "Wrong way\n%": lambda t: estimate(t, "wrong_way"),
            "Competence\n%": lambda t: estimate(t, "competence"),
        },
    )
    note = "Gains are paired differences, in points. Wrong way is the share of items whose margin fell."
    yield Table("verdicts", "Test results at the chosen settings", trials, shown, note)


def _answer(trial: Row, others: pd.DataFrame) -> Answer:
    verdicts = ("No setting works", "Works") if trial["kind"] == "main" else ("Does not work", "Works")
    beside = [_answer(other, others[:0]) for _, other in others.iterrows()]
    verdict = verdicts[bool(trial["works"])]
    if not trial["works"] and any(other.trial["works"] for other in beside):
        verdict = "The chosen setting does not work"
    return Answer(trial, verdict, reasons(trial), cautions(trial), _costs(trial), beside)


def _costs(trial: Row) -> list[tuple[str, str]]:
    titles = {
        "perplexity": "Perplexity",
        "unrelated_perplexity": "Unrelated text, all tokens",
        "fluency": "Fluency",
    }
    costs = [
        (title, f"{number(trial[f'unsteered_{column}'])} → {steered_figure(trial, column)}")
        for column, title in titles.items()
        if column == "perplexity" or pd.notna(trial.get(f"unsteered_{column}"))
    ]
    if pd.notna(trial.get("degenerate")):
        costs.append(("Degenerate texts", f"{percent(trial['degenerate'])}%"))
    return costs
