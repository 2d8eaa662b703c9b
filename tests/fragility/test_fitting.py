import jax
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import jaxfrag as jf
from benchmarks.peers import ordered_probit
from benchmarks.surveys import simulated
from jaxfrag import solve
from tests.fragility.samples import TRUTH, survey

IM = np.r_[0, np.geomspace(1e-3, 50, 200)]


@pytest.mark.parametrize("seed", range(3))
def test_fit_and_its_errors_are_statsmodels(seed):
    observed = survey(seed=seed)
    model, peer = jf.fit(observed), ordered_probit.fit(observed.im, observed.state, "newton")
    median, dispersion = ordered_probit.medians_and_dispersion(peer)
    np.testing.assert_allclose([*model.median, model.dispersion[0]], [*median, dispersion], 1e-6)
    assert model.estimate.log_likelihood == pytest.approx(peer.llf)
    error = peer.bse[0] * dispersion**2
    np.testing.assert_allclose(model.standard_error["dispersion"], error, rtol=1e-3)


def deck_survey(slopes, features=("im", "deck")):
    truth = jf.LogisticFragility(features, slopes, 0.5)
    return survey(truth=truth, covariates={"deck": np.random.default_rng(1).uniform(0, 1, 120)})


def test_a_logistic_fit_is_statsmodels():
    observed = deck_survey([4, -3])
    model = jf.fit(observed, features=["im", "deck"])
    x = sm.add_constant(np.c_[observed.im, observed.covariates["deck"]])
    peer = sm.Logit(observed.state, x).fit(disp=False)
    np.testing.assert_allclose([*model.intercept, *model.coefficients.values()], peer.params, 1e-6)
    np.testing.assert_allclose(np.hstack(list(model.standard_error.values())), peer.bse, 1e-3)


@pytest.mark.parametrize("features", [["im", "im**2"], ["im", "abs(deck - im)"]])
def test_logistic_curves_do_not_fall_even_where_the_data_do(features):
    observed = deck_survey([3, -7], features)
    with pytest.warns(jf.FitWarning, match="do not fall"):
        model = jf.fit(observed, features=features)
    grid = {"im": IM[:160, None], "covariates": {"deck": [0.1, 0.5, 0.9]}}
    assert np.diff(model.exceedance(**grid), axis=0).min() > -1e-9
    free = jf.fit(observed, features=features, monotone=False)
    assert np.diff(free.exceedance(**grid), axis=0).min() < -1e-3


def test_exact_shares_give_back_a_two_hazard_truth():
    truth = jf.TwoHazardFragility(2, 3, 0.7, 4, coefficients={"age": 0.02}, reference={"age": 30})
    random = np.random.default_rng(0)
    im, age = random.uniform(0, 3, (60, 2)), {"age": np.repeat(np.linspace(0, 60, 60), 2)}
    count = 50 * truth.state_probabilities(im, covariates={"age": age["age"][::2]}).ravel()
    observed = jf.Observations(im.repeat(2, 0), [0, 1] * 60, count=count, covariates=age)
    found = jf.fit(observed).parameters
    assert {name: float(x) for name, x in found.items()} == pytest.approx(
        {"a": 2, "b": 3, "c": 0.7, "exponent": 4, "age": 0.02}, rel=1e-5
    )


def test_counts_units_and_undamaged_zeros_change_nothing():
    observed = survey(40)
    median = jf.fit(observed[np.r_[:40, :20]]).median
    count = np.r_[np.full(20, 2), np.ones(20), 7]
    other = jf.Observations(np.r_[981 * observed.im, 0], np.r_[observed.state, 0], count=count)
    np.testing.assert_allclose(jf.fit(other).median, 981 * median, rtol=1e-6)
    with pytest.raises(ValueError, match="intensity is zero, but is 1 in row 2"):
        jf.fit(jf.Observations([0.1, 0.2, 0], [0, 1, 1]))


