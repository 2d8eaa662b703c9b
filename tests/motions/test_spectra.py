import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.signal

import jaxmlper as jm
from tests.samples import strong_motion

PERIODS = np.geomspace(0.003, 30, 20)


def by_scipy(motion, period, ratio):
    omega = 2 * np.pi / period
    rates = [-(omega**2), -2 * ratio * omega]
    system = [[0, 1], rates], [[0], [-1]], [[1, 0], rates], [[0], [0]]
    return np.abs(scipy.signal.lsim(system, motion.accel, motion.time)[1]).max(0)


@pytest.mark.parametrize(("wide", "tolerance"), [(False, 1e-4), (True, 1e-9)])
@pytest.mark.parametrize("ratio", [0.002, 0.05, 0.9])
def test_exact_for_piecewise_linear_motion(ratio, wide, tolerance):
    motion = strong_motion(index=20)
    sd, sa = np.transpose([by_scipy(motion, period, ratio) for period in PERIODS])
    with jax.enable_x64(wide):
        spectrum = jm.response_spectrum(motion, PERIODS, ratio)
    np.testing.assert_allclose(spectrum.sd, sd, rtol=tolerance)
    np.testing.assert_allclose(spectrum.sa, sa, rtol=tolerance)
    np.testing.assert_allclose(spectrum.psa, sd * (2 * np.pi / PERIODS) ** 2, rtol=tolerance)


@pytest.mark.parametrize("component", ["090", "360"])
def test_matches_peer(component, shared_records):
    motion = jm.read_record(shared_records / f"peer_at2/RSN8883_14383980_13849{component}.AT2")
    peer = pd.read_csv(shared_records / "reference_spectra/RSN8883.csv").query("period_s >= 0.05")
    psa = jm.response_spectrum(motion, peer.period_s).psa / 9.80665
    np.testing.assert_allclose(psa, peer[f"psa_g_{component}_5pct"], rtol=1e-3)


def test_dividing_the_step_finds_peaks_between_samples():
    motions, periods = [strong_motion(300, 28), strong_motion(200)], np.geomspace(0.02, 0.4, 20)
    spectrum = jm.response_spectrum(motions, periods, steps_per_period=10)
    for motion, sd, sa in zip(motions, spectrum.sd, spectrum.sa, strict=True):
        for index in (0, 8, 13, 19):
            finer = motion.resampled(motion.dt / np.ceil(10 * motion.dt / periods[index]))
            expected = by_scipy(finer, periods[index], 0.05)
            np.testing.assert_allclose([sd[index], sa[index]], expected, rtol=1e-4)


def test_a_list_gives_each_motions_own_spectrum():
    motions = [strong_motion(300 + 50 * index, index) for index in range(0, 40, 4)]
    together = jm.response_spectrum(motions, [0.0, 0.5, 4.0], np.array([[0.0], [0.05]]))
    assert together.psa.shape == (10, 2, 3)
    for motion, sd in zip(motions, together.sd, strict=True):
        assert sd[0, 2] == pytest.approx(by_scipy(motion, 4.0, 0.0)[0], rel=1e-4)
    np.testing.assert_allclose(together.psa[:, 1, 0], [motion.pga for motion in motions], rtol=1e-6)
    assert together.to_frame().motion.iloc[-1] == motions[-1].name


def test_gradients_match_central_differences(float64):
    accel = strong_motion(500).accel
    bump = np.random.default_rng(0).normal(size=500)

    def total(x):
        motion = jm.GroundMotion(accel + x[0] * bump, x[1])
        spectrum = jm.response_spectrum(motion, x[2] * np.array([0, 0.03, 1, 8]), x[3])
        return spectrum.psa.sum() + spectrum.sa.sum() + spectrum.sd.sum()

    point = np.array([0.0, 0.01, 1.0, 0.05])
    expected = [(total(point + h) - total(point - h)) / 2e-8 for h in 1e-8 * np.eye(4)]
    np.testing.assert_allclose(jax.jit(jax.grad(total))(point), expected, rtol=1e-5)
    np.testing.assert_allclose(jax.jacfwd(total)(point), expected, rtol=1e-5)


def test_bad_input():
    motion = strong_motion()
    for periods, damping, message in [
        ([1, -1], 0.05, "periods must be"),
        ([], 0.05, "no periods"),
        (1, 5, "damping must be a ratio"),
        ([1, 2, 3], [0.02, 0.05], "do not broadcast"),
    ]:
        with pytest.raises(ValueError, match=message):
            jm.response_spectrum(motion, periods, damping)
    psa = jax.jit(lambda periods: jm.response_spectrum(motion, periods).psa)(jnp.array([1.0, -1.0]))
    assert np.isnan(psa).tolist() == [False, True]


def test_an_invalid_motion_neither_hangs_nor_spoils_the_others_gradient():
    accel = np.stack([strong_motion(300).accel] * 2)
    accel[1, 9] = np.nan

    def total(accel):
        spectrum = jm.response_spectrum(jm.GroundMotion(accel, 0.01), [0.1], steps_per_period=20)
        return spectrum.psa[0].sum()

    value, slopes = jax.jit(jax.value_and_grad(total))(accel)
    # A peak is proportional to its motion.
    assert np.dot(slopes[0], accel[0]) == pytest.approx(float(value), rel=1e-3)
