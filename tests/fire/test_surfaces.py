import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr

import ffe
from benchmarks.peers import scipy_surface

# Most tests share this grid's shape, so that each kind of fit compiles once.
SA, LOAD = np.linspace(0, 6, 30), np.linspace(0, 2000, 30)


def lognormal(im, median, dispersion):
    return np.where(im > 0, ndtr(np.log(np.maximum(im, 1e-9) / median) / dispersion), 0)


def equation1(x, y, E=0.97, C1=2.5, C2=900.0, alpha=0.4, n=5.0):
    power = (x / C1 + y / C2 + alpha * x / C1 * y / C2) ** n
    return E * power / (power + 1)


def simulated(seed, samples=200):
    """Two lognormal hazards, the first of which weakens against the second, with binomial noise."""
    random = np.random.default_rng(seed)
    first = lognormal(SA, random.uniform(1, 5), random.uniform(0.2, 0.6))[:, None]
    weakened = LOAD * (1 + random.uniform(0, 0.1) * SA[:, None])
    second = lognormal(weakened, random.uniform(300, 1600), random.uniform(0.05, 0.5))
    return random.binomial(samples, 1 - (1 - first) * (1 - second)) / samples


def test_equation_1_is_recovered_and_preferred_on_its_own_surface():
    surface = ffe.fit_surface(SA, LOAD, equation1(SA[:, None], LOAD))
    assert surface.family == "equation1"
    assert surface.parameters == pytest.approx(
        {"E": 0.97, "C1": 2.5, "C2": 900, "alpha": 0.4, "n": 5}, rel=1e-3
    )
    assert surface([[1.0], [2.2]], [0, 450.0, 700.0]) == pytest.approx(
        equation1(np.array([[1.0], [2.2]]), np.array([0, 450, 700])), abs=1e-4
    )
    with pytest.warns(UserWarning, match="edge of its domain"):
        assert surface(9.0, 0.0) == surface(6.0, 0.0)


