import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import jaxmlper as jm
from tests.samples import irregular


def stiffness_matrix(stiffness):
    drift = np.eye(len(stiffness)) - np.eye(len(stiffness), k=-1)
    return drift.T @ np.diag(stiffness) @ drift


@pytest.mark.parametrize("storeys", [1, 2, 7, 40])
def test_modes_match_scipy(storeys):
    building = irregular(storeys, storeys)
    values, vectors = scipy.linalg.eigh(
        stiffness_matrix(building.stiffness), np.diag(building.mass)
    )
    modes = building.modes()
    np.testing.assert_allclose(modes.frequencies, np.sqrt(values) / (2 * np.pi), rtol=1e-9)
    scaled = np.abs(vectors / np.abs(vectors).max(0)).T
    np.testing.assert_allclose(np.abs(modes.shapes), scaled, atol=1e-6)
    np.testing.assert_allclose(modes.participation @ modes.shapes, 1)
    assert modes.to_frame()["mass ratio"].sum() == pytest.approx(1)


def test_traced_float32_modes_survive_a_rigid_storey():
    building = jm.ShearBuilding(1e5, [1e8, 1e14, 1e8, 1e8])
    traced = jax.jit(lambda b: b.frequencies)(building)
    np.testing.assert_allclose(traced, building.frequencies, rtol=1e-4)


@pytest.mark.parametrize("storeys", [1, 4, 40])
def test_uniform_buildings_have_the_frequency_asked_for(storeys):
    frequency = np.array([0.2, 2.0, 10.0])
    batch = jm.ShearBuilding.uniform(storeys, frequency, mass=np.array([[1e3], [1e6]]))
    np.testing.assert_allclose(batch.frequencies[..., 0], [frequency] * 2)
    assert batch[1, 2].mass.tolist() == [1e6] * storeys


def test_p_delta_lowers_the_frequency_as_in_closed_form():
    building = jm.ShearBuilding([1e5], [4e6], storey_height=3.0, p_delta=True)
    assert building.frequencies[0] == pytest.approx(np.sqrt(40 - 9.80665 / 3) / (2 * np.pi))


def cycle(law, path):
    state, forces = law.initial_state(jnp.zeros(())), []
    for displacement in path:
        force, _, state = law.step(state, jnp.asarray(displacement))
        forces.append(float(force))
    return forces


def test_bilinear_hardens_kinematically():
    forces = cycle(jm.Bilinear(1.0, 0.25), [0.5, 3.0, 1.0, -3.0, 0.0])
    assert forces == pytest.approx([0.5, 1.5, -0.5, -1.5, 0.75])


def test_the_papers_law_halves_for_good_after_a_step_past_yield():
    forces = cycle(jm.StiffnessDrop(1.0), [0.9, -1.2, -1.4, 0.4, 0.0])
    assert forces == pytest.approx([0.9, -1.2, -0.7, 0.2, 0.0])


def test_a_building_keeps_its_own_copy_of_the_arrays():
    mass = np.array([1e5, 1e5])
    building = jm.ShearBuilding(mass, 1e8)
    mass[0] = -1
    assert building.mass[0] == 1e5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jm.ShearBuilding([1, -2], 1), r"mass must be positive.*-2 at index \[1\]"),
        (lambda: jm.ShearBuilding(1, [1, 0]), "stiffness must be positive"),
        (lambda: jm.ShearBuilding(1, [1, np.nan]), "stiffness must be positive.*nan"),
        (lambda: jm.ShearBuilding([1, 1], [1, 1, 1]), r"mass has shape \(2,\) but stiffness"),
        (lambda: jm.ShearBuilding(1, 1), "per storey"),
        (lambda: jm.ShearBuilding([], []), "1 to 200 storeys"),
        (lambda: jm.ShearBuilding([1], [1], damping=5), "damping must be a ratio"),
        (lambda: jm.ShearBuilding([1], [1], collapse_drift_ratio=10), "collapse_drift_ratio"),
        (lambda: jm.ShearBuilding([1], [1], storey_height=0), "storey_height"),
        (lambda: jm.ShearBuilding([1e5], [1e5], p_delta=True), "P-delta topples"),
        (lambda: jm.ShearBuilding([1, 1], 1, jm.Bilinear([1, 1, 1], 0)), "yield_displacement has"),
        (lambda: jm.ShearBuilding.uniform(2, [1, 2, 3], damping=[0.1, 0.2]), "batch shapes"),
        (lambda: jm.ShearBuilding.uniform(2.5, 1), "whole number"),
        (lambda: jm.ShearBuilding.uniform(2, -1), "frequency must be positive"),
        (lambda: jm.Bilinear(0, 0.1), "yield_displacement must be positive"),
        (lambda: jm.Bilinear(0.01, 5), "hardening must be a ratio"),
        (lambda: jm.StiffnessDrop(0.01, 0), "remaining"),
        (lambda: jm.Rayleigh(0.05, modes=(0, 1)), "counted from 1"),
        (lambda: jm.Newmark(substeps=0), "substeps must be"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