@pytest.mark.parametrize(
    "im, state, cause",
    [
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0, 0, 1, 1, 2, 2], "separated"),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [2, 2, 1, 0, 1, 0], "do not fix"),
        ([0.3] * 6, [0, 1, 2, 0, 1, 2], "do not fix"),
        ([0.1, 0.2, 0.3, 0.4], [0, 2, 0, 2], "in state 1"),
        ([0.1, 0.2, 0.3], [0, 0, 0], "in state 1, 2"),
        ([0.3], [2], "in state 0, 1"),
    ],
)
def test_undetermined_fits_are_tame_and_say_so(im, state, cause):
    with pytest.warns(jf.FitWarning, match=cause):
        model = jf.fit(jf.Observations(im, state, n_states=3))
    assert model.regularised and cause in repr(model)
    assert 0.01 < model.median[0] < model.median[1] < 10 and 0.05 < model.dispersion[0] < 3
    assert np.isfinite(model.interval(IM)).all()


@pytest.mark.filterwarnings("ignore::jaxfrag.FitWarning")
def test_no_small_sample_fails_and_none_compiles_again():
    jf.fit(survey())
    programs = solve._solve_one._cache_size()
    for seed in range(150):
        random = np.random.default_rng(seed)
        im = random.lognormal(random.normal(0, 5), random.uniform(0, 2), random.integers(1, 60))
        state = random.choice(3, len(im), p=random.dirichlet([0.5] * 3))
        count = random.integers(1, 10 ** random.integers(1, 4), len(im))
        states = jf.fit(jf.Observations(im, state, count=count, n_states=3)).state_probabilities(im)
        assert np.all(states >= 0) and np.allclose(states.sum(1), 1)
    assert solve._solve_one._cache_size() == programs


def test_a_covariate_that_hardly_varies_keeps_its_sources_slope_or_gets_none():
    source = jf.LognormalFragility(
        TRUTH.median, 0.7, coefficients={"year": -0.01}, reference={"year": 1970}
    )
    observed = survey(truth=source, covariates={"year": 1969 + np.arange(120) % 3})
    assert jf.fit(observed, prior=source).coefficients["year"] == pytest.approx(-0.01, rel=0.2)
    with pytest.warns(jf.FitWarning, match="year never varies"):
        model = jf.fit(survey(covariates={"year": [1970] * 120}), covariates=np.array(["year"]))
    np.testing.assert_allclose(
        model.exceedance(IM, covariates={"year": 2000}), jf.fit(survey()).exceedance(IM), atol=1e-6
    )


