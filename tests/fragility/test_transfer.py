import numpy as np
import pytest
from scipy import integrate, special, stats

import jaxfrag as jf
from benchmarks.surveys import log_loss, simulated
from jaxfrag.adapt.group_effects import marginal_log_likelihood
from jaxfrag.adapt.mixture_prior import source_mixture
from jaxfrag.likelihood import Rows
from tests.fragility.samples import TRUTH, survey

WRONG = [jf.LognormalFragility(TRUTH.median * scale, 0.3) for scale in (0.1, 10)]
IM = np.array([0.1, 0.3, 0.8])


def test_the_posterior_and_trust_are_those_of_brute_force():
    observed, sources = survey(15), [TRUTH, jf.LognormalFragility([0.5, 0.8], 0.5)]
    _, prior = source_mixture(sources, observed)
    random = np.random.default_rng(0)
    which = random.choice(len(prior.weight), 200_000, p=prior.weight)
    root = np.linalg.cholesky(prior.covariance)[which]
    v = prior.mean[which] + np.einsum("nij,nj->ni", root, random.normal(size=(len(which), 3)))

    def exceedance(im):
        return special.ndtr((np.log(im) - [v[:, 0], v[:, 0] + np.exp(v[:, 1])]) / np.exp(v[:, 2]))

    weight = np.ones(len(v))
    for im, state in zip(observed.im, observed.state, strict=True):
        weight *= -np.diff(exceedance(im), axis=0, prepend=1, append=0)[state]
    weight /= weight.sum()
    model = jf.transfer(observed, sources)
    np.testing.assert_allclose(
        model.exceedance(IM), [exceedance(x) @ weight for x in IM], atol=0.01
    )
    np.testing.assert_allclose([*model.trust.values()], np.bincount(which // 2, weight), atol=0.03)


@pytest.mark.parametrize("count", [1, 300])
def test_group_effects_integrate_as_in_scipy(float64, count):
    observed = jf.Observations(IM.repeat(2), [0, 1, 1, 2, 2, 2], count=[count] * 6, group=[0] * 6)
    rho, ends = (
        0.3,
        np.r_[-np.inf, np.log(TRUTH.median), np.inf][np.add(observed.state, [[0], [1]])],
    )

    def log_density(effect):
        upper, lower = ((np.log(observed.im) - ends) / 0.7 + rho**0.5 * effect) / (1 - rho) ** 0.5
        mass = stats.norm.cdf(upper) - stats.norm.cdf(lower)
        return count * np.log(mass).sum() + stats.norm.logpdf(effect)

    effects = np.linspace(-4, 6, 1001)
    values = np.array([log_density(effect) for effect in effects])
    expected = values.max() + np.log(integrate.simpson(np.exp(values - values.max()), x=effects))
    point, rows = np.r_[TRUTH.vector, special.logit(rho)], Rows.of(TRUTH, observed)
    found = marginal_log_likelihood(TRUTH.form, point, rows, np.zeros(128, int), 2)[0]
    assert float(found) == pytest.approx(expected, abs=0.01)


def test_a_good_source_helps_and_wrong_ones_are_set_aside():
    unseen, losses = survey(3000, 99), []
    unseen = jf.Observations(unseen.im.round(1).clip(0.05), unseen.state)
    for seed in range(10):
        models = [jf.transfer(survey(30, seed), x) for x in ([TRUTH, *WRONG], WRONG, [])]
        losses.append([log_loss(model, unseen) for model in models])
        assert models[0].trust["source 0"] > 0.7 and models[1].trust["generic curves"] > 0.9
    helped, misled, alone = np.mean(losses, 0)
    assert helped < alone - 0.005 and misled < alone + 0.005


def test_one_town_says_much_of_itself_and_little_of_others():
    weak = jf.LognormalFragility(TRUTH.median / 2, 0.7)
    model = jf.transfer(survey(120, truth=weak, group=["here"] * 120), [TRUTH])
    here, elsewhere = (model.exceedance(0.3, group=name)[0] for name in ("here", "elsewhere"))
    assert here == pytest.approx(weak.exceedance(0.3)[0], abs=0.07)
    assert TRUTH.exceedance(0.3)[0] < elsewhere < here - 0.1
    assert elsewhere == model.exceedance(0.3)[0]
    lower, upper = model.interval([0.3, 0.3], group=["here", "elsewhere"])
    assert (upper - lower)[1, 0] > 3 * (upper - lower)[0, 0]
    copied = jf.LognormalFragility(model.median, model.dispersion)
    np.testing.assert_allclose(copied.exceedance(IM), model.exceedance(IM), atol=0.02)
    np.testing.assert_allclose(model.population.exceedance(IM), model.exceedance(IM), atol=0.015)


def test_sources_of_every_kind_give_the_missing_top_state():
    im = np.geomspace(0.02, 5, 30)
    table = jf.TabulatedFragility(im, TRUTH.exceedance(im))
    logistic = ["log(im)"], [2.4], [3.3, 1.4]
    count = 100 * TRUTH.state_probabilities(im).ravel()
    data = jf.Observations(im.repeat(3), [0, 1, 2] * 30, count=count)
    observed = jf.Observations([0.05, 0.1, 0.2, 0.3], [0, 0, 0, 1])
    expected = jf.transfer(observed, TRUTH).exceedance(IM)
    for sources in ([table], [data], [jf.LogisticFragility(*logistic), table]):
        np.testing.assert_allclose(
            jf.transfer(observed, sources).exceedance(IM), expected, atol=0.06
        )


def test_a_survey_of_one_intensity_leaves_the_slope_to_the_source():
    source, random = jf.LogisticFragility(["log(im)"], [2.0], [2.8, 1.2]), np.random.default_rng(0)
    observed = simulated(source, random.lognormal(np.log(0.3), 0.03, 30), random)
    for model in (jf.transfer(observed, source), jf.fit(observed, prior=source)):
        assert model.coefficients["log(im)"] == pytest.approx(2, abs=0.5)


def test_tied_medians_in_a_source_can_part():
    tied = jf.LognormalFragility([0.3, 0.3], 0.7)
    observed = survey(100)
    found = jf.fit(observed, prior=tied).state_probabilities(observed.im).mean(0)
    np.testing.assert_allclose(found, observed.state_counts / 100, atol=0.08)


def test_a_seed_repeats_and_states_merge():
    model = jf.transfer(survey(30), TRUTH)
    np.testing.assert_array_equal(model.model.draws, jf.transfer(survey(30), TRUTH).model.draws)
    np.testing.assert_allclose(
        model.merge_states([0, 0, 1]).exceedance(IM), model.exceedance(IM)[:, 1:]
    )


@pytest.mark.parametrize("method", ["transfer", "fine_tune", "fit_hierarchical", "fuse", "compare"])
@pytest.mark.parametrize(
    "source, message",
    [
        (jf.LognormalFragility([1, 2], 1, im_name="SA(1.0)"), r"measure of .*source.* 'SA\(1.0\)'"),
        (jf.LognormalFragility([1, 2], 1, unit="m/s2"), "unit of .*source.* is 'm/s2'"),
        (jf.LognormalFragility([1], 1), "source.* has 2 states"),
        (jf.LognormalFragility([1, 2, 3], 1), "target has 3 states.*source.* has 4"),
        (jf.TwoHazardFragility(1, 1, 1, 1), "source.* has 2 intensity measures"),
        (jf.LognormalFragility([1, 2], 1, coefficients={"age": 1}), "source.* needs .*'age'"),
    ],
)
def test_a_source_that_disagrees_is_named(method, source, message):
    observed = survey(30, im_name="Peak Ground Acceleration", unit="g")
    sources = {"source" if method.startswith("fi") else "sources": source}
    with pytest.raises(ValueError, match=message):
        getattr(jf, method)(observed=observed, **sources)


def test_sources_that_disagree_with_each_other_are_named():
    sources = {name: jf.LognormalFragility([1, 2], 1, im_name=name) for name in ("PGA", "PGV")}
    with pytest.raises(ValueError, match=r"source 'PGV'.*source 'PGA'"):
        jf.transfer(survey(30), sources)
