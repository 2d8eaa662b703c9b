import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import monitoring

import jaxmlper as jm
from benchmarks.timing import relative_error
from jaxmlper.dynamics import equilibrium
from tests.samples import irregular, strong_motion

SOLVERS = [None, jm.Newmark(), jm.Newmark(substeps=1)]


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_a_run_does_not_depend_on_its_batch(solver):
    law = jm.StiffnessDrop(0.004)
    buildings = [jm.ShearBuilding.uniform(3, f, law=law) for f in (0.9, 2.1, 7.0, 1.4)]
    buildings.insert(1, irregular(0, 1))
    motions = [strong_motion(900), jm.far_field()[28], strong_motion(2500, 9)]
    assert len({motion.dt for motion in motions}) > 1
    with jax.enable_x64(True):
        batch = jm.simulate(buildings, motions, solver=solver)
        assert batch.roof_accel.shape == (5, 3, max(motion.samples for motion in motions))
        for i, j in np.ndindex(batch.shape):
            alone, picked = jm.simulate(buildings[i], motions[j], solver=solver), batch[i, j]
            assert picked.roof_accel.shape == (motions[j].samples,)
            assert picked.peak_drift_ratio.shape == (buildings[i].storeys,)
            for a, b in zip(*map(jax.tree.leaves, (picked, alone)), strict=True):
                np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-9)
            assert not np.asarray(batch.roof_accel)[i, j, motions[j].samples :].any()


def test_batches_and_lists_add_axes_buildings_first():
    buildings, motion = irregular(1, batch=(2, 3)), strong_motion()
    response = jm.simulate([buildings, buildings], [motion.scaled([1, 0.5])] * 4)
    assert response.peak_drift_ratio.shape == (2, 2, 3, 4, 2, 3)
    alone = jm.simulate(buildings[1, 2], motion.scaled(0.5))
    assert relative_error(response[0, 1, 2, 3, 1].roof_accel, alone.roof_accel) < 1e-4
    assert response[..., 0].shape == (2, 2, 3, 4)
    assert len(response.to_frame()) == 96
    assert len(response.to_frame(per_storey=True)) == 288
    with pytest.raises(IndexError):
        response[2]


def test_new_records_and_batch_sizes_compile_nothing():
    compiled = []

    def listen(event, *_, **__):
        compiled.extend([event] * ("backend_compile" in event))

    jm.simulate(irregular(0, batch=(9,)), strong_motion())
    monitoring.register_event_duration_secs_listener(listen)
    try:
        jm.simulate(irregular(1, batch=(150,)), strong_motion(777))[3]
        jm.simulate(irregular(2, batch=(5,)), jm.far_field()[:6])[2, 4]
        assert not compiled
        jax.jit(lambda x: x + 1)(1.0)
        assert compiled
    finally:
        monitoring.unregister_event_duration_listener(listen)


def test_every_output_level_gives_the_same_numbers():
    building, motion = irregular(3, p_delta=True), strong_motion()
    peaks, roof, full = (jm.simulate(building, motion, output=x) for x in ("peaks", "roof", "full"))
    assert peaks.roof_accel is None
    assert roof.floor_accel is None
    np.testing.assert_allclose(peaks.peak_drift_ratio, full.peak_drift_ratio, rtol=1e-4)
    np.testing.assert_allclose(full.floor_accel[:, -1], roof.roof_accel, atol=1e-3)
    drift = np.diff(full.floor_displacement, prepend=0) / 3.5
    np.testing.assert_allclose(drift, full.drift_ratio, atol=1e-7)
    # The peaks also see the substeps between samples.
    sampled = np.abs(full.floor_accel).max(0)
    assert (full.peak_floor_accel >= sampled).all()
    assert (full.peak_floor_accel > sampled).any()


@pytest.mark.parametrize("solver", [None, jm.Newmark(substeps=1)], ids=repr)
def test_float32_follows_float64(solver):
    buildings, motion = irregular(4, batch=(12,)), jm.far_field()[36]
    single = jm.simulate(buildings, motion, solver=solver)
    with jax.enable_x64(True):
        double = jm.simulate(buildings, motion, solver=solver)
    assert (single.roof_accel.dtype, double.roof_accel.dtype) == (np.float32, np.float64)
    assert relative_error(single.roof_accel, np.asarray(double.roof_accel)) < 2e-4


