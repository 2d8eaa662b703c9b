"""From recordings to posteriors, with no earthquake."""

from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, signal

import jaxmlper as jm
from jaxmlper.identify import training
from jaxmlper.identify.chain import log_frequencies, relative_response, roof_residues
from jaxmlper.identify.network import Identifier
from jaxmlper.identify.periodogram import periodogram
from jaxmlper.identify.posterior import Known
from jaxmlper.identify.proposals import write_weights
from jaxmlper.identify.rows import stacked
from jaxmlper.identify.screening import screened
from jaxmlper.identify.search import identify
from jaxmlper.identify.spectrum_model import SpectrumModel
from jaxmlper.training.run import Run
from tests.identify.recordings import TRUE, ambient, matrices

FIRST = TRUE.frequencies[0]


def identified(*windows, **known):
    measured = periodogram([(screened(x.accel, x.dt), x.dt) for x in windows])
    (posterior,) = identify([measured], [Known(**{"storeys": 3, "real": False} | known)])
    if isinstance(posterior, Exception):
        raise posterior
    return posterior


def first_mode(posterior):
    """Frequency and damping, and their relative deviations."""
    fit = posterior.hypotheses[0].fit
    return *np.exp(fit.vector[:2]), *np.sqrt(np.diag(fit.covariance)[:2])


def test_the_frequencies_alone_give_the_roofs_transfer_function():
    building = jm.ShearBuilding(TRUE.mass, TRUE.stiffness, damping=0.04)
    mass, damping, stiffness = matrices(building)
    omega = 2 * np.pi * np.linspace(0.5, 15, 30)
    expected = [
        1 + w**2 * linalg.solve(stiffness + 1j * w * damping - w**2 * mass, building.mass)[-1]
        for w in omega
    ]
    natural, _ = log_frequencies(np.log(np.r_[building.mass, building.stiffness]))
    found = 1 + roof_residues(natural)[0] @ relative_response(
        np.exp(natural)[:, None] / omega, 0.04
    )
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("model", [SpectrumModel(4), SpectrumModel(4, ideal=False, foreign=True)])
def test_the_spectrums_slopes_match_differences(model):
    rows = stacked([periodogram([(ambient().accel, 0.01)])] * 2, [True, False])
    vectors = model.prior[0] + 0.1 * np.random.default_rng(0).normal(size=(2, model.size))
    slopes = model.log_spectrum(vectors, rows)[1]
    for index, step in enumerate(1e-3 * np.eye(model.size)):
        up, down = (model.log_spectrum(vectors + each, rows)[0] for each in (step, -step))
        difference = (up - down) / 2e-3
        np.testing.assert_allclose(
            slopes[:, index], difference, atol=0.01 * abs(difference).max() + 1e-3
        )


def test_white_noise_has_its_density_and_its_count():
    measured = periodogram([(np.random.default_rng(0).normal(0, 3, 60_000), 0.01)])
    mean = np.average(measured.power * measured.unit, weights=measured.count)
    assert mean == pytest.approx(2 * 9 * 0.01, rel=0.03)
    assert 0.85 < measured.count.sum() / (600 * 40) < 1


def test_errors_are_as_large_as_the_posterior_says():
    scores = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        mass, stiffness = rng.lognormal(0, 0.2, (2, rng.integers(1, 9)))
        frequency, ratio = np.exp(rng.uniform(np.log(0.7), np.log(10))), rng.uniform(0.02, 0.08)
        stiffness *= (frequency / jm.ShearBuilding(mass, stiffness).frequencies[0]) ** 2
        building = jm.ShearBuilding(
            mass, stiffness, damping=jm.Rayleigh(ratio) if seed % 2 else ratio
        )
        found = first_mode(
            identified(ambient(building, seed=seed, wind=seed % 3 == 0), storeys=len(mass))
        )
        scores.append(np.log(np.divide(found[:2], (frequency, ratio))) / found[2:])
        # Within reach of what one mode's resonance can tell.
        assert found[2] < 2 * np.sqrt(ratio / (2 * np.pi * frequency * 60))
    assert np.abs(scores).max() < 4
    np.testing.assert_allclose(np.sqrt(np.mean(np.square(scores), 0)), 1, atol=0.4)


@pytest.mark.parametrize("storeys, frequency, rate", [(20, 0.35, 50), (1, 14, 50), (5, 3.3, 250)])
def test_the_range_of_buildings_and_rates(storeys, frequency, rate):
    recording = ambient(
        jm.ShearBuilding.uniform(storeys, frequency), 60 + 60 // frequency, rate, noise=0
    )
    posterior = identified(recording, storeys=None, uniform=True, damping=0.05, rayleigh=False)
    counts = np.array([each.model.storeys for each in posterior.hypotheses])
    assert abs(counts[0] - storeys) <= storeys / 20 and posterior.weights[counts == storeys] > 0.1
    assert first_mode(posterior)[0] == pytest.approx(frequency, rel=0.015)


def test_more_data_and_more_knowledge_narrow_the_answer():
    short, minute, long = (first_mode(identified(ambient(seconds=s)))[2] for s in (10, 60, 540))
    windows = [ambient(seconds=60, seed=seed).scaled(3.0**seed) for seed in range(9)]
    frequency, _, pooled, _ = first_mode(identified(*windows))
    assert short > 1.7 * minute and minute / long == pytest.approx(3, rel=0.25)
    assert pooled == pytest.approx(long, rel=0.2) and abs(frequency / FIRST - 1) < 3 * pooled
    even = ambient(jm.ShearBuilding.uniform(3, 2.5))
    assert first_mode(identified(even, uniform=True))[2] < 0.6 * first_mode(identified(even))[2]


