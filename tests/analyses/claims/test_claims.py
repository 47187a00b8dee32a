from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from analyses.claims import claims_table
from analyses.claims.effects import overall
from analyses.results import load_results, save_results
from tests.analyses.claims.made_up import language_matrix, run, separation, template_matrix, trial


def rows(runs, claim):
    return claims_table(runs).query("claim == @claim").to_dict("records")


@cache
def world(sign):
    """The paper's runs, where every finding is true (1), reversed (-1) or without any effect (0)."""

    def leaning(favoured):
        return 0.5 + sign * (0.35 if favoured else -0.35)

    def probed(method):
        return separation(0.5 + sign * (0.1 if method == "mcq" else 0.4))

    methods = ("mcq", "winograd", "hangman")
    guilt = template_matrix(
        lambda source, target: {
            "rate": leaning(source in ("1", "mixed")),
            **(probed("winograd") if source == target else {}),
        }
    ) + [trial("guilt", method, rate=leaning(False), **probed(method)) for method in ("mcq", "hangman")]
    polysemy = [
        trial(
            "polysemy",
            method,
            rate=0.7 + sign * (0.2 if method == "hangman" else -0.2),
            onset=leaning(method == "winograd"),
            abruptness=leaning(method == "hangman"),
            **probed(method),
        )
        for method in methods
    ]
    languages = language_matrix(
        lambda source, target: {
            "rate": leaning(source == target or {source, target} == {"en", "fr"}),
            "damage": 10 + sign * {"en": 0, "fr": 1, "zh": 4, "ja": 6}[target],
        }
    )
    return [run(guilt, seed=1), run(polysemy, seed=2), run(languages, seed=3)]


@cache
def table_of(sign):
    return claims_table(world(sign))


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted"), (0, "inconclusive")])
def test_every_verdict_follows_the_made_up_truth(sign, verdict):
    table = table_of(sign)
    assert table["claim"].tolist() == [1, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7]
    assert table["verdict"].tolist() == table["overall"].tolist() == [verdict] * 11
    assert table["paper"].str.startswith("Paper: ").all()
    assert ((table["low"] < table["effect"]) & (table["effect"] < table["high"])).all()


def test_effects_have_the_planted_sizes():
    # Finding 5: two of the twelve foreign cells are as good as the own vector.
    planted = [0.3, 0.4, 0.7, 0.4, 0.7, 0.7, 0.7, 0.7 * 10 / 12, 0.7, 4, 6]
    assert table_of(1)["effect"].tolist() == pytest.approx(planted)


def test_a_difference_of_separations_combines_both_intervals():
    trials = [
        trial("guilt", "winograd", **separation(0.8, 0.04)),
        trial("guilt", "mcq", **separation(0.6, 0.03)),
        trial("polysemy", "winograd", **separation(0.2, 0.04)),
    ]
    against_mcq, against_chance = rows([run(trials)], 1)
    assert [against_mcq[name] for name in ("low", "effect", "high")] == pytest.approx([0.15, 0.2, 0.25])
    assert [against_chance[name] for name in ("low", "effect", "high")] == pytest.approx([-0.04, 0, 0.04])
    assert against_mcq["overall"] == "inconclusive"


@pytest.mark.parametrize(
    ("parts", "whole"),
    [
        (["supported", "contradicted"], "contradicted"),
        (["supported", "not tested"], "inconclusive"),
        (["supported", "inconclusive"], "inconclusive"),
        (["not tested", "contradicted"], "contradicted"),
    ],
)
def test_a_finding_needs_both_of_its_parts(parts, whole):
    assert overall(parts) == whole


@pytest.mark.parametrize("only", [trial("river", "custom"), trial("guilt", "winograd")])
def test_one_trial_tests_nothing(only):
    table = claims_table([run([only])])
    assert set(table["verdict"]) == set(table["overall"]) == {"not tested"}
    assert table[["effect", "low", "high"]].isna().all(axis=None)
    assert table["test"].str.endswith("nothing to compare.").all()


@pytest.mark.parametrize(("which", "tested"), [(0, [1, 1, 2, 3]), (1, [1, 1, 2, 4, 4]), (2, [5, 6, 6, 7])])
def test_a_run_alone_tests_only_its_own_findings(which, tested):
    assert claims_table([world(1)[which]]).query("verdict != 'not tested'")["claim"].tolist() == tested


def test_models_are_never_pooled():
    winograd, hangman = trial("guilt", "winograd", rate=1), trial("guilt", "hangman", rate=0)
    table = claims_table([run([winograd], model="a"), run([hangman], model="b")])
    assert table["model"].tolist() == ["a"] * 11 + ["b"] * 11
    assert set(table["verdict"]) == {"not tested"}
    assert claims_table([]).columns.tolist() == table.columns.tolist()


