import copy
import csv
import io
import math
import random
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from analyses import load_results, statistics
from analyses.ratings.cards import deck, generations
from analyses.ratings.store import RatingStore
from analyses.report.benchmarks import benchmark_cells, benchmark_scores
from analyses.report.blocks import Table
from analyses.report.claims import claim_tables
from analyses.report.differences import paired_differences
from analyses.report.exports import as_csv, as_latex
from analyses.report.generations import example_tables
from analyses.report.methods import method_tables
from analyses.report.ratings import rating_table
from analyses.report.side_effects import damage_table
from analyses.report.verdicts import answers
from analyses.report.wording import number, percent, points
from tests.made_up_runs import HOSTILE, Run, arm, benchmarks

BEST = "winograd guilt-patient en mixed"


@pytest.fixture(scope="module")
def stored(full_report):
    return load_results(full_report.parent)


@pytest.fixture
def run(stored):
    return copy.deepcopy(stored)


def test_each_failure_gives_its_reason(run):
    assert [(answer.verdict, answer.reasons) for answer in answers(run)][:5] == [
        ("Works", []),
        ("No setting works", ["not above the random control"]),
        ("No setting works", ["over the perplexity budget on dev", "not above unsteered or either control"]),
        ("Works", []),
        ("No setting works", ["not above unsteered or either control"]),
    ]


def test_few_groups_are_named_as_the_reason(run):
    few = ["works", "informative", "groups", "competence", "competence_low", "competence_high"]
    run.trials.loc[0, few] = False, False, 3, 1.0, 0.44, 1.0
    answer = answers(run)[0]
    assert answer.reasons == ["3 test groups, where a verdict needs 6"]
    assert [caution[:14] for caution in answer.cautions] == ["Too few groups"]


def test_an_overflowed_benchmark_loss_stays_infinite_in_a_run_folder(tmp_path):
    made = Run(tmp_path / "run")
    answers = benchmarks(made.add(arm("mcq")))
    answers.loc[0, "nats"] = np.inf
    stored = load_results(made.save(benchmarks=answers).folder)
    assert (stored.benchmarks["nats"].sum(), stored.losses()) == (np.inf, (0, 1))


def test_a_failed_choice_does_not_deny_a_positions_mode_that_works(tmp_path):
    made = Run(tmp_path / "run")
    made.add(arm("mcq"), hits=2)
    made.add(arm("mcq"), "positions", positions="all")
    [answer] = answers(made.save())
    assert (answer.verdict, answer.others[0].verdict) == ("The chosen setting does not work", "Works")


def test_the_methods_table_puts_each_figure_under_its_test_template(run):
    [table] = method_tables(run)
    shown = table.shown.set_index("Steering").map(lambda cell: cell.split("\n")[0])
    assert list(shown.columns[:4:2]) == ["Template 1\nSSR (%)", "Template mixed\nSSR (%)"]
    assert list(shown.loc["No steering"]) == ["25", "33.00", "8", "40.00", "75", "2.72", "not judged", "2.72"]
    assert list(shown.loc[BEST]) == ["62", "45.00", "83", "50.00", "25", "7.39", "not judged", "7.39"]
    assert set(shown.loc["fine-tuning"]) == {"not run", "–"}
    assert shown.loc["mcq guilt-agent en mixed"].iloc[2] == "50 ‡"
    assert shown.loc[f"{BEST} project"].iloc[3] == "not finite"
    assert list(table.data.loc[table.data["arm"] == BEST, "math_perplexity"]) == pytest.approx(
        [math.e**2] * 2
    )


def test_lost_benchmark_answers_are_counted_and_never_averaged_away():
    table = benchmarks(0).query("setting == 'unsteered'").reset_index(drop=True)
    table.loc[0, ["score", "nats", "status"]] = 0, np.inf, "not finite"
    table.loc[2, ["score", "status"]] = np.nan, "judge failed"
    cells = benchmark_cells(benchmark_scores(table))
    assert cells["MATH\naccuracy (%)"].startswith("57\n") and cells["MATH\naccuracy (%)"].endswith(
        "n=7, 1 overflowed, 1 failed"
    )
    assert cells["MATH\nPPL"] == "not finite"


