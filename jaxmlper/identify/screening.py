"""Taking gaps, spikes and pure tones out of a recording, and refusing one that is not random."""

from __future__ import annotations

import numpy as np
from scipy import fft

from jaxmlper.identify.periodogram import NoBuildingError, detrended

_MOST_TONES = 12
# Over the median of the frequencies around. Noise gets there once in a million.
_PROMINENT = 20
_NEAR, _FAR = 3, 15  # Fourier bins
# The median change of log power from one frequency to the next, which is 0.8 in a random signal.
_LEAST_ROUGHNESS = 0.03
_SHORTEST_GAP, _FADE, _LEAST_LEFT = 1.0, 0.3, 8.0  # s
_SPIKE = 100  # times the typical magnitude


def screened(accel: np.ndarray, dt: float) -> np.ndarray:
    """A resonance, however sharp, has skirts. A tone leaves none once it is subtracted."""
    signal, tones = _mended(np.asarray(accel, float), dt), 0
    whole, window = signal.std(), np.hanning(len(signal))
    power = np.abs(fft.rfft(signal * window)) ** 2
    for line in _lines(power):
        trial = signal - _sinusoid(signal, window, power, line)
        left = np.abs(fft.rfft(trial * window)) ** 2
        around = np.arange(max(line - _FAR, 2), min(line + _FAR + 1, len(left)))
        near = np.abs(around - line) <= _NEAR
        if left[around[near]].mean() < max(3 * np.median(left[around[~near]]), 1e-5 * power[line]):
            signal, power, tones = trial, left, tones + 1
    # The harmonics of a periodic wave go on past those that were taken out.
    if signal.std() < (1e-3 if tones < _MOST_TONES / 2 else 0.3) * whole:
        raise NoBuildingError("it holds nothing but pure tones")
    changes = np.abs(np.diff(np.log(power + 1e-300)))[power[1:] >= 1e-6 * power[1:].max()]
    if np.median(changes) < _LEAST_ROUGHNESS:
        raise NoBuildingError("it is a pulse, a step or a sweep, and not steady vibration")
    return signal


def _mended(accel: np.ndarray, dt: float) -> np.ndarray:
    """Without its trend or wild samples, and faded to zero where the recorder held one value."""
    runs = np.cumsum(np.r_[0, np.diff(accel) != 0])
    live = np.bincount(runs)[runs] * dt < _SHORTEST_GAP
    if live.sum() * dt < _LEAST_LEFT:
        raise NoBuildingError("it is constant nearly throughout: the channel seems dead")
    if np.isin(accel[live], [accel.min(), accel.max()]).mean() > 0.9:
        raise NoBuildingError("it only switches between two values")
    size, every = np.abs(accel - np.median(accel[live])), np.arange(len(accel))
    wild = live & (size > _SPIKE * np.quantile(size[live], 0.9))
    # Many such samples are an event and not a fault, and the periodogram turns those down.
    sound = live & ~wild if wild.sum() * dt < _FADE else live
    trend = np.polynomial.Polynomial.fit(every[sound], accel[sound], 1)(every)
    bridged = np.interp(every, every[sound], accel[sound])
    signal = detrended(np.where(live, bridged, trend))
    if live.all():
        return signal
    gaps = np.r_[-np.inf, every[~live], np.inf]
    after = np.searchsorted(gaps, every)
    distance = np.minimum(every - gaps[after - 1], gaps[after] - every) * dt
    return signal * np.sin(np.pi / 2 * np.minimum(distance / _FADE, 1)) ** 2


def _lines(power: np.ndarray) -> np.ndarray:
    blocks = power[: len(power) // 32 * 32].reshape(-1, 32)
    floor = np.interp(np.arange(len(power)), 16 + 32 * np.arange(len(blocks)), np.median(blocks, 1))
    inner = slice(2, -2)
    peaks = (power[inner] > power[1:-3]) & (power[inner] >= power[3:-1])
    lines = 2 + np.flatnonzero(peaks & (power[inner] > _PROMINENT * floor[inner]))
    return lines[np.argsort(-power[lines])[:_MOST_TONES]]


def _sinusoid(signal: np.ndarray, window: np.ndarray, power: np.ndarray, line: int) -> np.ndarray:
    """The one near this bin that fits best, by one Newton step from the Hann window's estimate."""
    below, at, above = np.sqrt(power[line - 1 : line + 2])
    time = np.linspace(-np.pi, np.pi, len(signal), endpoint=False)
    phase = (line + 2 * (above - below) / (below + 2 * at + above + 1e-300)) * time

    def weights(basis: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(basis * window @ basis.T, basis @ (window * signal))[0]

    waves = np.array([np.cos(phase), np.sin(phase)])
    cosine, sine, by_cosine, by_sine = weights(np.concatenate([waves, time * waves]))
    phase += time * (sine * by_cosine - cosine * by_sine) / (cosine**2 + sine**2 + 1e-300)
    waves = np.array([np.cos(phase), np.sin(phase)])
    return weights(waves) @ waves
