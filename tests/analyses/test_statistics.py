import numpy as np
import pytest
from scipy.stats import binomtest, permutation_test

from analyses.statistics import gain, mean, pooled_perplexity, rate


def test_a_rate_of_all_successes_has_wilsons_interval():
    expected = binomtest(20, 20).proportion_ci(method="wilson")
    assert rate([1] * 20, range(20))[1:3] == pytest.approx((expected.low, expected.high))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=12)
    alone, copied = mean(values, range(12)), mean(np.repeat(values, 10), np.repeat(range(12), 10))
    assert copied[:3] == pytest.approx(alone[:3])
    assert copied.n == 120


def test_a_missing_value_is_left_out_and_not_counted_as_zero():
    estimate = rate([1, 1, np.nan, 0], range(4))
    assert (estimate.value, estimate.n) == (pytest.approx(2 / 3), 3)


@pytest.mark.parametrize(("groups", "excludes_zero"), [(1, False), (5, False), (6, True)])
def test_a_gain_needs_more_groups_than_a_coin_could_explain(groups, excludes_zero):
    assert (gain([1] * groups, [0] * groups, range(groups)).low > 0) == excludes_zero


def test_intervals_cover_the_truth_for_dependent_items():
    rng, covered, false_alarms = np.random.default_rng(0), 0, 0
    groups = np.repeat(range(12), 4)
    for _ in range(150):
        chances = np.repeat(rng.beta(1, 2, 12), 4)
        first, second = (rng.random(48) < chances for _ in range(2))
        estimate = rate(first, groups)
        covered += estimate.low <= 1 / 3 <= estimate.high
        false_alarms += gain(first, second, groups).low > 0
    assert covered >= 135
    assert false_alarms <= 8


def test_perplexity_pools_tokens_and_keeps_an_overflow():
    assert pooled_perplexity([2.0, 10.0], [1, 5]) == pytest.approx(np.exp(2))
    assert np.isnan(pooled_perplexity([2.0, np.nan], [1, 5]))


@pytest.mark.parametrize("seed", range(20))
def test_a_gain_excludes_zero_only_where_an_exact_sign_flip_test_agrees(seed):
    rng = np.random.default_rng(seed)
    differences = rng.choice([-1 / 3, 0, 1 / 3, 2 / 3], size=rng.integers(6, 10), p=[0.05, 0.25, 0.5, 0.2])
    exact = permutation_test([differences], np.mean, permutation_type="samples", alternative="greater")
    estimate = gain(differences, np.zeros(len(differences)), range(len(differences)))
    assert estimate.low <= 0 or exact.pvalue <= 0.025


@pytest.mark.parametrize("groups", [6, 8, 12, 24])
def test_groups_that_agree_on_a_fraction_claim_no_certainty(groups):
    # One of five control draws succeeds on every item.
    unseen = binomtest(0, groups).proportion_ci(method="exact").high
    estimate = gain([1] * groups, [0.2] * groups, range(groups))
    assert estimate.low == pytest.approx(0.8 * (1 - unseen) - unseen)
    assert rate([0.2] * 3 * groups, np.arange(3 * groups) // 3) == pytest.approx(
        (*rate([0.2] * groups, range(groups))[:3], 3 * groups)
    )
