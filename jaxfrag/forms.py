"""Each family of curves as a pure function of one unconstrained parameter vector.

In every family P(state ≥ k) = F(demand − cut k), with cuts that rise, so curves cannot cross.
A vector holds the first threshold, the logs of the gaps to the next ones, the family's own
parameters, and a slope for each term. It may have leading axes, which broadcast with the rows'.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxfrag.arrays import Array, namespace
from jaxfrag.links import Link, Logit, Probit
from jaxfrag.two_hazard import two_hazard_logit

_LEAST_GAP = 1e-4
_LEAST_SOURCE_GAP = 0.15


def pack_thresholds(thresholds: Array) -> Array:
    xp = namespace(thresholds)
    gaps = xp.log(xp.maximum(xp.diff(thresholds), _LEAST_GAP))
    return xp.concatenate([thresholds[..., :1], gaps], -1)


def _dot(weights: Array, x: Array) -> Array:
    """Over the last axis. Unrolled, it fuses with its neighbours and needs no wide temporary."""
    return sum(weights[..., i] * x[..., i] for i in range(x.shape[-1]))


@dataclass(frozen=True)
class Form:
    """`k` thresholds and `terms` slopes. A row of `x` holds the intensities, then the terms."""

    k: int
    terms: int

    link: ClassVar[Link]
    own_bounds: ClassVar[tuple[tuple[float, float], ...]] = ()
    # How the own parameters follow a shift of the curves, and a stretch of their gaps.
    own_shift: ClassVar[tuple[float, ...]] = ()
    own_stretch: ClassVar[tuple[float, ...]] = ()
    own_recentring: ClassVar[tuple[float, ...]] = ()
    # The change of a threshold or slope that matches a unit change in log intensity.
    unit: ClassVar[float] = 1.0

    @property
    def size(self) -> int:
        return self.k + len(self.own_bounds) + self.terms

    def thresholds(self, vector: Array) -> Array:
        xp = namespace(vector)
        steps = xp.concatenate([vector[..., :1], xp.exp(vector[..., 1 : self.k])], -1)
        return xp.cumsum(steps, -1)

    def slopes(self, vector: Array) -> Array:
        return vector[..., self.size - self.terms :]

    def demand(self, vector: Array, x: Array) -> Array:
        raise NotImplementedError

    def cuts(self, vector: Array) -> Array:
        raise NotImplementedError

    def scores(self, vector: Array, x: Array) -> Array:
        return self.demand(vector, x)[..., None] - self.cuts(vector)

    def sharpened(self, vector: Array, shift: Array, factor: Array) -> Array:
        """The vector whose scores are `factor * (score + shift)`."""
        raise NotImplementedError

    def width(self, vector: Array) -> Array:
        """The spread of the latent capacity, in the units of demand before its steepness."""
        raise NotImplementedError

    def probes(self, vector: Array, demand: Array) -> Array:
        """Rows x, with typical terms, at which one vector has these demands."""
        raise NotImplementedError

    def parted(self, vector: Array) -> Array:
        """With tied thresholds moved apart. A prior on a gap's logarithm could never open one."""
        xp = namespace(vector)
        short = xp.log(_LEAST_SOURCE_GAP * self.link.spread / xp.diff(self.cuts(vector)))
        return vector + xp.pad(xp.maximum(short, 0.0), (1, self.size - self.k))

    def recentring(self) -> np.ndarray:
        """The change of the vector, less its slopes, that lowers the terms' sum by one."""
        return np.r_[1.0, np.zeros(self.k - 1), self.own_recentring]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Limits far outside any physical curve, which keep the arithmetic finite."""
        first, gap, slope = (-200.0, 200.0), (np.log(_LEAST_GAP), 5.0), (-100.0, 100.0)
        pairs = [first, *[gap] * (self.k - 1), *self.own_bounds, *[slope] * self.terms]
        lower, upper = np.array(pairs).T
        return lower, upper

    def covariance(self, shift: float, stretch: float, shape: float, slope: float) -> np.ndarray:
        """Of curves that move together, spread together, change one by one, and gain slopes."""
        gaps, own, terms = np.ones(self.k - 1), np.ones(len(self.own_bounds)), np.ones(self.terms)
        shifted = shift * np.r_[self.unit, 0 * gaps, self.own_shift, 0 * terms]
        stretched = stretch * np.r_[0.0, gaps, self.own_stretch, 0 * terms]
        alone = np.r_[0.0, shape * gaps, shape * own, slope * self.unit * terms]
        return np.outer(shifted, shifted) + np.outer(stretched, stretched) + np.diag(alone**2)

    def covariance_near(
        self, source: Array, shift: float, stretch: float, shape: float, slope: float
    ) -> np.ndarray:
        """Curves steeper than an earthquake's, as for wind, are known that much more closely."""
        return self.covariance(shift * min(self.width(source) / 0.4, 1.0), stretch, shape, slope)

    def _unit_vector(self, index: int) -> np.ndarray:
        return np.eye(self.size)[index]