def test_amplitude_and_offset_change_nothing():
    recording = ambient()
    expected = first_mode(identified(recording))
    for accel in (1e-9 * recording.accel, 1e7 * recording.accel, 9.81 - recording.accel):
        np.testing.assert_allclose(
            first_mode(identified(jm.GroundMotion(accel, 0.01))), expected, 2e-3
        )


@pytest.mark.parametrize("real", [False, True])
def test_hum_drift_and_a_slammed_door_are_set_aside(real):
    clean = ambient()
    time, size, rng = clean.time, clean.accel.std(), np.random.default_rng(1)
    hum = 3 * np.sin(2 * np.pi * 1.5 * time) + np.sin(2 * np.pi * 24.7 * time + np.sin(time))
    door = 30 * rng.normal(size=len(time)) * (abs(time - 20) < 0.3)
    dirty = clean.accel + size * (hum + door + 0.02 * rng.normal(size=len(time)).cumsum())
    frequency, ratio, *_ = first_mode(identified(jm.GroundMotion(dirty, 0.01), real=real))
    assert frequency == pytest.approx(FIRST, rel=0.02) and ratio == pytest.approx(0.03, rel=0.5)


def test_a_poor_fit_widens_the_posterior():
    recording = ambient(jm.ShearBuilding.uniform(3, 2.5), seconds=300)
    # An echo ripples the spectrum as no building does.
    echoed = jm.GroundMotion(recording.accel + 0.6 * np.roll(recording.accel, 45), 0.01)
    good, poor = (first_mode(identified(each)) for each in (recording, echoed))
    assert poor[2] > 1.5 * good[2] and poor[3] > 1.5 * good[3]


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("softness", [0.03, 0.2])
def test_a_soft_ground_storey_is_found(softness, real):
    building = jm.ShearBuilding([1e5] * 4, 5e8 * np.array([softness, 1, 1, 1]), damping=0.04)
    posterior = identified(ambient(building, noise=0.01), storeys=4, real=real)
    assert first_mode(posterior)[0] == pytest.approx(building.frequencies[0], rel=0.04)
    stiffness = np.exp(posterior.hypotheses[0].fit.vector[6:10])
    assert 0.5 < stiffness[0] / stiffness[1:].mean() / softness < 2


def test_a_real_tall_buildings_damping_is_not_biased():
    building = jm.ShearBuilding.uniform(12, 0.8, damping=0.04)
    recordings = [ambient(building, rate=50, seed=seed, noise=0.02) for seed in range(5)]
    ratios = [first_mode(identified(each, storeys=12, real=True))[1] for each in recordings]
    assert np.mean(ratios) == pytest.approx(0.04, rel=0.2)


def test_half_an_hour_resolves_light_damping():
    building = jm.ShearBuilding.uniform(2, 3.0, damping=0.004)
    _, ratio, _, deviation = first_mode(identified(ambient(building, 1800, rate=50), storeys=2))
    assert abs(np.log(ratio / 0.004)) < 3 * deviation < 0.3


def test_faults_of_recorders_are_mended():
    accel = ambient().accel / ambient().accel.std()
    time = np.arange(len(accel)) / 100
    for faulty in [
        np.where(abs(time - 30) < 2.5, 0, accel + 200),
        np.where(time == 17, -999, accel * 1e-3),
        signal.sosfiltfilt(signal.butter(4, 4, fs=100, output="sos"), accel),
        np.round(accel),
        accel.clip(-1.5, 1.5),
    ]:
        frequency, ratio, *_ = first_mode(identified(jm.GroundMotion(faulty, 0.01), real=True))
        assert frequency == pytest.approx(FIRST, rel=0.02) and ratio == pytest.approx(0.03, rel=0.5)


def no_buildings():
    time, noise = np.arange(6000) / 100, np.random.default_rng(0).normal(size=6000)
    tone = np.sin(2 * np.pi * 3.14 * time)
    return {
        "white": noise,
        "red": noise.cumsum(),
        "filtered": signal.lfilter(*signal.butter(4, 0.3), noise),
        "tone": tone,
        "noisy tone": tone + 0.3 * noise,
        "short noisy tone": (tone + 0.3 * noise)[:1000],
        "harmonics": tone + np.sin(2 * np.pi * 9.42 * time) / 3 + 0.05 * noise,
        "square": np.sign(tone),
        "sweep": signal.chirp(time, 0.5, 60, 10),
        "pulse": 1.0 * (time == 30),
        "zero": 0 * time,
        "ramp": 9.81 + time,
    }


@pytest.mark.parametrize("name", no_buildings())
def test_a_signal_with_no_building_is_refused(name):
    for options in ({}, {"storeys": 4, "discrepancy": False}):
        with pytest.raises(jm.NoBuildingError, match="shows no building"):
            jm.predict(jm.GroundMotion(no_buildings()[name], 0.01), jm.far_field()[0], **options)


def test_the_training_command_writes_weights_like_the_shipped_ones(tmp_path):
    network = training.train(tmp_path / "run", steps=30, batch_size=4)
    assert isinstance(network, Identifier)
    losses = Run(tmp_path / "run").losses()["loss"]
    assert losses[-10:].mean() < losses[:10].mean()
    write_weights(network, tmp_path / "weights.npz")
    shipped = Path(training.__file__).parent / "data/identifier.npz"
    shapes = [
        {name: x.shape for name, x in np.load(path).items()}
        for path in (shipped, tmp_path / "weights.npz")
    ]
    assert shapes[0] == shapes[1] and shipped.stat().st_size < 5e6