def test_two_revisions_under_one_name_are_never_pooled():
    runs = [run([trial("guilt", method)]) for method in ("winograd", "hangman")]
    runs[0].facts["revision"], runs[1].facts["revision"] = "old", "new"
    assert claims_table(runs)["model"].unique().tolist() == ["made-up (old)", "made-up (new)"]


def test_an_arm_counts_once_with_mean_and_add_preferred():
    variants = [{"aggregator": "pca"}, {"operator": "project"}, {"kind": "layer"}, {"kind": "positions"}]
    ablations = [
        trial("polysemy", method, rate=float(method == "winograd"), **variant)
        for variant in variants
        for method in ("mcq", "mcq-balanced", "winograd", "hangman")
    ]
    crowded = claims_table([run(ablations, groups=21), *world(1)[::-1], world(1)[1]])
    pd.testing.assert_frame_equal(crowded, table_of(1))


def test_runs_pair_by_prompt_and_only_under_the_same_conditions():
    winograd, hangman = run([trial("guilt", "winograd")], seed=1), run([trial("guilt", "hangman")], groups=8)
    hangman.outcomes["item"] = 99 - hangman.outcomes["item"]
    first, second = (r.outcomes.query("condition == 'steered'")["success"][:16] for r in (winograd, hangman))
    row = rows([winograd, hangman], 2)[0]
    assert (row["effect"], row["n"]) == (pytest.approx(first.mean() - second.mean()), 8)
    assert rows([winograd, run([trial("guilt", "hangman", aggregator="pca")])], 2)[0]["n"] == 0


def test_failed_judgements_are_missing_and_few_groups_decide_nothing():
    made = run([trial("guilt", "winograd", rate=1), trial("guilt", "hangman", rate=0)])
    made.outcomes.loc[(made.outcomes["trial"] == 0) & (made.outcomes["item"] >= 10), "success"] = np.nan
    row = rows([made], 2)[0]
    assert (row["effect"], row["n"], row["verdict"]) == (1, 5, "inconclusive")
    assert "needs 6 groups" in row["test"]


def test_a_vectors_own_template_is_no_generalization():
    made = run(template_matrix(lambda source, target: {"rate": float(target in (source, "mixed"))}), groups=6)
    assert rows([made], 3)[0]["effect"] == 0


def test_uninformative_cells_leave_success_claims_but_not_damage_claims():
    def cell(source, target):
        known = target in ("en", "fr")
        return {"informative": known, "rate": float((source == target) == known), "damage": 1 if known else 5}

    table = claims_table([run(language_matrix(cell))]).query("claim >= 5")
    assert table["verdict"].tolist() == ["supported", "not tested", "supported", "supported"]
    assert table["effect"].iloc[0] == 1
    assert table["test"].iloc[1].endswith("(in ja, zh) are left out, which leaves nothing to compare.")


def test_transfer_is_the_gain_over_each_languages_unsteered_success():
    made = run(language_matrix(lambda _, target: {"rate": 1, "base_rate": float(target == "fr")}))
    assert rows([made], 6)[0]["effect"] == -1


def test_proficiency_is_measured_and_not_assumed():
    def cell(_, target):
        return {"base_nats": {"en": 80, "zh": 30}[target], "damage": {"en": 5, "zh": 1}[target]}

    (row,) = rows([run(language_matrix(cell, ("en", "zh")))], 7)
    assert row["verdict"] == "supported"
    assert "weakest is en and the strongest zh" in row["test"]


def test_an_overflow_is_never_dropped_from_the_damage():
    made = run(language_matrix(lambda _, target: {"damage": 1 + 5 * (target == "ja")}, ("en", "ja")))
    made.outcomes.loc[0, "nats"] = np.inf
    (row,) = rows([made], 7)
    assert row["verdict"] == "inconclusive"
    assert np.isnan(row["effect"])
    assert "overflowed" in row["test"]


def test_stored_runs_give_the_same_table(tmp_path):
    from steering.storage import save_vectors
    from steering.vectors import build_vectors

    labels = {"concept": "c", "method": "m", "language": "en"}
    vectors = build_vectors([(labels, {"direction": (("layer", "hidden"), np.ones((1, 2)))})], [0], "m", "")
    for number, made in enumerate(world(1)):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "study.toml").touch()
        save_vectors(vectors, folder / "vectors.nc")
        save_results(replace(made, folder=folder))
    stored = [load_results(tmp_path / str(number)) for number in range(3)]
    pd.testing.assert_frame_equal(claims_table(stored), table_of(1))
