import random

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from analyses.judges import VERDICTS
from analyses.ratings import human_summary
from analyses.ratings.cards import Card, deck, generations
from analyses.ratings.store import RatingStore
from analyses.results import load_results
from steering.errors import SteeringError
from tests.analyses.ratings.made_up import MONEY, RIVER, made_up_run, outcome


def rate_by_text(results, verdicts, rater="Ana"):
    cards = deck(generations(results))
    RatingStore(results.folder).record(rater, {c: verdicts[c.text] for c in cards if c.text in verdicts})


def test_without_ratings_it_is_empty_and_writes_nothing(tmp_path):
    summary = human_summary(made_up_run(tmp_path, [outcome(0, "fish")]))
    assert summary.empty and {"rater", "success_low", "kappa"} <= set(summary.columns)
    assert not (tmp_path / "ratings").exists()


@pytest.mark.parametrize("seed", range(3))
def test_figures_equal_an_independent_computation(tmp_path, seed):
    rng = random.Random(seed)
    human = rng.choices(VERDICTS, k=40)
    judge = [rng.choice([own, own, None, *VERDICTS]) for own in human]
    made_up_run(tmp_path, [outcome(i, f"00{i}", verdict) for i, verdict in enumerate(judge)])
    results = load_results(tmp_path)
    rate_by_text(results, {f"00{i}": verdict for i, verdict in enumerate(human)})
    [row] = human_summary(results).itertuples()
    both = np.array([pair for pair in zip(human, judge, strict=True) if pair[1]])
    wilson = binomtest(human.count("target"), 40).proportion_ci(method="wilson")
    assert (row.rater, row.judge, row.n, row.compared) == ("Ana", "embedding", 40, len(both))
    assert row.success == pytest.approx(human.count("target") / 40)
    assert row.success_low <= wilson.low + 1e-9 and row.success_high >= wilson.high - 1e-9
    assert row.kappa == pytest.approx(cohen_kappa_score(*both.T))
    assert row.agreement == pytest.approx(np.mean(both[:, 0] == both[:, 1]))
    assert row.judge_success == pytest.approx(np.mean(both[:, 1] == "target"))


def test_one_rating_serves_identical_texts_but_not_trials_that_nobody_was_given(tmp_path):
    rows = [outcome(0, "fish"), outcome(0, "fish", condition="unsteered"), outcome(0, "fish", trial=2)]
    results = made_up_run(tmp_path, [*rows, outcome(1, "cash", trial=2), outcome(1, None, None)])
    rate_by_text(results, {"fish": "target"})
    rate_by_text(results, {"fish": "other"}, rater="Bo")
    assert human_summary(results)[["trial", "condition", "rater", "success"]].values.tolist() == [
        [0, "steered", "Ana", 1],
        [0, "steered", "Bo", 0],
        [0, "unsteered", "Ana", 1],
        [0, "unsteered", "Bo", 0],
    ]


def test_draws_of_a_control_count_as_one_item(tmp_path):
    texts = [(0, "fish"), (0, "fish"), (0, "cash"), (1, "cash")]
    rows = [outcome(item, text, condition="random", draw=n) for n, (item, text) in enumerate(texts)]
    results = made_up_run(tmp_path, rows)
    rate_by_text(results, {"fish": "target", "cash": "other"})
    [row] = human_summary(results).itertuples()
    assert (row.n, row.texts, row.success) == (2, 4, pytest.approx(1 / 3))


def test_a_loop_is_the_judges_unclear_and_a_failed_judge_is_missing(tmp_path):
    rows = [outcome(0, "fish fish", degenerate=True), outcome(0, "fish", None, trial=1)]
    results = made_up_run(tmp_path, rows)
    rate_by_text(results, {"fish fish": "unclear", "fish": "target"})
    looped, failed = human_summary(results).itertuples()
    assert (looped.agreement, looped.judge_success) == (1, 0) and np.isnan(looped.kappa)
    assert (failed.success, failed.compared) == (1, 0) and np.isnan(failed.agreement)


def test_ratings_follow_their_texts_through_a_rerun(tmp_path):
    rate_by_text(made_up_run(tmp_path, [outcome(0, "fish"), outcome(1, "reeds")]), {"fish": "target"})
    rerun = [outcome(5, "fish", trial=1, prompt="Prompt 0"), outcome(1, "fish")]
    assert human_summary(made_up_run(tmp_path, rerun))[["trial", "n"]].values.tolist() == [[1, 1]]


@pytest.mark.parametrize(("places", "fair"), [([0, 1], True), ([0, 2], False), ([0, 1, 2, 3], True)])
def test_a_sample_with_gaps_is_marked(tmp_path, places, fair):
    results = made_up_run(tmp_path, [outcome(i, f"text {i}") for i in range(4)])
    cards = deck(generations(results))
    rate_by_text(results, {cards[place].text: "target" for place in places})
    [row] = human_summary(results).itertuples()
    assert (row.random_sample, row.unrated) == (fair, 4 - len(places))


def test_the_options_do_not_tell_the_target():
    one, reverse = Card("p", "t", RIVER, MONEY), Card("p", "t", MONEY, RIVER)
    assert one.options == reverse.options and one.key != reverse.key
    assert (one.verdict("b"), reverse.verdict("b")) == ("target", "other")


def test_a_damaged_file_is_named_and_never_replaced(tmp_path):
    results = made_up_run(tmp_path, [outcome(0, "fish")])
    rate_by_text(results, {"fish": "target"})
    file = tmp_path / "ratings" / "ratings.jsonl"
    file.write_text(damaged := file.read_text() + '{"rater": "Ana"')
    with pytest.raises(SteeringError, match="line 2"):
        rate_by_text(results, {"fish": "other"}, rater="Bo")
    assert file.read_text() == damaged
