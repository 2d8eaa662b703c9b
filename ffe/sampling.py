"""The random variables of the paper's section 4, and how many samples of them to take."""

from __future__ import annotations

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from ffe.checks import number
from jaxmlper.arrays import as_floats, namespace, whole_number

MOST_SAMPLES = 100_000


class Samples(NamedTuple):
    """One value per sample. `damping` is a ratio, `record` an index, and the rest are factors."""

    dead_load: Any
    mass: Any
    yield_strength: Any
    damping: Any
    growth_factor: Any
    opening_factor: Any
    record: Any


_LOGNORMAL = Samples._fields[:-1]


class Uncertainty(eqx.Module):
    """Lognormal variables, each as its mean and its coefficient of variation.

    All but `damping` multiply the nominal value. The scatter of the growth and opening factors is
    assumed, and the other defaults are the paper's.

    Args:
        correlation: Between the variables' logarithms, as `{("dead_load", "mass"): 0.8}`.

    >>> samples = Uncertainty().draw(88, records=44, seed=0)
    >>> set(np.bincount(samples.record).tolist())
    {2}
    """

    dead_load: tuple[float, float]
    mass: tuple[float, float]
    yield_strength: tuple[float, float]
    damping: tuple[float, float]
    growth_factor: tuple[float, float]
    opening_factor: tuple[float, float]
    correlation: tuple[tuple[str, str, float], ...] = eqx.field(static=True)

    def __init__(
        self,
        dead_load: Any = (1.05, 0.10),
        mass: Any = (1.05, 0.10),
        yield_strength: Any = (1.0, 0.10),
        damping: Any = (0.065, 0.60),
        growth_factor: Any = (1.0, 0.30),
        opening_factor: Any = (1.0, 0.25),
        correlation: Any = (),
    ) -> None:
        self.dead_load = _moments("dead_load", dead_load)
        self.mass = _moments("mass", mass, high=2)
        self.yield_strength = _moments("yield_strength", yield_strength, high=1.5, scatter=0.25)
        self.damping = _moments("damping", damping, low=0.001, high=0.3)
        self.growth_factor = _moments("growth_factor", growth_factor)
        self.opening_factor = _moments("opening_factor", opening_factor)
        self.correlation = _pairs(correlation)
        self._correlation_root()

    def _correlation_root(self) -> np.ndarray:
        matrix = np.eye(len(Samples._fields))
        for first, second, value in self.correlation:
            row, column = _LOGNORMAL.index(first), _LOGNORMAL.index(second)
            matrix[row, column] = matrix[column, row] = value
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError(
                "the correlations contradict each other: their matrix is not positive definite"
            ) from None

    def draw(self, count: int, records: int, seed: Any) -> Samples:
        """A Latin hypercube, paired by Iman and Conover's method to have the correlations."""
        from scipy.special import ndtri

        random, size = np.random.default_rng(seed), len(Samples._fields)
        strata = (np.arange(count)[:, None] + random.random((count, size))) / count
        scores = random.standard_normal((count, size))
        if count > 2 * size:
            # Without this, chance correlations would add to those asked for.
            scores = np.linalg.solve(np.linalg.cholesky(np.cov(scores.T)), scores.T).T
        ranks = (scores @ self._correlation_root().T).argsort(0).argsort(0)
        *uniform, choice = np.take_along_axis(strata, ranks, 0).T
        values = []
        for name, score in zip(_LOGNORMAL, ndtri(uniform), strict=True):
            mean, variation = getattr(self, name)
            xp = namespace(variation)
            spread = xp.sqrt(xp.log1p(variation**2))
            values.append(mean * xp.exp(spread * score - spread**2 / 2))
        return Samples._make([*values, (choice * records).astype(int)])


class Precision(eqx.Module):
    """The paper's rule for the number of samples, n = Z²σ²/E², applied after a pilot run.

    Each earthquake intensity is sampled until all of its cells meet the rule.

    Args:
        error: E, the half-width of the interval around a probability.
        confidence: Of that interval.
        pilot: The first samples.
        most: Samples per intensity at which to stop regardless, with a warning.

    >>> int(Precision(0.05).required(failures=50, samples=100))
    385
    """

    error: float
    confidence: float
    pilot: int
    most: int

    def __init__(
        self, error: float = 0.01, confidence: float = 0.95, pilot: int = 10, most: int = 10_000
    ) -> None:
        self.error = number("error", error, 1e-3, 0.5)
        self.confidence = number("confidence", confidence, 0.5, 0.9999)
        self.pilot = whole_number("pilot", pilot, 1, MOST_SAMPLES)
        self.most = whole_number("most", most, self.pilot, MOST_SAMPLES)

    def required(self, failures: Any, samples: Any) -> np.ndarray:
        """Agresti and Coull's probability keeps σ above zero when none or all have failed."""
        z = _two_sided(self.confidence)
        probability = (np.asarray(failures) + z**2 / 2) / (np.asarray(samples) + z**2)
        return np.ceil(z**2 * probability * (1 - probability) / self.error**2).astype(int)


def wilson_interval(failures: Any, samples: Any, confidence: float) -> tuple[Any, Any]:
    z = _two_sided(number("confidence", confidence, 0.5, 0.9999))
    centre = failures + z**2 / 2
    half = z * np.sqrt(failures * (samples - failures) / samples + z**2 / 4)
    low, high = (centre - half) / (samples + z**2), (centre + half) / (samples + z**2)
    return np.where(failures > 0, low, 0.0), np.where(failures < samples, high, 1.0)


def _two_sided(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _moments(
    name: str, pair: Any, low: float = 0.1, high: float = 5, scatter: float = 1
) -> tuple[float, float]:
    if as_floats(pair, name).shape != (2,):
        raise ValueError(f"{name} must be a mean and a coefficient of variation, got {pair!r}")
    mean = number(f"the mean of {name}", pair[0], low, high)
    return mean, number(f"the coefficient of variation of {name}", pair[1], 0, scatter)


def _pairs(correlation: Any) -> tuple[tuple[str, str, float], ...]:
    if isinstance(correlation, Mapping) and all(isinstance(key, tuple) for key in correlation):
        correlation = [(*names, value) for names, value in correlation.items()]
    if not isinstance(correlation, list | tuple):
        raise ValueError(
            f'correlation must be like [["dead_load", "mass", 0.8]], got {correlation!r}'
        )
    pairs: dict[tuple[str, str], float] = {}
    for entry in correlation:
        if len(entry) != 3 or entry[0] == entry[1] or not {*entry[:2]} <= {*_LOGNORMAL}:
            raise ValueError(
                f"a correlation needs two of {', '.join(_LOGNORMAL)} and a value, got {entry!r}"
            )
        if (names := (min(entry[:2]), max(entry[:2]))) in pairs:
            raise ValueError(f"the correlation of {names[0]} and {names[1]} is given twice")
        pairs[names] = number("a correlation", entry[2], -0.9999, 0.9999)
    return tuple((*names, value) for names, value in sorted(pairs.items()))
