"""Change the time step of evenly sampled series."""

import math
from typing import Any

import numpy as np

from jaxmlper.arrays import Array, namespace

# The filter passes everything below this fraction of the new Nyquist frequency.
PASSBAND = 0.8
# The filter's impulse response is negligible after this many new steps.
_REACH = 100
# Steps that differ by less are the same step, held in different precisions.
_SAME = 1e-7


def resampled_length(samples: int, ratio: float) -> int:
    """How many samples fit in the same duration when the step is `ratio` times as long."""
    steps = (samples - 1) / ratio
    return 1 + math.floor(steps + min(_SAME * steps, 0.5))


def resample(series: Array, ratio: float, length: int) -> Array:
    """Sample the last axis every `ratio` old steps, from its first sample.

    The result has `length` samples, and is zero past the series' end.
    """
    xp = namespace(series)
    series = xp.asarray(series)
    count = resampled_length(series.shape[-1], ratio)
    if abs(ratio - 1) <= _SAME:
        result = series[..., :count]
    elif ratio < 1:
        result = _interpolate(xp, series, ratio, count)
    else:
        result = _band_limit(xp, series, ratio, count)
    return _pad(xp, result.astype(series.dtype), (0, length - result.shape[-1]), "constant")


def _interpolate(xp: Any, series: Array, ratio: float, count: int) -> Array:
    position = np.arange(count) * ratio
    left = np.minimum(position.astype(int), series.shape[-1] - 2)
    weight = np.minimum(position - left, 1).astype(series.dtype)
    return xp.take(series, left, -1) * (1 - weight) + xp.take(series, left + 1, -1) * weight


def _band_limit(xp: Any, series: Array, ratio: float, count: int) -> Array:
    """Taper the spectrum to zero at the new Nyquist frequency, and sum it at the new times."""
    from scipy.fft import next_fast_len

    # Mirroring the ends keeps an offset from ringing, and the two ends from meeting.
    samples = series.shape[-1]
    margin = min(math.ceil(_REACH * ratio), 2 * samples)
    size = next_fast_len(samples + 2 * margin, real=True)
    padded = _pad(xp, series, (margin, size - samples - margin), "reflect")

    bins = np.arange(math.ceil(size / (2 * ratio)))
    rolloff = np.clip((2 * ratio * bins / size - PASSBAND) / (1 - PASSBAND), 0, 1)
    gain = np.cos(np.pi / 2 * rolloff) ** 2 * np.where(bins, 2, 1) / size
    shift = np.exp(2j * np.pi * bins * margin / size)

    # Bluestein's identity, 2jk = j² + k² - (j - k)², makes the sum a convolution for any ratio.
    # Its phases are large, so they are computed in float64 whatever the series' precision.
    def chirp(index: np.ndarray) -> np.ndarray:
        return np.exp(1j * np.pi * ratio / size * index.astype(float) ** 2)

    spectrum = xp.fft.rfft(padded)[..., : bins.size]
    span = next_fast_len(bins.size + count - 1)
    kernel = np.fft.fft(chirp(np.arange(1 - bins.size, count)).conj(), span)
    weighted = spectrum * (gain * shift * chirp(bins)).astype(spectrum.dtype)
    summed = xp.fft.ifft(xp.fft.fft(weighted, span) * kernel.astype(spectrum.dtype))
    summed = summed[..., bins.size - 1 : bins.size - 1 + count]
    return (summed * chirp(np.arange(count)).astype(spectrum.dtype)).real


def _pad(xp: Any, series: Array, widths: tuple[int, int], mode: str) -> Array:
    return xp.pad(series, [(0, 0)] * (series.ndim - 1) + [widths], mode=mode)
