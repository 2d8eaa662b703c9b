"""Simulated ambient recordings of random buildings, on which the network is trained.

They are deliberately wider than the likelihood's model, with its faults as real recordings have
them: modes that are no shear building's, filters, gusts, footsteps, drift and hum.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft

from jaxmlper.dynamics.modes import natural_modes
from jaxmlper.identify.chain import MAX_STOREYS, rayleigh_factors, relative_response

FREQUENCIES = (0.25, 17.0)


class Truth(NamedTuple):
    """A building, with `storeys` of zero for a recording that shows none."""

    storeys: int
    frequency: float
    damping: float
    log_mass: np.ndarray
    log_stiffness: np.ndarray


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_building(rng: Generator) -> Truth:
    storeys = min(int(_log_uniform(rng, 2.5, MAX_STOREYS + 2.5) - 1.5), MAX_STOREYS)
    frequency = rng.lognormal(np.log(10 / storeys), 0.7)
    if rng.random() < 0.6 or not FREQUENCIES[0] < frequency < FREQUENCIES[1]:
        frequency = _log_uniform(rng, *FREQUENCIES)
    irregular = rng.random() < 0.75
    log_mass, log_stiffness = irregular * rng.uniform(0.05, 0.3) * rng.normal(size=(2, storeys))
    log_stiffness -= irregular * rng.normal(0.1, 0.4) * np.arange(storeys) / storeys
    profile = (x - x.mean() for x in (log_mass, log_stiffness))
    return Truth(storeys, frequency, _log_uniform(rng, 0.007, 0.13), *profile)


def _colour(rng: Generator, frequency: np.ndarray) -> np.ndarray:
    """The spectrum of a random input: white, or sloping and bumpy, with a soil resonance."""
    if rng.random() < 0.25:
        return np.ones_like(frequency)
    knots = np.linspace(-3, 5, 9)
    shape = rng.normal(0, 0.8) * knots + rng.uniform(0, 0.8) * rng.normal(size=9).cumsum()
    spectrum = np.exp(np.interp(np.log(frequency), knots, shape))
    if rng.random() < 0.4:
        soil = relative_response(_log_uniform(rng, 0.7, 12) / frequency, rng.uniform(0.2, 0.7))
        spectrum *= np.abs(1 + soil) ** 2
    return spectrum


def _roof_spectrum(rng: Generator, truth: Truth, frequency: np.ndarray, rate: float) -> np.ndarray:
    mass = np.exp(truth.log_mass)
    modes = natural_modes(mass, np.exp(truth.log_stiffness))
    shapes, natural = np.asarray(modes.shapes), np.asarray(modes.frequencies)
    natural = natural * truth.frequency / natural[0]
    ratio = truth.damping * (rayleigh_factors(natural) if rng.random() < 0.5 else 1 + 0 * natural)
    untidy = rng.random() < 0.4
    if untidy:
        natural[1:] *= rng.lognormal(0.03, 0.06, truth.storeys - 1)
        ratio[1:] *= rng.lognormal(0, 0.4, truth.storeys - 1)

    def modal(at: np.ndarray) -> np.ndarray:
        return relative_response((natural[:, None] / at).astype("f4"), ratio[:, None].astype("f4"))

    responses, residues = modal(frequency), (shapes[:, -1] * modes.participation).astype("f4")
    base = 1 + residues @ responses
    if not untidy and rng.random() < 0.4:  # sampled with no filter, as simulated recordings are
        images = (1 + residues @ modal(rate - frequency)).conj()
        base = base + images * (frequency / (rate - frequency)) ** 2
        base = base * np.sinc(frequency / rate) ** 2
    spectrum = np.abs(base) ** 2 * _colour(rng, frequency)
    first = np.abs(np.log(frequency / truth.frequency)) < 0.3
    if rng.random() < 0.5:  # forces on the floors, in step with each other or not
        roof = shapes[:, -1] ** 2 / (mass * shapes**2).sum(1)
        apart = (
            roof @ np.abs(responses) ** 2
            if rng.random() < 0.6
            else np.abs(residues @ responses) ** 2
        )
        floors = apart * _colour(rng, frequency) * frequency ** rng.uniform(-2, 0.5)
        spectrum += (
            floors * spectrum[first].sum() / floors[first].sum() * _log_uniform(rng, 0.05, 300)
        )
    for _ in range(rng.integers(4) * untidy):  # torsion, the other direction, floors
        other = truth.frequency * _log_uniform(rng, 1.2, 8)
        peak = np.abs(relative_response(other / frequency, _log_uniform(rng, 0.01, 0.08))) ** 2
        peak *= np.minimum(1, other / frequency) ** 2
        peak = peak / peak.max() * spectrum[first].max() * _log_uniform(rng, 0.01, 2)
        spectrum += peak * (other < rate / 2)
    return spectrum / spectrum[first].mean()


def _tones(rng: Generator, time: np.ndarray, lowest: float, rate: float) -> np.ndarray:
    """Machines' hum, some of it with harmonics or an unsteady speed, with a power of about one."""
    total = np.zeros_like(time)
    for _ in range(int(_log_uniform(rng, 1, 8))):
        frequency, wander = _log_uniform(rng, lowest, 0.45 * rate), rng.choice([0, 0, 3.0])
        phase = (
            2 * np.pi * frequency * time + wander * np.sin(rng.random() * time) + 7 * rng.random()
        )
        phase, size = (phase % (2 * np.pi)).astype("f4"), _log_uniform(rng, 0.1, 1.5)
        for harmonic in [(1,), (1,), (1, 2, 3), (1, 3, 5, 7)][rng.integers(4)]:
            total += size / harmonic * np.sin(harmonic * phase) * (harmonic * frequency < rate / 2)
    return total


