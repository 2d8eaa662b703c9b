"""The time step behind a column of times, which may have been rounded for printing."""

from collections.abc import Iterator, Sequence

import numpy as np

# Fractions of a step. Rounding coarser than the second cannot be told from missing rows.
_NEGLIGIBLE = 1e-3
_COARSEST = 0.22


def even_step(times: np.ndarray, lines: Sequence[int], expected: float | None) -> float:
    """Return the simplest step that gives these times, or `expected` if rounding allows it.

    >>> even_step(np.round(np.arange(500) / 256, 3), range(500), None)
    0.00390625
    """
    gaps = np.diff(times)
    if gaps.min() <= 0:
        i = int(np.argmax(gaps <= 0)) + 1
        fault = "is duplicated" if gaps[i - 1] == 0 else f"goes back from {times[i - 1]:.10g}"
        raise ValueError(f"line {lines[i]}: uneven time steps: the time {times[i]:.10g} {fault}")

    index = np.arange(times.size) - (times.size - 1) / 2
    elapsed = times - times[0]
    slope = float((index * elapsed).sum() / (index * index).sum())
    typical = float(np.quantile(gaps, 0.5, method="lower"))
    deviation = np.abs(gaps - typical)

    def fits(step: float, tolerance: np.ndarray | float) -> bool:
        offset = elapsed - index * step
        return bool((offset - tolerance).max() <= (offset + tolerance).min())

    if gaps.max() < 1.75 * gaps.min():
        noise = 4 * np.spacing(np.abs(times).max())
        for step in _simplest_first(slope):
            if fits(step, noise):
                return step
        rounding = np.clip(_rounding(times), _NEGLIGIBLE * slope, _COARSEST * slope)
        if expected and fits(expected, rounding):
            return expected
        # Rounding leaves a recurring pattern of odd steps. One or two large ones are faults.
        if not 0 < np.count_nonzero(deviation > 0.05 * slope) < 3:
            for step in _simplest_first(slope):
                if fits(step, rounding):
                    return step
    i = int(np.argmax(deviation > 0.9 * deviation.max())) + 1
    raise ValueError(
        f"line {lines[i]}: uneven time steps: {times[i]:.10g} follows {times[i - 1]:.10g}, "
        f"but the usual step is {typical:.6g}. Is a row missing?"
    )


def _simplest_first(step: float) -> Iterator[float]:
    """Approximations with ever more digits, in the step or in the sampling rate."""
    for digits in range(1, 18):
        yield float(f"{step:.{digits}g}")
        yield 1 / float(f"{1 / step:.{digits}g}")


def _rounding(times: np.ndarray) -> np.ndarray:
    """How far printing may have moved each time, by fixed decimals or by significant digits."""
    size = np.abs(times)
    decade = 10 ** np.floor(np.log10(np.where(size > 0, size, size[size > 0].min())))
    last_digit = np.maximum(_resolution(size), decade * _resolution(size / decade))
    # A little over half a digit, as the fitted slope is not exact; or single precision.
    return np.maximum(0.55 * last_digit, size * np.finfo(np.float32).eps * (size < 1e5))


def _resolution(values: np.ndarray) -> float:
    exact = (d for d in range(12) if np.allclose(values.round(d), values, rtol=1e-14, atol=0))
    return 10.0 ** -next(exact, 12)