def test_float32_inputs_stay_float32_when_float64_is_enabled(float64):
    motion = strong_motion()
    building = jm.ShearBuilding(np.float32([1e5]), np.float32([1e8]))
    response = jm.simulate(building, jm.GroundMotion(np.float32(motion.accel), motion.dt))
    assert response.roof_accel.dtype == np.float32


@pytest.mark.parametrize("seed", range(4))
def test_symmetries(seed):
    """Mass cancels, and the response follows the motion's sign, and its size with the yield's."""
    building, motion = irregular(seed), strong_motion(index=seed)
    law = jm.Bilinear(building.law.yield_displacement / 2, building.law.hardening)
    twin = jm.ShearBuilding(4 * building.mass, 4 * building.stiffness, law)
    first, second = jm.simulate(building, motion), jm.simulate(twin, motion.scaled(-0.5))
    assert relative_error(-2 * second.roof_accel, first.roof_accel) < 1e-5
    np.testing.assert_allclose(-2 * second.rest_drift_ratio, first.rest_drift_ratio, atol=1e-7)


@pytest.mark.parametrize("damping", [0.0, 0.002])
def test_an_elastic_building_that_still_rings_has_no_residual_drift(damping):
    response = jm.simulate(
        irregular(5, yield_displacement=1.0, damping=damping), strong_motion(500)
    )
    assert response.ok
    assert response.residual_drift_ratio.max() < 1e-6 * response.peak_drift_ratio.max()


@pytest.mark.parametrize("solver", [None, jm.Newmark(substeps=1)], ids=repr)
def test_collapse_stops_one_run_and_spares_the_rest(solver):
    building, motion = irregular(6, collapse_drift_ratio=0.02), strong_motion()
    response = jm.simulate(building, motion.scaled([0.2, 8]), solver=solver)
    free = jm.simulate(
        irregular(6, collapse_drift_ratio=np.inf), motion.scaled(8), solver=solver, output="full"
    )
    assert response.status.tolist() == [jm.Status.OK, jm.Status.COLLAPSED]
    assert np.isfinite(response[0].roof_accel).all()
    fallen, fell_at = response[1], np.argmax(np.abs(free.drift_ratio).max(1) >= 0.02)
    assert 0.02 <= fallen.peak_drift_ratio.max() < 0.025
    np.testing.assert_allclose(
        fallen.roof_accel[: fell_at + 1], free.roof_accel[: fell_at + 1], atol=1e-3
    )
    assert np.isnan(fallen.roof_accel[fell_at + 1 :]).all()
    assert np.isnan(fallen.residual_drift_ratio).all()
    assert "1 COLLAPSED" in repr(response)


def test_a_building_that_falls_after_its_record_ends_has_collapsed():
    building = jm.ShearBuilding.uniform(1, 0.5, law=jm.Bilinear(0.02, 0.0), p_delta=True)
    response = jm.simulate(building, jm.GroundMotion([0, 30, 30, 30, 30, 0], 0.01))
    assert response.collapsed
    assert response.peak_drift_ratio[0] >= 0.1


def test_a_starved_solver_is_not_mistaken_for_collapse(monkeypatch):
    monkeypatch.setattr(equilibrium, "MAX_ITERATIONS", 0)
    # No other test has five storeys and three substeps, so this is traced afresh.
    motions = strong_motion().scaled([0.01, 1])
    response = jm.simulate(irregular(7, 5), motions, solver=jm.Newmark(substeps=3))
    assert response.status.tolist() == [jm.Status.OK, jm.Status.NOT_CONVERGED]
    assert np.isnan(response.peak_drift_ratio[1]).all()