def random_recording(rng: Generator) -> tuple[np.ndarray, float, Truth]:
    """Samples, their step in s, and what made them."""
    truth, rate = random_building(rng), rng.choice([50.0, 100.0, 100.0, 100.0, 128.0])
    shortest = max(10, 5 / truth.frequency)
    seconds = _log_uniform(rng, shortest, 500 if rng.random() < 0.06 else 100)
    time = np.arange(fft.next_fast_len(round(seconds * rate), True)) / rate
    # A longer period than is kept, so that the recording's two ends are unrelated.
    period = fft.next_fast_len(round(1.25 * len(time)), True)
    frequency = np.maximum(fft.rfftfreq(period, 1 / rate), 0.02)
    present = rng.random() > 0.08
    spectrum = _roof_spectrum(rng, truth, frequency, rate) if present else _colour(rng, frequency)

    def noise(density: np.ndarray) -> np.ndarray:
        drawn = rng.standard_normal(2 * len(frequency), "f4").view("c8")
        return fft.irfft(drawn * np.sqrt(density).astype("f4"), period)[: len(time)]

    signal = noise(spectrum).astype(float)
    if rng.random() < 0.4:
        knots = np.linspace(0, time[-1], 2 + int(seconds / rng.uniform(3, 20)))
        signal *= np.exp(np.interp(time, knots, rng.normal(0, rng.uniform(0.1, 0.8), len(knots))))
    # Sensor noise is set against the first mode, which would otherwise often be lost in it.
    white = _log_uniform(rng, 1e-6, 0.05) * (rng.random() < 0.8)
    drift = _log_uniform(rng, 1e-4, 1) * (rng.random() < 0.4) * (min(truth.frequency, 1) / 3) ** 2
    signal += noise(white + drift / frequency**2)
    if present and rng.random() < 0.45:
        signal += _tones(rng, time, 3, rate) * signal.std() * _log_uniform(rng, 0.03, 2)
    elif not present and rng.random() < 0.7:
        signal += _tones(rng, time, 0.3, rate) * signal.std() * _log_uniform(rng, 0.1, 1e7)
    if rng.random() < 0.3:  # a band-pass filter
        at = np.maximum(fft.rfftfreq(len(time), 1 / rate), 1e-3)
        high = max(rng.uniform(0.15, 0.45) * rate, 1.5 * truth.frequency)
        low = truth.frequency * _log_uniform(rng, 0.02, 0.6)
        gain = (1 + (at / high) ** rng.uniform(8, 40)) * (1 + (low / at) ** rng.uniform(2, 8))
        signal = fft.irfft(fft.rfft(signal) / np.sqrt(gain), len(time))
    return signal, 1 / rate, truth._replace(storeys=truth.storeys * present)
