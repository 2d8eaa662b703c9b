"""The ambient spectrum that a building's roof should have, its slopes, and the prior.

    spectrum = input · (|base to roof|² + floor forces' share) + sensor noise + drift

The input is a smooth curve. Everything is in NumPy, with one fit per row: a fit takes
milliseconds, where compiling it for each number of storeys would take seconds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from jaxmlper.identify.chain import (
    log_frequencies,
    rayleigh_factors,
    relative_response,
    roof_residues,
)
from jaxmlper.identify.rows import KNOTS, Rows, squared_blur

TYPICAL_DAMPING = 0.03
# Deviations of logarithms: of each mass and stiffness, of a trend in stiffness up the building,
# of the damping, and of a real building's higher modes from a shear building's.
IRREGULARITY, TAPER, DAMPING_SPREAD = 0.2, 0.3, 0.8
STRAYING = {"mode frequency": 0.1, "mode damping": 0.5, "mode strength": 0.5}
# Means and deviations: of a soft storey's log stiffness, and of a real building's place between
# the same damping in every mode, 0, and Rayleigh's, 1.
SOFT_STOREY, DAMPING_TREND = (-1.5, 1.0), (0.4, 0.4)
_FIXED = 1e-4
# Mean and deviation of: the log level and slope of floor forces against base shaking, the log
# levels of noise and drift, and the share of aliasing.
_SOURCES = np.array([[-2, 4], [-1, 1], [-4, 5], [-4, 5], [0.5, 0.5]])
# Likewise, the logarithms of a foreign mode's frequency over the first, damping and strength.
FOREIGN = np.array([[0.7, 0.5], [np.log(TYPICAL_DAMPING), 0.7], [-1, 2]])


@dataclass(frozen=True)
class SpectrumModel:
    """A vector of parameters, laid out by `parts`.

    Attributes:
        storeys: Their number.
        uniform: Whether the floors and storeys are known to be equal.
        damping: The ratio, if it is known.
        rayleigh_modes: The two that Rayleigh damping is set in.
        ideal: Whether the signal may be just a shear building's, sampled with no filter.
            Otherwise its higher modes may stray, as those of real buildings do.
        foreign: Whether there is one more resonance, such as torsion, that the base does not shake.
        soft: Whether the ground storey may be far softer than the rest, or be an isolation layer.
    """

    storeys: int
    uniform: bool = False
    damping: float | None = None
    rayleigh_modes: tuple[int, ...] = (1, 2)
    ideal: bool = True
    foreign: bool = False
    soft: bool = False

    @cached_property
    def parts(self) -> dict[str, slice]:
        higher = 0 if self.ideal else self.storeys - 1
        sizes = {
            "frequency": 1,
            "damping": 1,
            "profile": 0 if self.uniform or self.storeys == 1 else 2 * self.storeys,
            "damping trend": int(higher > 1),
            "mode frequency": higher,
            "mode damping": higher,
            "mode strength": higher,
            "sources": len(_SOURCES),
            "foreign": len(FOREIGN) * self.foreign,
            "input": KNOTS,
        }
        edges = pairwise(accumulate(sizes.values(), initial=0))
        return {name: slice(*pair) for name, pair in zip(sizes, edges, strict=True)}

    @property
    def size(self) -> int:
        return self.parts["input"].stop

    @property
    def building_size(self) -> int:
        """The leading parameters, which are the building's."""
        return self.parts["profile"].stop

    @cached_property
    def prior(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean and precision, and the precision that a unit of smoothness adds."""
        parts, mean, deviation = self.parts, np.zeros(self.size), np.empty(self.size)
        normals: dict[str, Any] = {
            "frequency": (np.log(2), 2),
            "damping": (
                np.log(self.damping or TYPICAL_DAMPING),
                _FIXED if self.damping else DAMPING_SPREAD,
            ),
            "profile": (0, IRREGULARITY),
            "damping trend": DAMPING_TREND,
            **{name: (0, spread) for name, spread in STRAYING.items()},
            "sources": _SOURCES.T,
            "foreign": FOREIGN.T[:, : len(FOREIGN) * self.foreign],
            "input": (0, 30),
        }
        for name, values in normals.items():
            mean[parts[name]], deviation[parts[name]] = values
        if self.soft:
            mean[2 + self.storeys], deviation[2 + self.storeys] = SOFT_STOREY
        covariance = np.diag(deviation**2)
        if self.building_size > 2:
            stiffness = slice(2 + self.storeys, self.building_size)
            trend = TAPER * np.linspace(-0.5, 0.5, self.storeys)
            covariance[stiffness, stiffness] += np.outer(trend, trend)
        bends = np.diff(np.eye(self.size)[parts["input"]], 2, axis=0)
        return mean, np.linalg.inv(covariance), bends.T @ bends

    def profile(self, vectors: np.ndarray) -> np.ndarray:
        """Log masses, then log stiffnesses, up to a factor on each."""
        free = vectors[..., self.parts["profile"]]
        return free if free.size else np.zeros((*vectors.shape[:-1], 2 * self.storeys))

    def _modes(
        self, vectors: np.ndarray, rows: Rows
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Frequencies, damping ratios and residues, and the slopes of their logarithms."""
        parts, storeys, count = self.parts, self.storeys, len(vectors)
        log_frequency, by_profile = log_frequencies(self.profile(vectors))
        by_vector = np.zeros((count, storeys, parts["sources"].start))
        by_vector[..., 0] = 1
        if self.building_size > 2:
            relative = by_profile - by_profile[:, :1]
            by_vector[..., parts["profile"]] = relative
        frequency = np.exp(vectors[:, :1] + log_frequency - log_frequency[:, :1])
        residue, residue_slopes = roof_residues(log_frequency)

        low, high = (min(mode, storeys) - 1 for mode in self.rayleigh_modes)
        product = frequency[:, [low]] * frequency[:, [high]]
        total = frequency[:, [low]] + frequency[:, [high]]
        by_mass = product / (product + frequency**2)
        factor_slopes = (1 - 2 * by_mass)[..., None] * by_vector
        for mode in (low, high):
            by_anchor = by_mass - frequency[:, [mode]] / total
            factor_slopes += by_anchor[..., None] * by_vector[:, [mode]]
        factors = rayleigh_factors(frequency, self.rayleigh_modes)
        trend = vectors[:, parts["damping trend"]]
        trend = trend if trend.size else rows.rayleigh[:, None]
        ratio = np.exp(vectors[:, 1:2]) * factors**trend
        ratio_slopes = trend[..., None] * factor_slopes
        ratio_slopes[..., 1] = 1
        ratio_slopes[..., parts["damping trend"]] = np.log(factors)[..., None]

        slopes = np.stack([by_vector, ratio_slopes, residue_slopes @ by_vector], axis=1)
        if not self.ideal:
            for kind, (name, values) in enumerate(
                zip(STRAYING, (frequency, ratio, residue), strict=True)
            ):
                values[:, 1:] *= np.exp(vectors[:, parts[name]])
                slopes[:, kind, 1:, parts[name]] = np.eye(storeys - 1)
        blur = squared_blur(frequency, rows)
        slopes[:, 1] *= (ratio**2 / (ratio**2 + blur))[..., None]
        return frequency, np.sqrt(ratio**2 + blur), residue, slopes.reshape(count, 3 * storeys, -1)

    def _foreign(
        self, vectors: np.ndarray, first_tuning: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.foreign:
            return np.zeros_like(first_tuning), first_tuning[:, :0]
        spacing, ratio, strength = np.exp(
            vectors[:, self.parts["foreign"]].T.astype("f4")[..., None, None]
        )
        tuning = spacing * first_tuning
        gap, width = tuning**2 - 1, (2 * ratio * tuning) ** 2
        power = strength * tuning**2 / (gap**2 + width)
        by_ratio = -2 * width / (gap**2 + width)
        by_tuning = 2 + by_ratio - 4 * gap * tuning**2 / (gap**2 + width)
        return power, power * np.concatenate([by_tuning, by_ratio, np.ones_like(power)], axis=1)

    def log_spectrum(self, vectors: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """`[row, band]`, and its slopes, `[row, parameter, band]`."""
        *modes, by_vector = self._modes(vectors, rows)
        natural, ratio, residue = (x.astype("f4")[..., None] for x in modes)
        at, rate = rows.frequency.astype("f4")[:, None], rows.rate.astype("f4")[:, None, None]
        sources = vectors[:, self.parts["sources"]].T.astype("f4")
        force_level, force_slope, noise, drift, aliasing = sources[..., None, None]

        def modal(at: np.ndarray) -> np.ndarray:
            """Each mode's term, and the slopes of its logarithm by log frequency and damping."""
            tuning = natural / at
            response = relative_response(tuning, ratio)
            by_ratio = response * (tuning * (-2j * ratio))
            return residue * response, by_ratio - response * (2 * tuning**2), by_ratio  # type: ignore[return-value]

        term, *term_slopes = modal(at)
        base = 1 + term.sum(1, keepdims=True)
        droop = image = np.zeros_like(at)
        if self.ideal:
            # Motion that is linear between samples also shakes a building above half the rate.
            mirrored, *mirrored_slopes = modal(rate - at)
            weight = (at / (rate - at)) ** 2
            image = weight * (1 + mirrored.sum(1, keepdims=True)).conj()
            base, droop = base + aliasing * image, 4 * np.log(np.sinc(at / rate))
        shaken = base.real**2 + base.imag**2

        first: Any = natural[:, :1]
        height = np.log(at / first)
        forced_modes = (term.real**2 + term.imag**2) * (natural / first) ** 2
        force = np.exp(np.minimum(force_level + force_slope * height, 30))
        forced = force * forced_modes.sum(1, keepdims=True)
        log_input = (rows.basis @ vectors[:, self.parts["input"], None]).mT + aliasing * droop
        smooth = np.exp(log_input.clip(-60, 60))
        white, drifting = np.exp(noise.astype(float)), np.exp(drift.astype(float)) / at**2
        foreign, foreign_slopes = self._foreign(vectors, natural[:, :1] / at)
        total = smooth * (shaken + forced + foreign) + white + drifting
        share = (smooth / total).astype("f4")

        pull = 2 * share * base.conj()
        moved = pull * term + (2 * share * force) * forced_modes
        by_mode = [(moved * each).real for each in term_slopes] + [moved.real]
        if self.ideal:
            moved = (pull.conj() * (aliasing * weight)) * mirrored
            more = [(moved * each).real for each in mirrored_slopes] + [moved.real]
            by_mode = [a + b for a, b in zip(by_mode, more, strict=True)]
        stronger = 2 * share * force * forced_modes
        by_mode[0] += stronger
        by_mode[0][:, :1] -= (2 + force_slope) * share * forced
        by_mode[0][:, :1] += share * foreign_slopes[:, :1].sum(1, keepdims=True)  # zero without one
        signal = share * (shaken + forced + foreign)
        slopes = [
            by_vector.mT.astype("f4") @ np.concatenate(by_mode, axis=1),
            share * forced,
            share * forced * height,
            white / total,
            drifting / total,
            (pull * image).real + signal * droop,
            share * foreign_slopes,
            signal * rows.basis.mT,
        ]
        return np.log(total[:, 0]), np.concatenate(slopes, axis=1, dtype=float)