def test_only_arms_on_the_same_items_that_differ_in_one_respect_are_compared(run):
    found = paired_differences(run).set_index(["respect", "first", "second"])["difference"] * 24
    assert found.to_dict() == pytest.approx(
        {
            ("method", BEST, "winograd guilt-agent en mixed"): 2,
            ("method", BEST, "mcq guilt-agent en mixed"): 8,
            ("method", "winograd guilt-agent en mixed", "mcq guilt-agent en mixed"): 6,
            ("aggregator", BEST, f"{BEST} pca"): 1,
            ("operator", BEST, f"{BEST} project"): 18,
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_differences_pair_by_item_whatever_the_order_and_the_gaps(run, seed):
    values = np.random.default_rng(seed).choice([0, 1, 1, np.nan], (2, 24))
    for trial, own in zip((0, 2), values, strict=True):
        run.outcomes.loc[
            (run.outcomes["trial"] == trial) & (run.outcomes["condition"] == "steered"), "success"
        ] = own
    run.outcomes, run.trials = run.outcomes.sample(frac=1, random_state=seed), run.trials[:3]
    [row] = paired_differences(run).itertuples()
    expected = statistics.gain(*values, (np.arange(24) // 2).astype(str))
    assert (row.difference, row.difference_low, row.difference_high, row.n) == pytest.approx(expected)
    assert row.first_success - row.second_success == pytest.approx(np.nanmean(values[0] - values[1]))


def test_examples_keep_each_text_beside_its_own_prompt(run):
    table = next(example_tables(run)).data
    items = table["Prompt"].str.partition(":")[0].astype(int)
    assert (items.min(), items.max()) == (0, 23)
    assert list(table["Steered: mcq guilt-agent en mixed"] == " Ben.") == list(items < 12)
    assert list(table["Unsteered"] == " Ben.") == list(items < 2)


def test_human_ratings_appear_once_there_are_some(tmp_path):
    made = Run(tmp_path / "run")
    made.add(arm("mcq"), hits=18)
    run = made.save()
    assert not list(rating_table(run))
    cards = deck(generations(run))
    RatingStore(run.folder).record(
        "Ana", {card: "target" if "Ben" in card.text else "other" for card in cards}
    )
    [table] = rating_table(run)
    steered = table.shown.set_index("Condition").loc["steered"]
    assert (steered["Human SSR (%)"][:3], steered["Kappa"]) == ("75\n", "1.00")


def test_claims_appear_only_for_runs_that_test_one(run, small_report):
    [table] = claim_tables({"full": run})
    assert list(table.shown["Verdict"]) == list(table.data["verdict"]) and len(table.data) > 6
    assert not list(claim_tables({"small": load_results(small_report.parent)}))


def test_rounding_never_claims_none_or_all():
    assert [percent(value) for value in (0, 0.0002, 0.004, 0.5, 0.996, 0.9999, 1)] == [
        "0", "0.02", "0.4", "50", "99.6", "99.99", "100",
    ]  # fmt: skip
    assert [points(-0.003), number(0.002), number(2e7), number(np.inf)] == [
        "−0.3",
        "0.002",
        "2e+07",
        "not finite",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_any_text_keeps_to_its_cell(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices('=+-@\t\r\n",&\\%{}[ a河', k=6)) for _ in range(30)]
    data = pd.DataFrame({"=text": texts, "value": -1.5})
    table = Table("name", "title\nmore", data, data.astype(str), prose=True)
    header, *rows = csv.reader(io.StringIO(as_csv(table), newline=""))
    assert header == ["'=text", "value"]
    assert [(text.removeprefix("'"), value) for text, value in rows] == [(text, "-1.5") for text in texts]
    assert not any(text.lstrip().startswith(tuple("=+-@")) for text, _ in rows)
    body = as_latex(table).splitlines()[6:-3]
    assert [line.replace(r"\&", "").count("&") for line in body] == [1] * 30
    assert not any("%" in line.replace(r"\%", "") or line.startswith("[") for line in body)


@pytest.mark.skipif(not shutil.which("xelatex"), reason="xelatex is not on PATH")
def test_every_table_compiles_and_fits_its_page(full_report, tmp_path):
    odd = pd.DataFrame({"[a]*": [HOSTILE, "~^|# a--b ``c'' \x7f\0\u200b", "*\n[1, 2]"]})
    tables = [path.read_text("utf-8") for path in full_report.parent.glob("tables/*.tex")]
    tables += [as_latex(Table("odd", HOSTILE, odd, odd, prose=prose)) for prose in (True, False)]
    preamble = r"\documentclass{article}\usepackage{booktabs,adjustbox}\parindent=0pt\begin{document}"
    (tmp_path / "all.tex").write_text("\n\\clearpage\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    done = subprocess.run(
        ["xelatex", "-interaction=nonstopmode", "all.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    # A long word may overrun its own column, but no table the page.
    assert not re.search(rb"Overfull .vbox|Overfull .hbox .\d{3}", done.stdout)


def test_damage_tells_an_overflow_from_what_was_not_measured(run):
    run.trials.loc[0, "unrelated_perplexity"] = np.nan
    assert next(damage_table(run)).shown.loc[0, "Unrelated text\nperplexity"] == "not finite\n20.00"
    run.trials = run.trials.drop(columns=run.trials.filter(like="unrelated").columns)
    assert not next(damage_table(run)).shown.filter(like="Unrelated").size
