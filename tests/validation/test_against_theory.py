import diffrax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import scipy.signal

import jaxmlper as jm
from benchmarks.timing import relative_error
from tests.samples import irregular, strong_motion

STEP = jm.GroundMotion(np.ones(400), 0.01)


def step_error(solver):
    omega, ratio = 2 * np.pi * 2, 0.05
    root = np.sqrt(1 - ratio**2)
    phase = omega * root * STEP.time
    exact = 1 - np.exp(-ratio * omega * STEP.time) * (np.cos(phase) - ratio / root * np.sin(phase))
    return relative_error(
        jm.simulate(jm.ShearBuilding.uniform(1, 2.0), STEP, solver=solver).roof_accel, exact
    )


def test_an_oscillator_under_a_step_follows_the_closed_form():
    assert step_error(None) < 1e-3


@pytest.mark.parametrize("scheme", [jm.CentralDifference, jm.Newmark])
def test_both_schemes_are_second_order(scheme, float64):
    assert step_error(scheme(2)) / step_error(scheme(4)) == pytest.approx(4, rel=0.01)


def test_a_plastic_oscillator_under_a_step_reaches_the_closed_form_ductility():
    """Equating work and strain energy gives 1 / (2·(1 − load/strength)), here 2.5."""
    yield_displacement = 1.25 / (2 * np.pi * 2) ** 2
    building = jm.ShearBuilding.uniform(1, 2.0, law=jm.Bilinear(yield_displacement, 0), damping=0)
    response = jm.simulate(building, jm.GroundMotion(np.ones(60), 0.01))
    assert 3.5 * response.peak_drift_ratio[0] / yield_displacement == pytest.approx(2.5, rel=1e-3)
    assert response.peak_floor_accel[0] == pytest.approx(1.25, rel=1e-4)


def matrices(building):
    """Storey drifts from floor displacements, and 5% damping in every mode."""
    drift = np.eye(building.storeys) - np.eye(building.storeys, k=-1)
    mass = np.diag(building.mass)
    values, shapes = scipy.linalg.eigh(drift.T @ np.diag(building.stiffness) @ drift, mass)
    return drift, mass @ shapes @ np.diag(0.1 * np.sqrt(values)) @ shapes.T @ mass


@pytest.mark.parametrize("count", [1, 10])
def test_forty_elastic_storeys_match_an_exact_linear_solution(count):
    building, motion = irregular(0, 40, law=None), strong_motion()
    drift, damping = matrices(building)
    rates = (
        -np.hstack([drift.T @ np.diag(building.stiffness) @ drift, damping])
        / building.mass[:, None]
    )
    system = np.vstack([np.eye(40, 80, 40), rates]), -np.repeat([[0], [1]], 40, 0), rates[-1:], 0
    _, exact, _ = scipy.signal.lsim(system, motion.accel, motion.time)
    assert relative_error(jm.simulate([building] * count, motion)[0].roof_accel, exact) < 5e-3


def test_a_yielding_building_matches_diffrax(float64):
    building, motion = irregular(1), strong_motion(600)
    (drift, damping), law = matrices(building), building.law

    def accelerations(sway, velocity, elastic):
        force = building.stiffness * (
            law.hardening * (drift @ sway) + (1 - law.hardening) * elastic
        )
        return -(drift.T @ force + damping @ velocity) / building.mass

    def rates(time, state, _):
        _, velocity, elastic = state
        rate = drift @ velocity
        slipping = (jnp.abs(elastic) >= law.yield_displacement) & (rate * elastic > 0)
        ground = jnp.interp(time, motion.time, motion.accel)
        return velocity, accelerations(*state) - ground, jnp.where(slipping, 0, rate)

    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Bosh3(),
        0,
        motion.time[-1],
        2e-5,
        (jnp.zeros(3),) * 3,
        saveat=diffrax.SaveAt(ts=motion.time),
        max_steps=10**6,
    )
    states = [np.asarray(x) for x in solution.ys]
    expected = [accelerations(*state)[-1] for state in zip(*states, strict=True)]
    found = jm.simulate(building, motion, output="full")
    assert (3.5 * found.peak_drift_ratio > 3 * law.yield_displacement).any()
    assert relative_error(found.roof_accel, expected) < 5e-3
    assert relative_error(found.floor_displacement, states[0]) < 5e-3
    assert relative_error(found.floor_velocity, states[1]) < 5e-3


@pytest.mark.parametrize(("solver", "tolerance"), [(None, 1e-3), (jm.Newmark(substeps=1), 1e-9)])
def test_energy_balances(solver, tolerance, float64):
    building, motion = irregular(2, p_delta=True), strong_motion()
    run = jm.simulate(building, motion, solver=solver, output="full")
    energy = run.energy
    imbalance = energy.input - energy.kinetic - energy.damping - energy.strain
    assert np.abs(imbalance).max() < tolerance * energy.input.max()
    # Each term also agrees with a quadrature of the histories.
    velocity, drift = np.asarray(run.floor_velocity), 3.5 * np.asarray(run.drift_ratio)
    work = -np.trapezoid(motion.accel * (velocity @ building.mass), motion.time)
    strain = np.trapezoid(run.storey_force - building.geometric_stiffness * drift, drift, axis=0)
    assert energy.input[-1] == pytest.approx(work, rel=0.01)
    assert energy.strain[-1] == pytest.approx(strain.sum(), rel=0.01)


def test_the_papers_law_matches_a_textbook_loop(float64):
    motion, omega, limit = strong_motion(), 2 * np.pi * 2, 0.0105
    h, drift, velocity, accel, share, expected = motion.dt, 0, 0, -motion.accel[0], 1, [0]
    for ground in motion.accel[1:]:
        drift, velocity = drift + h * velocity + h * h / 4 * accel, velocity + h / 2 * accel
        load = -ground - 0.1 * omega * velocity - share * omega**2 * drift
        accel = load / (1 + 0.05 * omega * h + share * (omega * h) ** 2 / 4)
        drift, velocity = drift + h * h / 4 * accel, velocity + h / 2 * accel
        share = 0.5 if abs(drift) > limit else share
        expected.append(accel + ground)
    building = jm.ShearBuilding.uniform(1, 2.0, law=jm.StiffnessDrop(limit))
    found = jm.simulate(building, motion, solver=jm.Newmark(substeps=1))
    assert share == 0.5
    assert relative_error(found.roof_accel, expected) < 1e-9