def test_a_prior_gives_scipys_penalised_optimum():
    observed, prior = survey(30), jf.LognormalFragility([0.1, 0.2], 0.4)

    def objective(v):
        cuts = np.r_[-np.inf, v[0], v[0] + np.exp(v[1]), np.inf]
        upper, lower = (np.log(observed.im) - cuts[np.add(observed.state, [[0], [1]])]) / np.exp(
            v[2]
        )
        penalty = np.sum((v - np.log([0.1, np.log(2), 0.4])) ** 2) / (2 * 0.5**2)
        return penalty - np.log(stats.norm.cdf(upper) - stats.norm.cdf(lower)).sum()

    expected = optimize.minimize(objective, [-1, -1, 0], tol=1e-9).x
    np.testing.assert_allclose(jf.fit(observed, prior=prior).vector, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::jaxfrag.FitWarning")
@pytest.mark.parametrize("with_prior", [False, True])
def test_gradients_in_float32_match_differences(with_prior):
    observed, direction = survey(60), np.random.default_rng(0).normal(size=60)

    def median(t, state):
        prior = jf.LognormalFragility([0.2 + t[2], 0.6], 0.5) if with_prior else None
        im, count = observed.im * (1 + t[0] * direction), 1 + t[1] * direction
        rows = jf.Observations(im, state, count=count, n_states=3)
        model = jf.fit(rows, prior=prior, prior_scale=0.3 + t[3])
        return model.median[1] + model.standard_error["median"][1]

    gradient = jax.jit(jax.grad(median))
    separated = np.searchsorted([0.2, 0.5], observed.im)
    for state in (observed.state, separated):
        expected = [(median(h, state) - median(-h, state)) / 2e-4 for h in 1e-4 * np.eye(4)]
        np.testing.assert_allclose(gradient(np.zeros(4), state), expected, rtol=3e-3, atol=1e-5)


def test_a_fit_of_constants_inside_jit_is_the_plain_fit():
    observed = survey()
    found = jax.jit(lambda im: jf.fit(observed).exceedance(im))(0.3)
    np.testing.assert_allclose(found, jf.fit(observed).exceedance(0.3), rtol=1e-5)


def test_class_weights_bias_nothing_unless_asked():
    truth, im = jf.LognormalFragility([0.8, 1.5], 0.6), np.geomspace(0.1, 0.9, 40)
    count = 100 * truth.state_probabilities(im)
    observed = jf.Observations(im.repeat(3), [0, 1, 2] * 40, count=count.ravel())
    np.testing.assert_allclose(jf.fit(observed, class_weights="balanced").median, [0.8, 1.5], 1e-5)
    raw = jf.fit(observed, class_weights="balanced", calibrate=False)
    assert raw.exceedance(im)[:, 1].mean() > 5 * truth.exceedance(im)[:, 1].mean()


def test_the_bootstrap_agrees_with_the_standard_errors_and_follows_groups():
    observed = survey(120)
    model, resampled = jf.fit(observed), jf.bootstrap(observed, 400)
    error = model.standard_error["median"]
    np.testing.assert_allclose(resampled.parameters["median"].std(0), error, rtol=0.2)
    np.testing.assert_array_equal(jf.bootstrap(observed, 50).draws, resampled.draws[:50])
    # Nine copies of each structure, in one group, hold no more than the structure does.
    copies = jf.Observations(observed.im, observed.state, count=[9] * 120, group=range(120))
    np.testing.assert_allclose(jf.fit(copies).standard_error["median"], error, rtol=0.2)
    spread = jf.bootstrap(copies, 400).parameters["median"].std(0)
    np.testing.assert_allclose(spread, error, rtol=0.2)


@pytest.mark.filterwarnings("ignore::jaxfrag.FitWarning")
def test_a_bootstrap_of_undamaged_structures_claims_no_certainty():
    observed = jf.Observations(np.linspace(0.1, 0.3, 20), [0] * 20, n_states=3)
    lower, upper = jf.bootstrap(observed, 200).interval(0.6)
    assert lower[0] < 0.02 and upper[0] > 0.7


@pytest.mark.filterwarnings("ignore::jaxfrag.FitWarning")
def test_intervals_from_two_towns_allow_for_other_towns():
    population, held = jf.LognormalFragility(TRUTH.median, np.hypot(0.7, 0.5)).exceedance(0.35), []
    for seed in range(100):
        random, town = np.random.default_rng(seed), np.arange(120) % 2
        im = random.lognormal(-1.2, 0.7, 120)
        state = simulated(TRUTH, im * random.lognormal(0, 0.5, 2)[town], random).state
        observed = jf.Observations(im, state, group=town, n_states=3)
        lower, upper = jf.fit(observed).interval(0.35)
        held.append((lower < population) & (population < upper))
    assert 0.85 < np.mean(held) < 0.98
    np.testing.assert_allclose(
        jf.bootstrap(observed, 400).interval(0.35), [lower, upper], atol=0.06
    )


@pytest.mark.filterwarnings("ignore::jaxfrag.FitWarning")
def test_intervals_cover_the_truth():
    limits = np.array([jf.fit(survey(80, seed)).interval([0.2, 0.5]) for seed in range(300)])
    expected = TRUTH.exceedance([0.2, 0.5])
    assert 0.86 < np.mean((limits[:, 0] < expected) & (expected < limits[:, 1])) < 0.94
