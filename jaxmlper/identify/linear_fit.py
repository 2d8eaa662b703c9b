"""The best elastic building for recorded events, in the frequency domain.

There every first frequency can be tried, so `calibrate` starts from it and meets no false minimum.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import fft, optimize

from jaxmlper.identify.chain import (
    log_frequencies,
    rayleigh_factors,
    relative_response,
    roof_residues,
)
from jaxmlper.motions.record import GroundMotion

Pair = tuple[GroundMotion, GroundMotion]
FREQUENCIES, DAMPING = (0.1, 30.0), (0.002, 0.5)
_EDGES = np.geomspace(0.02, 200, 3000)


def limits(size: int) -> np.ndarray:
    """Lower and upper, on the log frequency, the log damping and further log factors."""
    return np.r_[np.log([FREQUENCIES, DAMPING]), np.tile([-3, 3], (size - 2, 1))].T


def linear_fit(
    pairs: list[Pair],
    storeys: int,
    free: int,
    damping: float | None,
    rayleigh: Any,
    modes: tuple[int, ...],
) -> tuple[float, np.ndarray, bool]:
    """The misfit, the log frequency, damping and `free` profile values, and `rayleigh` again."""
    sums = []
    for base, roof in pairs:
        size = fft.next_fast_len(2 * base.samples, True)
        at = fft.rfftfreq(size, base.dt)[1:]
        ground, top = fft.rfft([base.accel, roof.accel], size)[:, 1:]
        band = np.searchsorted(_EDGES, at)
        power, cross = np.abs(ground) ** 2, ground.conj() * top
        parts = power, cross.real, cross.imag, power * at
        sums.append(
            [np.bincount(band, x, len(_EDGES) + 1) / np.sum(np.abs(top) ** 2) for x in parts]
        )
    power, real, imaginary, moment = np.mean(sums, 0)[:, np.mean(sums, 0)[0] > 0]
    at, measured = moment / power, (real + 1j * imaginary) / power

    def errors(vector: np.ndarray) -> np.ndarray:
        log_frequency = log_frequencies(vector[2:] if free else np.zeros(2 * storeys))[0]
        natural = np.exp(vector[0] + log_frequency - log_frequency[0])
        ratio = (damping or np.exp(vector[1])) * rayleigh_factors(natural, modes) ** bool(rayleigh)
        responses = relative_response(natural[:, None] / at, ratio[:, None])
        error = (1 + roof_residues(log_frequency)[0] @ responses - measured) * np.sqrt(power)
        return np.r_[error.real, error.imag, 0.02 * vector[2:]]

    trials = np.zeros((300, 2 + free))
    trials[:, 0] = np.log(np.geomspace(*FREQUENCIES, len(trials) + 2)[1:-1])
    trials[:, 1] = np.log(0.05)
    best = min(trials, key=lambda trial: np.linalg.norm(errors(trial)))
    found = optimize.least_squares(errors, best, bounds=limits(len(best)), ftol=1e-5, max_nfev=50)
    return found.cost, found.x, rayleigh