def test_independent_lognormals_are_recovered_with_their_boundaries():
    grid = 1 - np.outer(1 - lognormal(SA, 3.63, 0.344), 1 - lognormal(LOAD, 861.2, 0.35))
    surface = ffe.fit_surface(SA, LOAD, grid)
    assert [*surface.parameters.values()] == pytest.approx([3.63, 861.2, 0.344, 0.35, 1], rel=1e-3)
    assert surface(0, 0) == 0 and surface(8.0, 0) == pytest.approx(
        lognormal(8.0, 3.63, 0.344), abs=1e-4
    )
    first, second, *_ = surface.boundaries()
    found = np.ravel([first.median, first.dispersion, second.median, second.dispersion])
    assert found == pytest.approx([3.63, 0.344, 861.2, 0.35], rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_equation_1_is_as_good_as_curve_fit_and_the_scores_are_true(seed):
    grid = simulated(seed)
    surface = ffe.fit_surface(SA, LOAD, grid, "equation1")
    assert surface.scores.rmse <= scipy_surface.rmse(SA, LOAD, grid) * (1 + 1e-4)
    error = np.abs(surface(SA[:, None], LOAD) - grid)
    expected = (
        1 - np.mean(error**2) / grid.var(),
        np.sqrt(np.mean(error**2)),
        error.mean(),
        error.max(),
    )
    assert surface.scores == pytest.approx(expected, rel=1e-3)


@pytest.mark.filterwarnings("ignore:the fit did not converge")
@pytest.mark.parametrize("family", ["equation1", "best"])
@pytest.mark.filterwarnings("ignore:the fit is poor", "ignore:the grid does not resolve")
def test_any_grid_gives_a_rising_surface_of_probabilities(family):
    random, step = np.random.default_rng(0), np.maximum(SA[:, None] > 3, LOAD > 500)
    grids = [
        simulated(9),
        simulated(9)[::-1],
        random.random((30, 30)),
        1.0 * step,
        0.02 * simulated(3),
    ]
    for grid in [*grids, np.zeros((30, 30)), np.ones((30, 30))]:
        surface = ffe.fit_surface(SA, LOAD, grid, family, domain=(8, 2500))
        values = np.asarray(surface(np.linspace(0, 8, 99)[:, None], np.linspace(0, 2500, 99)))
        assert values.min() >= 0 and values.max() <= 1
        assert min(np.diff(values, axis=axis).min() for axis in (0, 1)) > -2e-6


def test_the_binomial_fit_maximises_the_likelihood():
    grid = simulated(1, samples=40)
    surface = ffe.fit_surface(SA, LOAD, grid, "gumbel", "binomial", samples=40)

    def cost(logs):
        median1, median2, dispersion1, dispersion2, theta = np.exp(logs)
        first = -np.log1p(-lognormal(SA, median1, dispersion1).clip(0, 1 - 1e-15))[:, None]
        second = -np.log1p(-lognormal(LOAD, median2, dispersion2).clip(0, 1 - 1e-15))
        fails = np.clip(
            1 - np.exp(-((first**theta + second**theta) ** (1 / theta))), 1e-9, 1 - 1e-9
        )
        return -np.sum(grid * np.log(fails) + (1 - grid) * np.log1p(-fails))

    found = np.log([*surface.parameters.values()], dtype=float)
    np.testing.assert_allclose(
        minimize(cost, found + 0.05, method="Nelder-Mead").x, found, atol=3e-3
    )


@pytest.mark.parametrize("family", ["equation1", "gumbel"])
def test_a_batch_equals_single_fits_and_a_bad_grid_spoils_only_itself(family):
    grids = np.stack([simulated(0), simulated(1), 2 * simulated(2)])
    axes = jnp.asarray(SA), jnp.asarray(LOAD)
    batch = jax.jit(jax.vmap(lambda grid: ffe.fit_surface(*axes, grid, family)))(grids)
    single = ffe.fit_surface(SA, LOAD, grids[1], family)
    assert batch[1](2.0, 500.0) == pytest.approx(float(single(2.0, 500.0)), abs=1e-3)
    assert batch.converged.tolist() == [True, True, False] and np.isnan(batch[2](2.0, 500.0))


@pytest.mark.filterwarnings("ignore:the fit did not converge")
def test_grids_that_determine_no_surface_say_so():
    with pytest.warns(UserWarning, match="the fit is poor"):
        ffe.fit_surface(SA, LOAD, 1 - simulated(0))
    step = np.maximum(SA[:, None] > 0, lognormal(LOAD, 900, 0.3))
    with pytest.warns(UserWarning, match="does not resolve the rise with im1"):
        ffe.fit_surface(SA, LOAD, step)
    edges = ffe.example_study().boundaries("slight")
    assert edges.first is None and edges.second.median < 400


def test_gradients_agree_with_finite_differences():
    """Through the fit in float32, against differences of fits."""
    grid = 0.05 + 0.9 * simulated(4)

    def predicted(grid, sa, at):
        return ffe.fit_surface(sa, LOAD, grid)(at[0], at[1])

    point = np.array([2.0, 500.0])
    by_grid, by_axis, by_point = jax.grad(predicted, (0, 1, 2))(
        jnp.array(grid), jnp.array(SA), point
    )
    change = np.exp(-((SA[:, None] - 2) ** 2) - ((LOAD - 500) / 400) ** 2)
    difference = predicted(grid + 0.03 * change, SA, point) - predicted(
        grid - 0.03 * change, SA, point
    )
    assert np.sum(by_grid * change) == pytest.approx(float(difference) / 0.06, rel=0.02)
    difference = predicted(grid, SA, point + np.array([0.02, 0])) - predicted(
        grid, SA, point - np.array([0.02, 0])
    )
    assert by_point[0] == pytest.approx(float(difference) / 0.04, rel=0.01)
    # Stretching an axis is the same as shrinking the point.
    assert by_axis @ SA == pytest.approx(-float(by_point[0]) * point[0], rel=0.01)


@pytest.mark.parametrize("family", ["equation1", "best"])
def test_gradients_are_finite_at_zero_intensity(family):
    surface = ffe.fit_surface(SA, LOAD, simulated(0), family)
    slopes = jax.vmap(jax.grad(surface, (0, 1)))(
        jnp.array([0.0, 0, 2, 6]), jnp.array([0.0, 500, 0, 2000])
    )
    assert np.all(np.isfinite(slopes)) and np.min(slopes) > -1e-6


@pytest.mark.parametrize(("state", "published"), [(1, 0.047), (2, 0.045), (3, 0.063)])
def test_the_default_halves_equation_1s_error_on_the_tsunami_grid(shared_data, state, published):
    path = shared_data / "multihazard" / "earthquake_tsunami_30x30.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1).reshape(30, 30, 5)
    axes, grid = (table[:, 0, 0], table[0, :, 1]), table[..., 1 + state]
    assert ffe.fit_surface(*axes, grid).scores.rmse <= published / 2
    assert (
        ffe.fit_surface(*axes, grid, "equation1").scores.rmse
        <= scipy_surface.rmse(*axes, grid) * 1.0001
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((SA, LOAD, 100 * simulated(0)), "probability must be from 0 to 1"),
        ((SA, LOAD, simulated(0) * np.nan), "probability must be from 0 to 1"),
        ((SA[::-1], LOAD, simulated(0)), "im1 must be .*increasing"),
        ((SA, LOAD - 1, simulated(0)), "im2 must be .*zero or above"),
        ((SA[:9], LOAD, simulated(0)[:9].T), "shapes"),
        (([1, 2], [1, 2], np.eye(2)), "at least 2 × 3"),
        ((SA, LOAD, simulated(0), "spline"), "family"),
    ],
)
def test_bad_grids_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ffe.fit_surface(*arguments)
