"""Ambient recordings as power in narrow bands, with how many independent values each holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

LOWEST, BAND_WIDTH, BANDS = 0.12, 0.012, 504  # Hz; of each, in log frequency; up to 51 Hz
# Recorders filter out what lies above this share of their rate.
USABLE = 0.4
_TAPERED = 0.05
# Bands that a filter has pushed this far below the peaks hold only its leakage.
_DYNAMIC_RANGE = np.log(1e5)
_BURST = 1.6


class NoBuildingError(ValueError):
    """An ambient recording shows no building."""


class Periodogram(NamedTuple):
    """One value per band that holds any, in units that make the median power one.

    Attributes:
        band: Its place among the `BANDS × split`.
        frequency: The mean of its Fourier frequencies, in Hz.
        power: Their mean power.
        count: How many independent values that mean is worth.
        unit: The spectral density of a power of one, in (m/s²)²/Hz.
        seconds: The length of a window, which limits the resolution.
        rate: Of the samples, in Hz.
        split: The parts that each of the `BANDS` is cut into.
    """

    band: np.ndarray
    frequency: np.ndarray
    power: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    unit: float
    seconds: float
    rate: float
    split: int


def band_position(frequency: np.ndarray | float) -> Any:
    return np.log(frequency / LOWEST) / BAND_WIDTH


def periodogram(windows: Sequence[tuple[np.ndarray, float]], coarse: bool = False) -> Periodogram:
    """Pool windows of one building, each its samples and their step. Their levels may differ.

    Unless `coarse`, long windows get narrower bands, which resolve light damping.
    """
    seconds = float(np.mean([len(accel) * dt for accel, dt in windows]))
    split = 1 if coarse or seconds < 200 else 3 if seconds < 1000 else 5
    sums = np.array([_band_sums(accel, dt, split) for accel, dt in windows])
    counts, powers, moments = sums.transpose(1, 0, 2)
    shared = (counts > 0).all(0)
    levels = np.exp(np.log(powers[:, shared] / counts[:, shared]).mean(1))
    count, band = counts.sum(0), np.flatnonzero(counts.sum(0))
    power = (powers / levels[:, None]).sum(0)[band] / count[band]
    smooth = running_mean(np.log(power), 9 * split) + BAND_WIDTH / split * band  # power per octave
    kept = slice(np.flatnonzero(smooth > smooth.max() - _DYNAMIC_RANGE)[-1] + 1)
    band, power, middle = band[kept], power[kept], np.median(power[kept])
    return Periodogram(
        band=band,
        frequency=moments.sum(0)[band] / count[band],
        power=power / middle,
        count=count[band],
        unit=float(middle * levels.mean()),
        seconds=seconds,
        rate=1 / max(dt for _, dt in windows),
        split=split,
    )


def running_mean(values: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(values, width // 2, mode="edge")
    return np.convolve(padded, np.full(width, 1 / width), "valid")


def _block_means(values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres of consecutive blocks, and their means."""
    starts = np.linspace(0, len(values), max(1, len(values) // size) + 1).astype(int)
    means = np.add.reduceat(values, starts[:-1]) / np.diff(starts)
    return (starts[:-1] + starts[1:] - 1) / 2, means


def detrended(accel: np.ndarray) -> np.ndarray:
    accel, time = np.asarray(accel, float), np.linspace(-1, 1, len(accel))
    signal = accel - accel.mean()
    signal -= time * (signal @ time) / (time @ time)
    # Rounding in float32 leaves this much of an offset or a ramp.
    if signal.std() <= 1e-7 * np.abs(accel).max():
        raise NoBuildingError("it is constant, or a straight line: the channel seems dead")
    return signal


def _band_sums(accel: np.ndarray, dt: float, split: int) -> np.ndarray:
    signal, time = detrended(accel), np.linspace(-1, 1, len(accel))
    taper = np.sin(np.pi / 2 * np.minimum((1 - np.abs(time)) / (2 * _TAPERED), 1)) ** 2
    frequency = fft.rfftfreq(len(signal), dt)
    band = np.floor(split * band_position(np.maximum(frequency, LOWEST / 2))).astype(int)
    used = (
        (band >= 0)
        & (band < BANDS * split)
        & (frequency <= USABLE / dt)
        & (frequency >= 1.5 * frequency[1])
    )

    loudness = _loudness(signal * taper, used, dt)
    alive = loudness[loudness >= 0.02 * np.quantile(loudness, 0.75)]
    # Footsteps and gusts are turned down, or they would outweigh the rest of the recording.
    turned_down = np.minimum(1, _BURST * np.median(alive) / loudness)
    weight, window = loudness * turned_down, taper * np.sqrt(turned_down)
    # An uneven level makes neighbouring frequencies alike, so each counts for less than one.
    # The last factor is a margin: without it, the Laplace approximation is a little narrow.
    worth = weight.mean() ** 2 / np.mean(weight**2) / (1 + _TAPERED)
    density = 2 * dt * np.abs(fft.rfft(signal * window)) ** 2 / (window @ window)
    density = np.maximum(density, 1e-30 * density.max())
    values = np.ones_like(density), density, frequency
    return worth * np.array([np.bincount(band[used], each[used], BANDS * split) for each in values])


def _loudness(signal: np.ndarray, used: np.ndarray, dt: float) -> np.ndarray:
    """Power over about 3 s, after whitening: a mode's own slow beating is not a change of level."""
    spectrum = fft.rfft(signal / np.abs(signal).max())
    centres, means = _block_means(np.abs(spectrum) ** 2, max(4, round(len(signal) * dt / 4)))
    level = np.interp(np.arange(len(spectrum)), centres, means) + 1e-5 * means.max()
    white = fft.irfft(used * spectrum / np.sqrt(level), len(signal))
    centres, power = _block_means(white**2, round(1 / dt))
    return np.interp(np.arange(len(signal)), centres, running_mean(power, 3)) + 1e-30