class LinearForm(Form):
    """Demand is a weighted sum of x."""

    def weights(self, vector: Array) -> Array:
        raise NotImplementedError

    def demand(self, vector: Array, x: Array) -> Array:
        return _dot(self.weights(vector), x)


class LognormalForm(LinearForm):
    """Thresholds are log-medians; the own parameter is the log-dispersion. x starts with log im."""

    link = Probit()
    own_bounds = ((np.log(0.005), np.log(10.0)),)
    own_shift, own_stretch, own_recentring = (0.0,), (1.0,), (0.0,)

    def weights(self, vector: Array) -> Array:
        xp = namespace(vector)
        steepness = xp.exp(-vector[..., self.k, None])
        return xp.concatenate([steepness, steepness * self.slopes(vector)], -1)

    def cuts(self, vector: Array) -> Array:
        return self.thresholds(vector) * namespace(vector).exp(-vector[..., self.k, None])

    def width(self, vector: Array) -> Array:
        return np.exp(vector[..., self.k])

    def probes(self, vector: Array, demand: Array) -> Array:
        return np.outer(demand * self.width(vector), np.eye(1 + self.terms)[0])

    def sharpened(self, vector: Array, shift: Array, factor: Array) -> Array:
        moved = (shift * np.exp(vector[..., self.k]))[..., None] * self._unit_vector(0)
        return vector - moved - np.log(factor)[..., None] * self._unit_vector(self.k)


class LogisticForm(LinearForm):
    """Thresholds are cuts in the logit, and x holds only terms."""

    link = Logit()
    unit = 2.0

    def weights(self, vector: Array) -> Array:
        return self.slopes(vector)

    def cuts(self, vector: Array) -> Array:
        return self.thresholds(vector)

    def width(self, vector: Array) -> Array:
        return self.link.spread / np.maximum(np.linalg.norm(self.slopes(vector), axis=-1), 0.1)

    def covariance_near(
        self, source: Array, shift: float, stretch: float, shape: float, slope: float
    ) -> np.ndarray:
        """The slopes that a source has are its steepness, so they vary in proportion."""
        slopes, gaps = self.slopes(source), np.ones(self.k - 1)
        stretched = stretch * np.r_[0.0, gaps, slopes]
        alone = np.where(slopes == 0, slope * self.unit, shape * np.hypot(slopes, 1))
        alone = np.r_[shift * self.unit, shape * gaps, alone]
        return np.outer(stretched, stretched) + np.diag(alone**2)

    def probes(self, vector: Array, demand: Array) -> Array:
        slopes = self.slopes(vector)
        return np.outer(demand, slopes / max(slopes @ slopes, 0.01))

    def sharpened(self, vector: Array, shift: Array, factor: Array) -> Array:
        cuts = pack_thresholds(factor[..., None] * (self.cuts(vector) - shift[..., None]))
        slopes = factor[..., None] * self.slopes(vector)
        slopes = np.broadcast_to(slopes, (*cuts.shape[:-1], self.terms))
        return np.concatenate([cuts, slopes], -1)


class TwoHazardForm(Form):
    """Thresholds are log A and the higher states' multiples of it; then log n, log B and log C."""

    link = Logit()
    own_bounds = ((np.log(0.2), np.log(200.0)), (-60.0, 60.0), (np.log(1e-4), np.log(1e3)))
    own_shift, own_stretch = (0.0, 1.0, 0.0), (-1.0, 0.0, 0.0)
    # Dividing A, B and C by one number multiplies Z by it.
    own_recentring = (0.0, 1.0, 1.0)

    def demand(self, vector: Array, x: Array) -> Array:
        exp = namespace(vector).exp
        a, exponent, b, c = (exp(vector[..., i]) for i in (0, self.k, self.k + 1, self.k + 2))
        logit = two_hazard_logit(x[..., 0], x[..., 1], a, b, c, exponent)
        # Terms multiply Z by an exponential, so it stays positive.
        return logit + exponent * _dot(self.slopes(vector), x[..., 2:])

    def cuts(self, vector: Array) -> Array:
        exponent = namespace(vector).exp(vector[..., self.k, None])
        return exponent * (self.thresholds(vector) - vector[..., :1])

    def width(self, vector: Array) -> Array:
        return self.link.spread * np.exp(-vector[..., self.k])

    def parted(self, vector: Array) -> Array:
        """Nor could it raise an interaction C from zero."""
        least = np.where(self._unit_vector(self.k + 2), np.log(0.05), -np.inf)
        return namespace(vector).maximum(super().parted(vector), least)

    def probes(self, vector: Array, demand: Array) -> Array:
        index, axes = np.exp(demand * np.exp(-vector[self.k])), np.eye(2 + self.terms)
        scales = np.exp(vector[[0, self.k + 1]])
        return np.concatenate([np.outer(scales[i] * index, axes[i]) for i in range(2)])

    def sharpened(self, vector: Array, shift: Array, factor: Array) -> Array:
        direction = np.pad(self.recentring(), (0, self.terms))
        moved = (shift * np.exp(-vector[..., self.k]))[..., None] * direction
        return vector - moved + np.log(factor)[..., None] * self._unit_vector(self.k)
