import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmlper as jm
from tests.samples import irregular, strong_motion


def random_direction(tree, leaf, seed):
    """A relative change in one leaf of the tree."""
    rng = np.random.default_rng(seed)
    leaves, structure = jax.tree.flatten(tree)
    return structure.unflatten(
        [
            np.asarray(x * rng.uniform(0.5, 1.5, np.shape(x)) * (i == leaf))
            for i, x in enumerate(leaves)
        ]
    )


def central_difference(function, point, direction, step=1e-6):
    ahead, behind = (
        function(jax.tree.map(lambda x, d, h=h: x + h * d, point, direction)) for h in (step, -step)
    )
    return np.asarray(ahead - behind) / (2 * step)


def dot(first, second):
    return float(sum(jax.tree.leaves(jax.tree.map(np.vdot, first, second))))


def assert_gradient_matches(loss, point):
    gradient, size = jax.grad(loss)(point), abs(float(loss(point)))
    for leaf in range(len(jax.tree.leaves(point))):
        direction = random_direction(point, leaf, leaf)
        expected = central_difference(loss, point, direction)
        assert dot(gradient, direction) == pytest.approx(expected, rel=1e-4, abs=1e-8 * size), leaf


@pytest.mark.parametrize("solver", [None, jm.Newmark(substeps=1)], ids=repr)
@pytest.mark.parametrize(
    "damping",
    [0.03, pytest.param(jm.Rayleigh(0.03), marks=pytest.mark.slow)],
    ids=["modal", "rayleigh"],
)
def test_every_input_of_a_yielding_run(solver, damping, float64):
    def loss(inputs):
        run = jm.simulate(*inputs, solver=solver)
        drifts = run.peak_drift_ratio.sum() + run.residual_drift_ratio.sum()
        return 100 * drifts + run.peak_floor_accel.mean() / 10 + jnp.mean(run.roof_accel**2)

    point = irregular(0, damping=damping, p_delta=True), strong_motion(600)
    assert (3.5 * jm.simulate(*point).peak_drift_ratio > 3 * point[0].law.yield_displacement).any()
    assert_gradient_matches(loss, point)
    direction = jax.tree.map(lambda x: np.asarray(x) * np.random.default_rng(0).uniform(), point)
    forward = jax.jvp(loss, (jax.tree.map(np.asarray, point),), (direction,))[1]
    assert forward == pytest.approx(dot(jax.grad(loss)(point), direction), rel=1e-8)


def test_a_mixed_batch_under_jit(float64):
    """Lengths, steps and substeps differ between lanes, and some outgrow the reverse's tape."""

    @jax.jit
    def loss(inputs):
        response = jm.simulate(*inputs)
        return 100 * response.peak_drift_ratio.mean() + jnp.mean(response.roof_accel**2) / 10

    frequencies = np.geomspace(0.7, 9, 35)
    buildings = jm.ShearBuilding.uniform(
        2, frequencies, law=jm.Bilinear(0.02 / frequencies[:, None] ** 2, 0.1)
    )
    motions = [strong_motion(500), strong_motion(300, 28)]
    assert jm.simulate(buildings, motions).substeps.max() >= 16
    assert_gradient_matches(loss, (buildings, motions))


def test_full_histories_and_energies(float64):
    def loss(building):
        run = jm.simulate(building, strong_motion(500), output="full")
        energy = run.energy.strain[-1] + run.energy.kinetic.mean() + run.energy.damping[-1]
        return energy / 1e5 + jnp.std(run.storey_force) / 1e6 + 100 * jnp.std(run.drift_ratio)

    assert_gradient_matches(loss, irregular(1, 2))


def test_scale_in_float32_by_every_transformation():
    building = jm.ShearBuilding.uniform(storeys=4, frequency=2.0, law=jm.Bilinear(0.0105, 0.5))
    motion = jm.far_field()[2]

    def drift(scale):
        return jm.simulate(building, motion.scaled(scale)).peak_drift_ratio.max()

    with jax.enable_x64(True):
        expected = [central_difference(drift, scale, 1.0) for scale in (1.0, 2.0)]
    assert jax.grad(drift)(1.0) == pytest.approx(expected[0], rel=1e-3)
    assert jax.jit(jax.jacfwd(drift))(1.0) == pytest.approx(expected[0], rel=1e-3)
    np.testing.assert_allclose(
        jax.vmap(jax.grad(drift))(jnp.array([1.0, 2.0])), expected, rtol=1e-3
    )


def test_jacobians_and_hessian(float64):
    motion = strong_motion(300)

    def energy(stiffness):
        run = jm.simulate(jm.ShearBuilding(1e5, 1e8 * stiffness), motion)
        return jnp.mean(run.roof_accel.reshape(3, -1) ** 2, axis=1)

    point, direction = np.array([1.0, 0.8]), np.array([0.3, -0.7])
    np.testing.assert_allclose(jax.jacfwd(energy)(point), jax.jacrev(energy)(point), rtol=1e-9)
    expected = central_difference(jax.jacrev(energy), point, direction)
    np.testing.assert_allclose(jax.hessian(energy)(point) @ direction, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "solver", [None, pytest.param(jm.Newmark(substeps=1), marks=pytest.mark.slow)], ids=repr
)
def test_finite_at_rest_when_padded_and_after_collapse(solver):
    def loss(inputs):
        response = jm.simulate(*inputs, solver=solver)
        parts = response.peak_drift_ratio, response.peak_floor_accel, response.residual_drift_ratio
        return sum(map(jnp.nansum, parts)) + jnp.nansum(response.roof_accel)

    motions = [
        jm.GroundMotion(np.zeros(50), 0.01),
        strong_motion(400),
        strong_motion(700).scaled(40),
    ]
    point = [irregular(2, 1), irregular(2, 2)], motions
    assert jm.simulate(*point, solver=solver).collapsed.tolist() == [[False, False, True]] * 2
    gradient = jax.grad(loss)(point)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
    assert np.abs(gradient[1][1].accel).max() > 0


def test_an_invalid_run_spoils_only_the_gradients_that_use_it():
    def drift(scale, mass, run):
        buildings = jm.ShearBuilding(mass, 1e8)
        return jm.simulate(buildings, strong_motion(300).scaled(scale)).peak_drift_ratio[run, 0]

    gradient, mass = jax.grad(drift, (0, 1)), jnp.array([[1e5], [-1e5]])
    by_scale, by_mass = gradient(1.0, mass, 0)
    assert by_scale == pytest.approx(float(drift(1.0, mass[:1], 0)), rel=1e-4)
    assert by_mass[1, 0] == 0
    assert np.isnan(gradient(1.0, mass, 1)[0])


def test_modes_that_nearly_coincide_keep_a_finite_gradient():
    stiffness = np.full(20, 1e8)
    stiffness[[4, 14]] = 3e9  # two high modes, each confined to one storey

    def drift(scale):
        building = jm.ShearBuilding(1e5, scale * stiffness)
        return jm.simulate(building, strong_motion(400), output="peaks").peak_drift_ratio.sum()

    with jax.enable_x64(True):
        expected = central_difference(drift, 1.0, 1.0)
    assert jax.grad(drift)(1.0) == pytest.approx(expected, rel=5e-3)
