import numpy as np
import pytest
from scipy import stats

import ffe
from ffe.sampling import wilson_interval

MOMENTS = {
    "dead_load": (1.05, 0.1),
    "mass": (1.05, 0.1),
    "yield_strength": (1, 0.1),
    "damping": (0.065, 0.6),
    "growth_factor": (1, 0.3),
    "opening_factor": (1, 0.25),
}


@pytest.mark.parametrize(
    "correlation", [{}, {("dead_load", "mass"): 0.8, ("mass", "damping"): -0.3}]
)
def test_samples_fill_every_stratum_and_have_the_correlations(correlation):
    samples = ffe.Uncertainty(correlation=correlation).draw(440, 44, seed=3)._asdict()
    assert set(np.bincount(samples.pop("record"))) == {10}
    for name, (mean, variation) in MOMENTS.items():
        law = stats.lognorm(np.sqrt(np.log(1 + variation**2)), scale=mean / np.hypot(1, variation))
        assert (law.mean(), law.std()) == pytest.approx((mean, mean * variation))
        assert sorted((440 * law.cdf(samples[name])).astype(int)) == list(range(440))
    expected, names = np.eye(6), list(samples)
    for (first, second), value in correlation.items():
        expected[names.index(first), names.index(second)] = value
    found = np.corrcoef(np.log(list(samples.values())))
    np.testing.assert_allclose(np.triu(found), expected, atol=0.03)


@pytest.mark.parametrize(
    ("correlation", "cause"),
    [
        ({("mass", "load"): 0.5}, "needs two of"),
        ({("mass", "dead_load"): 1.5}, "from -0.9999"),
        ({("mass", "dead_load"): 0.5, ("dead_load", "mass"): 0.2}, "twice"),
        (
            {("mass", "dead_load"): 0.9, ("mass", "damping"): 0.9, ("dead_load", "damping"): -0.9},
            "contradict",
        ),
    ],
)
def test_bad_correlations_are_refused(correlation, cause):
    with pytest.raises(ValueError, match=cause):
        ffe.Uncertainty(correlation=correlation)


def test_the_sample_size_rule_is_the_papers_and_is_safe_at_0_and_1():
    rule = ffe.Precision()
    assert rule.required(5000, 10_000) == 9604
    assert rule.required(0, 10) == rule.required(10, 10) > 4000
    enough = next(n for n in range(10, 1000) if rule.required(0, n) <= n)
    assert stats.binom.pmf(0, enough, 0.012) < 0.05


@pytest.mark.parametrize("failures", [0, 1, 77, 200])
def test_the_interval_is_wilsons(failures):
    expected = stats.binomtest(failures, 200).proportion_ci(0.9, method="wilson")
    assert wilson_interval(failures, 200, 0.9) == pytest.approx(expected)
