import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate

import jaxfrag as jf
from jaxfrag.risk import HazardCurveWarning, annual_rate_interval
from jaxfrag.wrappers import Adapted

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

COARSE = np.array([1e-3, 0.1, 10.0])
MODEL = jf.LognormalFragility([0.3, 0.9], 0.5)


def power_law(im, slope=2.5):
    return 1e-4 * im**-slope


def closed_form(median, dispersion, slope=2.5, xp=np):
    return power_law(median, slope) * xp.exp((slope * dispersion) ** 2 / 2)


@pytest.mark.parametrize("dispersion, bound", [(0.6, 1e-9), (0.05, 1e-7), (0.01, 1e-4)])
@pytest.mark.parametrize("slope", [1.0, 2.5, 4.0])
def test_three_points_of_a_power_law_give_the_closed_form(dispersion, bound, slope):
    model = jf.LognormalFragility([0.4, 1.3], dispersion)
    found = jf.annual_rate(model, COARSE, power_law(COARSE, slope))
    np.testing.assert_allclose(found, closed_form(model.median, dispersion, slope), rtol=bound)


@pytest.mark.parametrize("seed", range(6))
def test_bent_curves_match_adaptive_quadrature(seed):
    random = np.random.default_rng(seed)
    x = np.log(np.sort(np.r_[1e-3, random.lognormal(-1, 1, 6), 50]))
    slopes = np.sort(random.uniform(0.3, 5, 7))
    y = np.r_[0, -np.cumsum(slopes * np.diff(x))]
    corners = np.sort(random.lognormal(-1, 0.5, 3))
    model = [
        jf.LognormalFragility(corners[1], 0.7, no_damage_limit=corners[0]),
        jf.TabulatedFragility(corners[1:], [0.3, 0.9], no_damage_limit=corners[0]),
        jf.LogisticFragility(["log(im)"], [6.0], 3.0),
    ][seed % 3]

    def density(at, slope):
        return model.exceedance(np.exp(at))[0] * slope * np.exp(np.interp(at, x, y))

    expected = np.exp(y[-1]) * model.exceedance(50)[0]
    for low, high in itertools.pairwise(np.union1d(x, np.log(corners))):
        slope = slopes[np.searchsorted(x, high) - 1]
        expected += integrate.quad(density, low, high, (slope,), epsabs=0, epsrel=1e-9)[0]
    np.testing.assert_allclose(jf.annual_rate(model, np.exp(x), np.exp(y)), expected, rtol=1e-7)


def test_a_short_curve_is_continued_and_says_so():
    im = np.array([1e-3, 0.4])
    with pytest.warns(HazardCurveWarning, match="ends too low.*state 2"):
        found = jf.annual_rate(MODEL, im, power_law(im))
    np.testing.assert_allclose(found, closed_form(MODEL.median, 0.5), rtol=1e-8)


def test_no_event_exceeds_the_first_zero():
    im = np.array([0.01, 0.1, 1.0, 2.0, 4.0])
    rate = power_law(im) * [1, 1, 1, 0, 0]
    steps = jf.LognormalFragility([0.5, 1.5, 2.5], 0.02)
    expected = closed_form(steps.median, 0.02) * [1, 1, 0]
    np.testing.assert_allclose(jf.annual_rate(steps, im, rate), expected, rtol=1e-6, atol=1e-20)
    assert not jf.annual_rate(steps, im, 0 * rate).any()


def test_a_curve_that_starts_too_high_warns_also_when_traced():
    im = np.array([0.2, 1.0, 10.0])
    exact = closed_form(0.3, 0.5)
    with pytest.warns(HazardCurveWarning, match="starts too high.*state 1") as caught:
        found = jf.annual_rate(MODEL, im, power_law(im))[0]
    assert f"{exact / found - 1:.0%}" in str(caught[0].message)
    with pytest.warns(HazardCurveWarning, match="starts too high"):
        batch = jax.jit(jax.vmap(lambda scale: jf.annual_rate(MODEL, im, scale * power_law(im))))
        rates = np.asarray(batch(jnp.array([1.0, 2.0, -1.0])))
    np.testing.assert_allclose(rates[:, 0], [found, 2 * found, np.nan], rtol=1e-4)


@pytest.mark.parametrize("last", [1.0, 0.0], ids=["positive", "ends in zero"])
def test_float32_gradients_match_the_closed_form(last):
    im = np.geomspace(1e-3, 100, 12)

    def found(median, dispersion, slope, stretch):
        rate = power_law(im, slope).at[-1].multiply(last)
        return jf.annual_rate(jf.LognormalFragility(median, dispersion), stretch * im, rate)[0]

    def exact(median, dispersion, slope, stretch):
        return closed_form(median / stretch, dispersion, slope, jnp)

    at = (0.4, 0.5, 2.5, 1.0)
    value, slopes = jax.jit(jax.value_and_grad(found, range(4)))(*at)
    assert value.dtype == jnp.float32
    np.testing.assert_allclose(value, exact(*at), rtol=2e-5)
    np.testing.assert_allclose(slopes, jax.grad(exact, range(4))(*at), rtol=2e-4)


def test_a_model_can_be_the_argument_of_grad():
    slopes = jax.jit(jax.grad(lambda x: jf.annual_rate(x, COARSE, power_law(COARSE)).sum()))(MODEL)
    expected = -2.5 * closed_form(MODEL.median, 0.5) / MODEL.median
    np.testing.assert_allclose(slopes.median, expected, rtol=2e-4)


def test_groups_covariates_and_draws():
    template = jf.LognormalFragility([0.3, 0.9], 0.5, coefficients={"age": 0.01})
    draws = template.vector + np.random.default_rng(0).normal(size=(50, 4)) * [0.2, 0.1, 0.1, 0]
    ensemble = jf.Ensemble(template, draws)
    model = Adapted(names=MODEL.names, model=MODEL, groups={"town": ensemble}, remarks=())
    each = ensemble.parameters
    exact = closed_form(each["median"] * np.exp(-0.2), each["dispersion"])
    arguments, site = (model, COARSE, power_law(COARSE)), {"group": "town"}
    site["covariates"] = {"age": 20}
    np.testing.assert_allclose(jf.annual_rate(*arguments, **site), exact.mean(0), rtol=1e-8)
    limits = annual_rate_interval(*arguments, 0.8, **site)
    np.testing.assert_allclose(limits, np.quantile(exact, [0.1, 0.9], axis=0), rtol=1e-8)


@pytest.mark.parametrize(
    "model, im, rate, message",
    [
        (MODEL, [0.1, 1], [1e-3, 1e-2], "rate must not rise.*row 1"),
        (MODEL, [1, 0.1], [1e-2, 1e-3], "im must rise"),
        (MODEL, [0, 1], [1e-2, 1e-3], "im must be positive"),
        (MODEL, [0.1, 1], [np.inf, 1e-3], "rate must be finite"),
        (MODEL, [0.1, 1], [1e-2], "both be"),
        (MODEL, [0.1, 1], [1e-2, 0], "two positive rates"),
        (jf.TwoHazardFragility(1, 1, 0, 2), [0.1, 1], [1e-2, 1e-3], "this model has two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_curves_are_refused(model, im, rate, message):
    with pytest.raises(ValueError, match=message):
        jf.annual_rate(model, im, rate)