@pytest.mark.parametrize("damping", [0.02, jm.Rayleigh(0.02)], ids=["modal", "rayleigh"])
def test_newton_converges_on_stiff_perfectly_plastic_storeys(damping):
    rng = np.random.default_rng(8)
    stiffness = 1e8 * 10 ** rng.uniform(0, 3, (64, 1)) * rng.lognormal(0, 0.5, (64, 6))
    law = jm.Bilinear(3e5 * np.arange(6, 0, -1) * rng.lognormal(0, 0.3, (64, 6)) / stiffness, 0.0)
    buildings = jm.ShearBuilding(1e5, stiffness, law, damping, collapse_drift_ratio=np.inf)
    for wide in (False, True):
        with jax.enable_x64(wide):
            response = jm.simulate(buildings, jm.far_field()[28].scaled(2), solver=jm.Newmark(1))
            assert response.ok.all()
            assert (3.5 * response.peak_drift_ratio > 5 * law.yield_displacement).any(1).all()


@pytest.mark.parametrize("count", [3, 150])
def test_jit_and_vmap_give_the_same_answer(count):
    buildings, motion = irregular(9, batch=(count,)), strong_motion()
    expected = jm.simulate(buildings, motion)
    for transformed in [
        jax.jit(jm.simulate)(buildings, motion),
        jax.jit(lambda: jm.simulate(buildings, motion))(),
        jax.vmap(jm.simulate, (0, None))(buildings, motion),
        jax.jit(jax.vmap(lambda building: jm.simulate(building, motion)))(buildings),
    ]:
        np.testing.assert_array_equal(transformed.substeps, expected.substeps)
        assert relative_error(transformed.roof_accel, expected.roof_accel) < 1e-4
        assert transformed[1].roof_accel.shape == (motion.samples,)


def test_jit_keeps_float64_across_many_chunks(float64):
    buildings, motion = irregular(9, batch=(150,)), strong_motion()
    compiled = jax.jit(lambda b: jm.simulate(b, motion).roof_accel)(buildings)
    assert relative_error(compiled, np.asarray(jm.simulate(buildings, motion).roof_accel)) < 1e-12


def test_chunks_of_tall_buildings_run_side_by_side():
    """Factorising whole chunks of these at once can deadlock the threads."""
    buildings, motion = irregular(11, 20, batch=(640,)), strong_motion(50)
    peaks = [jm.simulate(buildings, motion).peak_drift_ratio for _ in range(5)]
    alone = jm.simulate(buildings[333], motion).peak_drift_ratio
    np.testing.assert_allclose([each[333] for each in peaks], [alone] * 5, rtol=1e-3)


def test_nested_vmaps_over_motions_and_steps():
    building, accel = irregular(10), strong_motion().accel

    def drift(scale, dt):
        return jm.simulate(building, jm.GroundMotion(scale * accel, dt)).peak_drift_ratio

    scales, steps = jnp.array([0.5, 1.0]), jnp.array([0.005, 0.01, 0.02])
    found = jax.vmap(jax.vmap(drift, (None, 0)), (0, None))(scales, steps)
    np.testing.assert_allclose(found, [[drift(s, dt) for dt in steps] for s in scales], rtol=1e-4)


def test_peaks_need_no_memory_for_the_length_of_the_record():
    def scratch(samples):
        run = jax.jit(lambda b, a: jm.simulate(b, jm.GroundMotion(a, 0.01), output="peaks"))
        compiled = run.lower(irregular(0, batch=(64,)), np.zeros(samples)).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    # A few copies of the one record, against 64 if each run kept a history.
    assert scratch(201_000) - scratch(1000) < 3 * 4 * 200_000


@pytest.mark.parametrize("solver", [None, jm.Newmark(substeps=1)], ids=repr)
def test_bad_input_under_tracing_gives_a_status_and_nan(solver):
    accel = strong_motion().accel

    @jax.jit
    @jax.vmap
    def run(mass, stiffness, spike, dt, damping, yield_displacement):
        building = jm.ShearBuilding(
            [mass, 1e5], stiffness, jm.Bilinear(yield_displacement, 0.1), damping
        )
        return jm.simulate(
            building, jm.GroundMotion(jnp.array(accel).at[-9].add(spike), dt), solver=solver
        )

    cases = np.tile([1e5, 1e8, 0, 0.01, 0.05, 0.01], (10, 1))
    faults = [
        (0, -1),
        (0, 0),
        (1, -1),
        (1, np.inf),
        (2, np.nan),
        (3, 0),
        (3, np.nan),
        (4, -0.1),
        (5, -1),
    ]
    for row, (column, value) in enumerate(faults, 1):
        cases[row, column] = value
    response = run(*cases.T)
    assert response.status.tolist() == [jm.Status.OK] + [jm.Status.INVALID] * 9
    for values in (response.roof_accel, response.peak_drift_ratio, response.residual_drift_ratio):
        assert np.isfinite(values[0]).all()
        assert np.isnan(values[1:]).all()


