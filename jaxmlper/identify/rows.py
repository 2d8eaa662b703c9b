"""Periodograms side by side, one for each fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxmlper.identify.periodogram import BAND_WIDTH, BANDS, LOWEST, Periodogram

KNOTS = 18
# Half-widths, in bins and in bands, that a window and a band add to a resonance.
_WINDOW_BLUR, _BAND_BLUR = 0.35, 0.35


class Rows(NamedTuple):
    """A periodogram per row, padded with bands of no count, and the kind of damping to try."""

    frequency: np.ndarray
    log_power: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    basis: np.ndarray
    seconds: np.ndarray
    rate: np.ndarray
    band_width: np.ndarray
    rayleigh: np.ndarray


def spline_basis(frequency: np.ndarray) -> np.ndarray:
    """Cubic B-splines on even knots in log frequency, `[..., band, knot]`."""
    place = 1 + np.log(frequency / LOWEST) * (KNOTS - 3) / (BANDS * BAND_WIDTH)
    distance = np.abs(place[..., None] - np.arange(KNOTS))
    wide, narrow = np.maximum(2 - distance, 0), np.maximum(1 - distance, 0)
    return (wide * wide**2 - 4 * narrow * narrow**2) / 6


def squared_blur(frequency: np.ndarray, rows: Rows) -> np.ndarray:
    """What the window and the bands seem to add to the squared damping ratio of `[row, mode]`."""
    by_window = _WINDOW_BLUR / (frequency * rows.seconds[:, None])
    return by_window**2 + (_BAND_BLUR * rows.band_width[:, None]) ** 2


def stacked(measured: Sequence[Periodogram], rayleigh: Sequence[bool]) -> Rows:
    size = max(len(each.band) for each in measured)

    def column(name: str, pad: Any) -> np.ndarray:
        table = np.full((len(measured), size), pad, float)
        for row, each in zip(table, measured, strict=True):
            row[: len(each.band)] = getattr(each, name)
        return table

    frequency = column("frequency", 1)
    scalars = np.array([(each.seconds, each.rate, BAND_WIDTH / each.split) for each in measured]).T
    basis = spline_basis(frequency.astype("f4"))
    bands = frequency, np.log(column("power", 1)), column("count", 0), basis
    return Rows._make([*bands, *scalars, np.array(rayleigh)])
