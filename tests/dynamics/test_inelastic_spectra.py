"""Every oscillator here has a `Bilinear` law, so that the tests share their programs."""

import jax
import numpy as np
import pytest

import jaxmlper as jm
from tests.samples import strong_motion

PERIODS = np.geomspace(0.1, 3, 10)


def test_a_sudden_load_has_its_closed_form():
    # Undamped and elastic-perfectly-plastic, the work balances at a ductility of 1 / (2 − R).
    motion, periods = jm.GroundMotion(np.ones(600), 0.01), np.linspace(0.3, 1, 9)
    found = jm.constant_strength_spectrum(motion, periods, yield_accel_g=1.25 / 9.80665, damping=0)
    np.testing.assert_allclose(found.strength_ratio, 1.6, rtol=1e-3)
    np.testing.assert_allclose(found.ductility, 2.5, rtol=2e-3)
    found = jm.constant_ductility_spectrum(motion, 0.5, [1, 2, 4], damping=0)
    np.testing.assert_allclose(found.yield_accel, 2 / (2 - 1 / found.target), rtol=2e-3)


def test_a_sudden_load_has_the_slope_of_its_closed_form():
    def ductility(strength):
        motion = jm.GroundMotion(np.ones(100), 0.01)
        options = {"yield_accel_g": strength / 9.80665, "damping": 0}
        return jm.constant_strength_spectrum(motion, 0.5, **options).ductility

    assert jax.grad(ductility)(1.25) == pytest.approx(-2 / 1.25**2 / (2 - 1.6) ** 2, rel=5e-3)


def test_a_collapse_after_the_record_counts():
    # A blow of 1 m/s at a period of 2π s ends at a ductility of (1 + 1 / strength²) / 2.
    blow, ductility = jm.GroundMotion([0, 100.0, 0], 0.01), np.array([4.9, 5.1])
    strength = (2 * ductility - 1) ** -0.5 / 9.80665
    found = jm.constant_strength_spectrum(
        blow, 2 * np.pi, yield_accel_g=strength, damping=0, collapse_ductility=5
    )
    assert found.status.tolist() == [jm.Status.OK, jm.Status.COLLAPSED]


def test_constant_strength_matches_opensees():
    pytest.importorskip("openseespy")
    from benchmarks.peers import opensees

    motions, ratios = [strong_motion(800), strong_motion(500, 28)], np.array([[1], [4]])
    law = jm.Bilinear(0.123, 0.05)
    found = jm.constant_strength_spectrum(motions, PERIODS, strength_ratio=ratios, law=law)
    np.testing.assert_allclose(found.ductility[:, 0], 1, rtol=1e-3)
    for which, column in [(0, 0), (0, 9), (1, 3), (1, 6)]:
        law = jm.Bilinear(found.yield_displacement[which, 1, column], 0.05)
        building = jm.ShearBuilding.uniform(1, 1 / PERIODS[column], law=law, storey_height=1)
        peak = np.abs(opensees.history(building, motions[which], substeps=10).drift_ratio).max()
        assert found.sd[which, 1, column] == pytest.approx(peak, rel=5e-3)


def test_constant_ductility_gives_the_highest_strength():
    motion, targets = strong_motion(800), np.array([[1.5], [2], [4]])
    found = jm.constant_ductility_spectrum(motion, PERIODS, targets)
    assert (found.status == jm.Status.OK).all()
    np.testing.assert_allclose(found.ductility / targets, 1.0005, atol=5.1e-4)

    ratios = np.geomspace(1, 8, 400)
    swept = jm.constant_strength_spectrum(motion, PERIODS, strength_ratio=ratios[:, None])
    reached = swept.ductility >= targets[:, None]
    assert (np.diff(reached, axis=1).sum(axis=1) > 1).any()  # some have several roots
    np.testing.assert_allclose(found.strength_ratio, ratios[reached.argmax(axis=1)], rtol=7e-3)
    assert found.plot().axes[0].lines[2].get_ydata() == pytest.approx(
        found.yield_accel[2] / 9.80665
    )


def test_only_the_ductility_decides_a_collapse():
    # Metres of displacement, which would fell a storey of any real height.
    motion = strong_motion(800).scaled([1.0, 100.0])
    free = jm.constant_strength_spectrum(motion, PERIODS, strength_ratio=4)
    assert free.sd.max() > 5 and "20 OK" in repr(free)
    np.testing.assert_allclose(free.ductility[0], free.ductility[1], rtol=1e-3)
    found = jm.constant_strength_spectrum(motion, PERIODS, strength_ratio=4, collapse_ductility=10)
    fell = free.ductility > 10
    assert fell.any() and not fell.all()
    np.testing.assert_array_equal(found.to_frame().status == "COLLAPSED", fell.ravel())
    np.testing.assert_array_equal(found.ductility, np.where(fell, np.inf, free.ductility))
    assert "collapsed or failed" in found.plot().axes[0].get_title()


class Brittle(jm.Bilinear):
    def step(self, state, displacement):
        force, tangent, state = super().step(state, displacement)
        return force * (abs(displacement) < 3 * self.yield_displacement), tangent, state


def test_bad_input():
    motion, ductile = strong_motion(300), jm.constant_ductility_spectrum
    for call, message in [
        (lambda: jm.constant_strength_spectrum(motion, 1.0), "either strength_ratio= or"),
        (lambda: ductile(motion, 0.0, 2), "periods must be positive"),
        (lambda: ductile(motion, 1.0, 0.5), "at least 1"),
        (lambda: ductile(motion, [1, 2, 3], [2, 4]), r"pass ductility\[:, None\]"),
        (lambda: ductile(motion, 1.0, 4, law=Brittle(0.01, 0)), "below collapse, at 3"),
        (lambda: ductile(motion, 1.0, 2, law=jm.Elastic()), "must have a yield_displacement"),
        (lambda: ductile(motion, 1.0, 2, law=jm.Bilinear([1, 2], 0)), "must be one number"),
        (lambda: ductile(motion.scaled(0), 1.0, 2), "all zeros"),
        (lambda: jax.jit(lambda period: ductile(motion, period, 2))(1.0), "cannot run under jit"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