def test_bad_calls_name_their_cause():
    building, motion = irregular(0), strong_motion()
    spoiled = eqx.tree_at(lambda b: b.mass, building, -building.mass)
    for arguments, options, message in [
        ((spoiled, motion), {}, "mass must be positive"),
        (([], motion), {}, "empty"),
        (([building, irregular(0, batch=(2,))], motion), {}, "same batch shape"),
        ((building, motion), {"output": "all"}, "output must be"),
        ((jm.ShearBuilding([1], [1e15]), motion), {}, "so stiff"),
        ((jm.ShearBuilding.uniform(1, 50), motion), {"solver": jm.CentralDifference(1)}, "stable"),
        ((irregular(0, batch=(10**5,)), jm.far_field()), {}, "GiB.*output='peaks'"),
    ]:
        with pytest.raises(ValueError, match=message):
            jm.simulate(*arguments, **options)
    with pytest.raises(TypeError, match="expected a GroundMotion"):
        jm.simulate(building, motion.accel)


@pytest.mark.parametrize("solver", [None, jm.Newmark(substeps=1)], ids=repr)
@pytest.mark.parametrize("damping", [0.05, jm.Rayleigh(0.05)], ids=["modal", "rayleigh"])
def test_a_nearly_rigid_storey_is_accurate_or_refused(solver, damping):
    def run(contrast):
        stiffness = [2e8, 2e8 * contrast, 2e8]
        building = jm.ShearBuilding(1e5, stiffness, jm.Bilinear(0.0105, 0.1), damping)
        return jm.simulate(building, strong_motion(), solver=solver)

    with pytest.raises(ValueError, match="enable float64"):
        run(1e5)
    with jax.enable_x64(True):
        stiff, rigid = jax.tree.map(np.asarray, (run(1e4), run(1e6)))
    np.testing.assert_allclose(run(1e4).peak_drift_ratio, stiff.peak_drift_ratio, rtol=0.01)
    assert relative_error(run(1e4).roof_accel, stiff.roof_accel) < 0.01
    assert relative_error(rigid.roof_accel, stiff.roof_accel) < 0.01


def test_edited_leaves_are_read_as_the_constructor_reads_them():
    frequencies, law = [1.0, 2.0, 3.0], jm.Bilinear([0.02, 0.01, 0.005], 0.1)
    batch = jm.ShearBuilding.uniform(3, frequencies, law=jm.Bilinear(1.0, 0.5))
    edited = eqx.tree_at(lambda b: (b.law, b.damping), batch, (law, 0.02))
    built = jm.ShearBuilding.uniform(3, frequencies, law=law, damping=0.02)
    found, expected = (jm.simulate(each, strong_motion()) for each in (edited, built))
    np.testing.assert_array_equal(found.peak_drift_ratio, expected.peak_drift_ratio)


def test_picking_from_batches():
    buildings, motions = irregular(0, batch=(3,)), strong_motion().scaled([0.5, 1.0])
    total = jax.jit(lambda batch: sum(each.mass.sum() for each in batch))(buildings)
    assert total == pytest.approx(buildings.mass.sum())
    np.testing.assert_array_equal(motions[1].accel, strong_motion().accel)
    with jax.enable_x64(True):
        response = jm.simulate([irregular(0, 1), irregular(0)], [motions[0], strong_motion(99)])
    assert response[1, 1].roof_accel.dtype == np.float64
    nothing = response[np.zeros((2, 2), bool)]
    assert nothing.to_frame().empty
    assert nothing.to_frame(per_storey=True).empty
    with pytest.raises(ValueError, match="looks like a table"):
        jm.GroundMotion(strong_motion().to_frame(), 0.01)
